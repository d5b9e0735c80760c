// Operators that make tensors, or rearrange them by their shapes.

#include "lib/onnx/Padded.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Composites.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor constant(Node &node) {
  Type real = node.builder().getF32Type();
  if (node.has("value"))
    return node.tensor("value");
  if (node.has("value_int"))
    return node.vector(node.integer("value_int")).reshape({});
  if (node.has("value_ints"))
    return node.vector(node.integers("value_ints"));
  if (node.has("value_float"))
    return node.constant({}, real, node.real("value_float"));
  if (!node.has("value_floats"))
    return node.fail("a Constant needs a dense, numeric value");
  SmallVector<double> numbers = node.reals("value_floats");
  return node.constant(numbers.size(), real, numbers);
}

Tensor constantOfShape(Node &node) {
  Tensor element =
      node.has("value") ? node.tensor("value").reshape({}) : node.constant({}, node.builder().getF32Type(), 0.0);
  return element.broadcast(node.extents(0));
}

Tensor shape(Node &node) {
  int64_t rank = node.input(0).rank();
  auto bound = [&](StringRef name, int64_t usual) {
    return tt::fromFront(std::clamp(node.integer(name, usual), -rank, rank), rank);
  };
  int64_t start = bound("start", 0), end = bound("end", rank);
  return node.vectorOf(ArrayRef<Extent>(node.input(0).liveShape()).slice(start, std::max<int64_t>(end - start, 0)));
}

/// Input `i`, if it is one integer or such a one as a float.
std::optional<Extent> wholeNumber(Node &node, size_t i) {
  Tensor x = node.input(i);
  if (!x.isFloat())
    return node.extent(i);
  if (node.isConstantInput(i)) {
    double number = node.constantNumbers(i).front();
    return number == std::trunc(number) && std::abs(number) < 0x1p24 ? std::optional<Extent>(number) : std::nullopt;
  }
  auto cast = x.value().getDefiningOp<tt::CastOp>();
  if (!cast || !x.element().isF32() || !tt::elementTypeOf(cast.getInput()).isInteger())
    return std::nullopt;
  Extent number = node.live().elementsOf(node, {node, cast.getInput()}).product();
  return llvm::isInt<25>(number.lowest()) && llvm::isInt<25>(number.highest()) ? std::optional(number) : std::nullopt;
}

/// The length of a Range whose operands are not all constant.
Extent computedCount(Node &node) {
  std::optional<Extent> start = wholeNumber(node, 0), limit = wholeNumber(node, 1), step = wholeNumber(node, 2);
  if (start && limit && step && step->known() && *step != 0)
    return step->constant() > 0 ? (*limit - *start).ceilDiv(*step) : (*start - *limit).ceilDiv(0 - *step);
  Tensor distance = (node.input(1).widened() - node.input(0).widened()), by = node.input(2).widened();
  node.requireEqual(node.live().elementsOf(node, by == 0).product(), 0);
  if (by.isFloat())
    return node.live()
        .elementsOf(node, distance.apply("div_rounded", {by}).apply("ceil").saturate(node.builder().getI32Type()))
        .product();
  return node.live().elementsOf(node, (distance + distance.apply("neg").apply("mod", {by})) / by).product();
}

Extent constantCount(Node &node) {
  SmallVector<double> numbers;
  for (size_t i = 0; i < 3; ++i)
    numbers.append(node.constantNumbers(i));
  if (!node.require(numbers.size() == 3 && numbers[2] != 0, "Range needs three scalars, with a step other than 0"))
    return 0;
  // Doubles would lose the distance between large integers.
  double distance = node.input(0).isFloat()
                        ? numbers[1] - numbers[0]
                        : static_cast<double>(static_cast<__int128>(node.constantInteger(1)) - node.constantInteger(0));
  return static_cast<int64_t>(std::fmin(std::fmax(std::ceil(distance / numbers[2]), 0), 0x1p62));
}

Tensor range(Node &node) {
  node.ignore({"stash_type"});
  bool isComputed = llvm::all_of(node.inputs(), [](Tensor x) { return x.size() == 1; }) &&
                    !llvm::all_of(node.inputs(), [&](Tensor x) { return static_cast<bool>(node.fold(x)); });
  if (node.hasFailed())
    return {};
  Extent count = isComputed ? computedCount(node).atLeast(0) : constantCount(node);
  Tensor start = node.input(0).widened().reshape({}), step = node.input(2).widened().reshape({});
  return (node.iota(count).cast(start.element()) * step + start).cast(node.input(0).element());
}

/// How far right of the diagonal each element of the input's last two dimensions lies.
Tensor diagonalOffsets(Node &node) {
  Tensor x = node.input(0);
  node.require(x.rank() >= 2, "the input must have at least two dimensions");
  return node.iota(x.liveExtent(-1)) - node.iota(x.liveExtent(-2)).unsqueeze(1);
}

Extent clampedToWord(const Extent &number) { return number.clamp(-INT32_MAX, INT32_MAX); }

Tensor eyeLike(Node &node) {
  return (diagonalOffsets(node) == clampedToWord(node.integer("k", 0)))
      .cast(node.elementType("dtype", node.input(0).element()));
}

Tensor triangle(Node &node) {
  Extent diagonal = clampedToWord(node.hasInput(1) ? node.extent(1) : 0);
  return diagonalOffsets(node).apply(node.flag("upper", true) ? "ge" : "le", {diagonal}).select(node.input(0), 0);
}

Tensor reshape(Node &node) {
  Tensor x = node.input(0);
  LiveShape wanted = node.opset() < 5 ? node.integers("shape") : node.extents(1), to = wanted, from = x.liveShape();
  Extent size = from.product();
  bool allowsZero = node.flag("allowzero");
  for (auto [axis, extent] : llvm::enumerate(to)) {
    // A number from data may be 0 or -1 too, but one that counts something means itself.
    bool isData = !extent.known() && extent.lowest() < 0;
    if (isData)
      extent = extent.clamp(-2, size.highest() + 1);
    if (axis < from.size() && !allowsZero && (isData || extent == 0))
      extent = isData ? (extent + extent.isZero() * from[axis]).sealed() : from[axis];
  }
  LiveShape others = to;
  for (Extent &extent : others)
    if (extent == -1 || (!extent.known() && extent.lowest() < 0))
      extent = extent.atLeast(0 - extent);
  if (std::optional<Shape> fixed = others.known(); fixed && size.known() && others != to)
    if (tt::shapeProblem(*fixed) || product(*fixed) == 0 || size.constant() % product(*fixed) ||
        llvm::count(to, -1) > 1)
      return node.fail("cannot reshape " + from.text() + " to " + wanted.text());
  for (auto [extent, other] : llvm::zip_equal(to, others))
    if (extent != other)
      extent = extent == -1 ? size.floorDiv(others.product())
                            : (extent + extent.isNegative() * (size.floorDiv(others.product()) + 1))
                                  .sealed()
                                  .atMost(size.highest() + 1);
  return x.reshape(to);
}

Tensor flatten(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  axis = axis == x.rank() ? axis : x.checkedAxis(axis);
  return x.reshape({x.liveShape().product(0, axis), x.liveShape().product(axis)});
}

Tensor squeeze(Node &node) {
  Tensor x = node.input(0);
  Shape axes = node.list("axes", 1).value_or(Shape());
  for (int64_t &axis : axes) {
    Extent extent = x.liveExtent(axis = x.checkedAxis(axis));
    node.require(extent.known().value_or(1) == 1,
                 "cannot squeeze axis " + Twine(axis) + " of shape " + x.liveShape().text());
    node.requireEqual(extent, 1);
  }
  LiveShape to;
  for (int64_t axis : axesFrom(0, x.rank()))
    // Without axes, the result's rank must not depend on the call.
    if (axes.empty() && !node.hasInput(1) ? x.liveExtent(axis).lowest() > 1 || x.extent(axis) != 1
                                          : !llvm::is_contained(axes, axis))
      to.push_back(x.liveExtent(axis));
  return x.reshape(to);
}

Tensor unsqueeze(Node &node) {
  Shape axes = node.hasInput(1) ? node.constantIntegers(1) : node.integers("axes");
  LiveShape to = node.input(0).liveShape();
  for (int64_t &axis : axes)
    axis = node.checkedAxis(axis, to.size() + axes.size());
  llvm::sort(axes);
  if (node.require(llvm::adjacent_find(axes) == axes.end(), "the axes name a dimension twice"))
    for (int64_t axis : axes)
      to.insert(to.begin() + axis, 1);
  return node.input(0).reshape(to);
}

Tensor transpose(Node &node) {
  return node.input(0).transpose(node.integers("perm", Shape(llvm::reverse(axesFrom(0, node.input(0).rank())))));
}

Tensor expand(Node &node) {
  LiveShape from = node.input(0).liveShape(), to = node.extents(1);
  if (to.size() < from.size())
    to.insert(to.begin(), from.size() - to.size(), 1);
  for (auto [extent, own] : llvm::zip(llvm::reverse(to), llvm::reverse(from))) {
    if (own == 1 || extent == own || (extent.known() && extent != 1))
      continue;
    // Either the tensor has this extent already, or it is 1 and asks for nothing.
    node.requireEqual((extent - 1).isZero().atLeast((extent - own).isZero()), 1);
    extent = own;
  }
  return node.input(0).broadcast(to);
}

Tensor tile(Node &node) {
  Tensor x = node.input(0);
  LiveShape repeats = node.extents(1), spaced, repeated, to;
  if (!node.require(std::ssize(repeats) == x.rank() && !tt::shapeProblem(repeats.known().value_or(Shape())),
                    "repeats " + repeats.text() + " do not suit shape " + x.liveShape().text()))
    return {};
  for (auto [axis, given] : llvm::enumerate(repeats)) {
    Extent count = node.live().bounded(node, given), extent = x.liveExtent(axis);
    spaced.append({1, extent});
    repeated.append({count, extent});
    to.push_back(count * extent);
  }
  return x.reshape(spaced).broadcast(repeated).reshape(to);
}

Tensor split(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.checkedAxis(node.integer("axis", 0)), count = node.data().outputs.size();
  node.require(node.integer("num_outputs", count) == count, "num_outputs is not the number of outputs");
  LiveShape even;
  even.assign(count, x.liveExtent(axis).ceilDiv(count));
  even.back() = x.liveExtent(axis) - even.front() * (count - 1);
  LiveShape sizes = node.liveList("split", 1).value_or(even);
  if (!node.require(std::ssize(sizes) == count, "parts " + sizes.text() + " do not suit " + Twine(count) + " outputs"))
    return {};
  std::vector<Tensor> parts = x.split(axis, sizes);
  for (auto [i, part] : llvm::enumerate(parts))
    node.setOutput(i, part);
  return parts[0];
}

Tensor sliceAxis(Tensor x, int64_t axis, const Extent &start, const Extent &end, int64_t step) {
  Extent extent = x.liveExtent(axis);
  int64_t far = extent.highest() + 1;
  auto fromFront = [&](const Extent &given) {
    Extent place = given.clamp(-far, far);
    return place + place.isNegative() * extent;
  };
  step = std::clamp(step, -far, far);
  Extent first = fromFront(start).atLeast(0);
  if (step < 0) {
    first = first.atMost(extent - 1);
    return x.slice(axis, first, (first - fromFront(end).atLeast(-1)).ceilDiv(-step).atLeast(0), step);
  }
  Extent length = fromFront(end).atMost(extent) - first;
  // A window of fixed length at a computed place is no longer than that, wherever its ends count from.
  if (std::optional<int64_t> window = (end - start).known(); window >= 0 && !start.known())
    length = length.atMost(*window);
  return x.slice(axis, first, length.ceilDiv(step).atLeast(0), step);
}

Tensor slice(Node &node) {
  Tensor x = node.input(0);
  std::optional<LiveShape> starts = node.liveList("starts", 1), ends = node.liveList("ends", 2);
  if (!node.require(starts && ends, "Slice needs starts and ends"))
    return {};
  Shape axes = node.list("axes", 3).value_or(axesFrom(0, starts->size()));
  Shape steps = node.hasInput(4) ? node.constantIntegers(4) : Shape(starts->size(), 1);
  if (!node.require(llvm::all_equal({starts->size(), ends->size(), axes.size(), steps.size()}) &&
                        !llvm::is_contained(steps, 0),
                    "starts, ends, axes and steps must be equally long, and no step may be 0"))
    return {};
  for (auto [start, end, axis, step] : llvm::zip_equal(*starts, *ends, axes, steps))
    x = sliceAxis(x, x.checkedAxis(axis), start, end, step);
  return x;
}

/// Pads one axis with copies of the tensor's own elements.
Tensor padFromInside(Node &node, Tensor x, int64_t axis, Extent low, Extent high, StringRef mode) {
  x = x.padAxis(axis, low.atMost(0), high.atMost(0));
  low = low.atLeast(0);
  high = high.atLeast(0);
  Extent extent = x.liveExtent(axis), period = (mode == "wrap" ? extent : extent * 2 - 2).atLeast(1);
  auto part = [&](const Extent &first, const Extent &count) {
    Tensor places = node.iota(count) + first;
    if (mode == "edge" || extent == 1)
      return x.gather(places.clamp(0, extent - 1), axis);
    places = places.apply("mod", {period});
    return x.gather(mode == "wrap" ? places : places.apply("min", {node.scalar(period) - places}), axis);
  };
  if (low == 0 && high == 0)
    return x;
  if (!low.known() || !high.known() || !extent.known())
    return part(0 - low, low + extent + high);
  return node.concat({part(0 - low, low), x, part(extent, high)}, axis);
}

Tensor pad(Node &node) {
  Tensor x = node.input(0);
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  LiveShape pads = node.liveList("pads", 1).value_or(LiveShape()), low = Shape(x.rank(), 0), high = low;
  Shape axes = node.hasInput(3) ? node.constantIntegers(3) : axesFrom(0, x.rank());
  double fill = node.real("value", 0);
  node.require(pads.size() == 2 * axes.size(), "pads " + pads.text() + " must have two entries for each axis");
  for (auto [i, given] : llvm::enumerate(axes)) {
    int64_t axis = x.checkedAxis(given);
    if (node.hasFailed())
      return {};
    low[axis] = pads[i];
    high[axis] = pads[axes.size() + i];
  }
  if (mode != "constant") {
    for (int64_t axis : axesFrom(0, x.rank()))
      x = padFromInside(node, x, axis, low[axis], high[axis], mode);
    return x;
  }
  auto padded = [&](Tensor y, double number) {
    if (pads.known())
      return y.pad(*low.known(), *high.known(), number);
    for (int64_t axis : axesFrom(0, y.rank()))
      y = y.padAxis(axis, low[axis], high[axis], number);
    return y;
  };
  if (!node.hasInput(2))
    return padded(x, fill);
  Tensor value = node.input(2).reshape({});
  if (node.isConstantInput(2) && !node.hasFailed())
    if (fill = node.constantNumbers(2).front(); x.isFloat() || std::abs(fill) < 0x1p31)
      return padded(x, fill);
  return padded(node.constant({}, node.builder().getI1Type(), 1).broadcast(x.liveShape()), 0)
      .select(padded(x, 0), value);
}

Tensor centreCropPad(Node &node) {
  Tensor x = node.input(0);
  Shape to = node.constantIntegers(1), axes = node.integers("axes", axesFrom(0, x.rank()));
  if (node.require(to.size() == axes.size() && !tt::shapeProblem(to), "the shape must have one extent for each axis"))
    for (auto [axis, extent] : llvm::zip_equal(axes, to)) {
      int64_t growth = extent - x.extent(x.checkedAxis(axis));
      x = x.padAxis(axis, growth / 2, growth - growth / 2);
    }
  return x;
}

int64_t blockSize(Node &node) {
  int64_t block = node.integer("blocksize");
  bool isValid = block > 0 && block <= INT16_MAX && node.input(0).rank() == 4;
  return node.require(isValid, "the input must have four dimensions, and blocksize must be positive") ? block : 1;
}

Tensor depthToSpace(Node &node) {
  Tensor x = node.input(0);
  int64_t block = blockSize(node), channels = x.extent(1) / (block * block);
  Extent batch = x.liveExtent(0), rows = x.liveExtent(2), columns = x.liveExtent(3);
  x = node.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? x.reshape({batch, block, block, channels, rows, columns}).transpose({0, 3, 4, 1, 5, 2})
          : x.reshape({batch, channels, block, block, rows, columns}).transpose({0, 1, 4, 2, 5, 3});
  return x.reshape({batch, channels, rows * block, columns * block});
}

Tensor spaceToDepth(Node &node) {
  Tensor x = node.input(0);
  int64_t block = blockSize(node);
  Extent rows = x.liveExtent(2).floorDiv(block), columns = x.liveExtent(3).floorDiv(block);
  bool isDepthFirst = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  return x.reshape({x.liveExtent(0), x.extent(1), rows, block, columns, block})
      .transpose(isDepthFirst ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4})
      .reshape({x.liveExtent(0), x.extent(1) * block * block, rows, columns});
}

const Operator kShapeOperators[] = {
    {"CenterCropPad", 2, 2, centreCropPad},
    {"Concat", 1, Operator::kAny,
     TRANSLATION(node.concat(node.inputs(), node.integer("axis", node.opset() < 4 ? std::optional(1) : std::nullopt)))},
    {"Constant", 0, 0, constant},
    {"ConstantOfShape", 1, 1, constantOfShape},
    {"DepthToSpace", 1, 1, depthToSpace},
    {"Expand", 2, 2, expand},
    {"EyeLike", 1, 1, eyeLike},
    {"Flatten", 1, 1, flatten},
    {"Pad", 1, 4, pad},
    {"Range", 3, 3, range},
    {"Reshape", 1, 2, reshape},
    {"Shape", 1, 1, shape},
    {"Size", 1, 1, TRANSLATION(node.vectorOf(node.input(0).liveShape().product()).reshape({}))},
    {"Slice", 1, 5, slice},
    {"SpaceToDepth", 1, 1, spaceToDepth},
    {"Split", 1, 2, split},
    {"Squeeze", 1, 2, squeeze},
    {"Tile", 2, 2, tile},
    {"Transpose", 1, 1, transpose},
    {"Trilu", 1, 2, triangle},
    {"Unsqueeze", 1, 2, unsqueeze},
};

} // namespace

ArrayRef<Operator> shapeOperators() { return kShapeOperators; }

} // namespace tilewright::importer
