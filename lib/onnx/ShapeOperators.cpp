// Operators that make tensors, or rearrange them in a fixed way.

#include "lib/onnx/Node.h"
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
  return element.broadcast(node.constantIntegers(0));
}

Tensor shape(Node &node) {
  int64_t rank = node.input(0).rank();
  auto bound = [&](StringRef name, int64_t usual) {
    return tt::fromFront(std::clamp(node.integer(name, usual), -rank, rank), rank);
  };
  int64_t start = bound("start", 0), end = bound("end", rank);
  return node.vector(Integers(node.input(0).shape()).slice(start, std::max<int64_t>(end - start, 0)));
}

Tensor range(Node &node) {
  node.ignore({"stash_type"});
  SmallVector<double> numbers;
  for (size_t i = 0; i < 3; ++i)
    numbers.append(node.constantNumbers(i));
  if (!node.require(numbers.size() == 3 && numbers[2] != 0, "Range needs three scalars, with a step other than 0"))
    return {};
  // Doubles would lose the distance between large integers.
  double distance = node.input(0).isFloat()
                        ? numbers[1] - numbers[0]
                        : static_cast<double>(static_cast<__int128>(node.constantInteger(1)) - node.constantInteger(0));
  double count = std::fmin(std::fmax(std::ceil(distance / numbers[2]), 0), 0x1p62);
  Tensor start = node.input(0).widened().reshape({}), step = node.input(2).widened().reshape({});
  return (node.iota(static_cast<int64_t>(count)).cast(start.element()) * step + start).cast(node.input(0).element());
}

/// How far right of the diagonal each element of the input's last two dimensions lies.
Tensor diagonalOffsets(Node &node) {
  Tensor x = node.input(0);
  node.require(x.rank() >= 2, "the input must have at least two dimensions");
  return node.iota(x.extent(-1)) - node.iota(x.extent(-2)).unsqueeze(1);
}

double clampedToWord(int64_t number) { return std::clamp<int64_t>(number, -INT32_MAX, INT32_MAX); }

Tensor eyeLike(Node &node) {
  return (diagonalOffsets(node) == clampedToWord(node.integer("k", 0)))
      .cast(node.elementType("dtype", node.input(0).element()));
}

Tensor triangle(Node &node) {
  double diagonal = clampedToWord(node.hasInput(1) ? node.constantInteger(1) : 0);
  return diagonalOffsets(node).apply(node.flag("upper", true) ? "ge" : "le", {diagonal}).select(node.input(0), 0);
}

Tensor reshape(Node &node) {
  Tensor x = node.input(0);
  Shape wanted = node.opset() < 5 ? node.integers("shape") : node.constantIntegers(1), to = wanted;
  bool allowsZero = node.flag("allowzero");
  for (auto [extent, old] : llvm::zip(to, x.shape()))
    if (extent == 0 && !allowsZero)
      extent = old;
  if (auto *open = llvm::find(to, -1); open != to.end()) {
    *open = 1;
    if (tt::shapeProblem(to) || product(to) == 0 || x.size() % product(to))
      return node.fail("cannot reshape " + tt::describe(x.shape()) + " to " + tt::describe(wanted));
    *open = x.size() / product(to);
  }
  return x.reshape(to);
}

Tensor flatten(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  axis = axis == x.rank() ? axis : x.checkedAxis(axis);
  Shape from = x.shape();
  return x.reshape({product(Integers(from).take_front(axis)), product(Integers(from).drop_front(axis))});
}

Tensor squeeze(Node &node) {
  Tensor x = node.input(0);
  Shape axes = node.list("axes", 1).value_or(Shape()), to;
  for (int64_t &axis : axes) {
    axis = x.checkedAxis(axis);
    node.require(x.extent(axis) == 1, "cannot squeeze axis " + Twine(axis) + " of shape " + tt::describe(x.shape()));
  }
  for (auto [axis, extent] : llvm::enumerate(x.shape()))
    if (axes.empty() && !node.hasInput(1) ? extent != 1 : !llvm::is_contained(axes, static_cast<int64_t>(axis)))
      to.push_back(extent);
  return x.reshape(to);
}

Tensor unsqueeze(Node &node) {
  Shape axes = node.hasInput(1) ? node.constantIntegers(1) : node.integers("axes"), to = node.input(0).shape();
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
  Shape wanted = node.constantIntegers(1);
  return node.input(0).broadcast(tt::broadcastShapes(node.input(0).shape(), wanted).value_or(wanted));
}

Tensor tile(Node &node) {
  Tensor x = node.input(0);
  Shape repeats = node.constantIntegers(1), spaced, repeated, to;
  if (!node.require(std::ssize(repeats) == x.rank() && !tt::shapeProblem(repeats),
                    "repeats " + tt::describe(repeats) + " do not suit shape " + tt::describe(x.shape())))
    return {};
  for (auto [count, extent] : llvm::zip_equal(repeats, x.shape())) {
    spaced.append({1, extent});
    repeated.append({count, extent});
    to.push_back(count * extent);
  }
  return x.reshape(spaced).broadcast(repeated).reshape(to);
}

Tensor split(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.checkedAxis(node.integer("axis", 0)), extent = x.extent(axis), count = node.data().outputs.size();
  node.require(node.integer("num_outputs", count) == count, "num_outputs is not the number of outputs");
  Shape even(count, llvm::divideCeil(extent, count));
  even.back() = extent - even.front() * (count - 1);
  Shape sizes = node.list("split", 1).value_or(even);
  if (!node.require(std::ssize(sizes) == count,
                    "parts " + tt::describe(sizes) + " do not suit " + Twine(count) + " outputs"))
    return {};
  std::vector<Tensor> parts = x.split(axis, sizes);
  for (auto [i, part] : llvm::enumerate(parts))
    node.setOutput(i, part);
  return parts[0];
}

Tensor slice(Node &node) {
  Tensor x = node.input(0);
  std::optional<Shape> starts = node.list("starts", 1), ends = node.list("ends", 2);
  if (!node.require(starts && ends, "Slice needs starts and ends"))
    return {};
  Shape axes = node.list("axes", 3).value_or(axesFrom(0, starts->size()));
  Shape steps = node.hasInput(4) ? node.constantIntegers(4) : Shape(starts->size(), 1);
  if (!node.require(llvm::all_equal({starts->size(), ends->size(), axes.size(), steps.size()}) &&
                        !llvm::is_contained(steps, 0),
                    "starts, ends, axes and steps must be equally long, and no step may be 0"))
    return {};
  for (auto [start, end, axis, step] : llvm::zip_equal(*starts, *ends, axes, steps)) {
    int64_t extent = x.extent(x.checkedAxis(axis)), backward = step < 0;
    start = std::min(std::max<int64_t>(tt::fromFront(start, extent), 0), extent - backward);
    end = std::clamp(tt::fromFront(end, extent), -backward, extent - backward);
    x = x.slice(axis, start, std::max<int64_t>(llvm::divideCeilSigned(end - start, step), 0), step);
  }
  return x;
}

/// Pads one axis with copies of the tensor's own elements.
Tensor padFromInside(Node &node, Tensor x, int64_t axis, int64_t low, int64_t high, StringRef mode) {
  x = x.padAxis(axis, std::min<int64_t>(low, 0), std::min<int64_t>(high, 0));
  low = std::max<int64_t>(low, 0);
  high = std::max<int64_t>(high, 0);
  int64_t extent = x.extent(axis);
  auto margin = [&](int64_t first, int64_t count) {
    Tensor places = node.iota(count) + first;
    if (mode == "edge" || extent == 1)
      return x.gather(places.clamp(0, extent - 1), axis);
    places = places.apply("mod", {mode == "wrap" ? extent : 2 * extent - 2.0});
    return x.gather(mode == "wrap" ? places : places.apply("min", {places.like(2 * extent - 2) - places}), axis);
  };
  return low || high ? node.concat({margin(-low, low), x, margin(extent, high)}, axis) : x;
}

Tensor pad(Node &node) {
  Tensor x = node.input(0);
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Shape pads = node.list("pads", 1).value_or(Shape()), low(x.rank(), 0), high(x.rank(), 0);
  Shape axes = node.hasInput(3) ? node.constantIntegers(3) : axesFrom(0, x.rank());
  double fill = node.real("value", 0);
  node.require(pads.size() == 2 * axes.size(), "pads " + tt::describe(pads) + " must have two entries for each axis");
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
  if (!node.hasInput(2))
    return x.pad(low, high, fill);
  Tensor value = node.input(2).reshape({});
  if (node.isConstantInput(2) && !node.hasFailed())
    if (fill = node.constantNumbers(2).front(); x.isFloat() || std::abs(fill) < 0x1p31)
      return x.pad(low, high, fill);
  return node.constant(x.shape(), node.builder().getI1Type(), 1).pad(low, high).select(x.pad(low, high), value);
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
  int64_t block = blockSize(node), batch = x.extent(0), channels = x.extent(1) / (block * block);
  int64_t rows = x.extent(2), columns = x.extent(3);
  x = node.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? x.reshape({batch, block, block, channels, rows, columns}).transpose({0, 3, 4, 1, 5, 2})
          : x.reshape({batch, channels, block, block, rows, columns}).transpose({0, 1, 4, 2, 5, 3});
  return x.reshape({batch, channels, rows * block, columns * block});
}

Tensor spaceToDepth(Node &node) {
  Tensor x = node.input(0);
  int64_t block = blockSize(node), rows = x.extent(2) / block, columns = x.extent(3) / block;
  bool isDepthFirst = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  return x.reshape({x.extent(0), x.extent(1), rows, block, columns, block})
      .transpose(isDepthFirst ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4})
      .reshape({x.extent(0), x.extent(1) * block * block, rows, columns});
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
    {"Size", 1, 1, TRANSLATION(node.vector(node.input(0).size()).reshape({}))},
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
