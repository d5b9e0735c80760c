// Operators whose inputs say which elements go where.

#include "lib/onnx/Layers.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Constants.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor oneHot(Node &node) {
  SmallVector<double> depth = node.constantNumbers(1);
  if (!node.require(depth.size() == 1 && depth[0] >= 1 && depth[0] <= INT32_MAX && node.input(2).size() == 2,
                    "OneHot needs one positive depth and two values"))
    return {};
  Tensor indices = node.input(0).cast(node.builder().getI64Type()), values = node.input(2).reshape(2);
  int64_t axis = node.integer("axis", -1), count = static_cast<int64_t>(depth[0]);
  if (node.opset() >= 11)
    indices = (indices < 0).select(indices + count, indices);
  indices = indices.unsqueeze(axis);
  Tensor isHot = indices == node.iota(count).cast(indices.element()).along(axis, indices.rank());
  return isHot.select(values.slice(0, 1, 1), values.slice(0, 0, 1));
}

Tensor reverseSequence(Node &node) {
  Tensor x = node.input(0);
  int64_t time = node.integer("time_axis", 0);
  Tensor lengths = node.input(1).along(node.integer("batch_axis", 1), x.rank());
  Tensor steps = node.iota(x.extent(time)).cast(lengths.element()).along(time, x.rank());
  return x.gatherElements((steps < lengths).select(lengths - 1 - steps, steps).broadcast(x.shape()), time);
}

Tensor topK(Node &node) {
  // The order is free unless it is sorted.
  node.ignore({"sorted"});
  int64_t count = node.hasInput(1) ? node.constantInteger(1) : node.integer("k"), axis = node.integer("axis", -1);
  Tensor indices =
      node.make("top_k", node.input(0), {{"count", count}, {"axis", axis}, {"smallest", !node.flag("largest", true)}});
  node.setOutput(1, indices);
  return node.input(0).gatherElements(indices, axis);
}

/// The mean of an element and its updates. That of integers is rounded down.
Tensor scatterMean(Node &node, ArrayRef<Tensor> operands, int64_t axis) {
  auto sum = [&](Tensor x, Tensor updates) {
    return node.make("scatter", {x, operands[1], updates}, {{"kind", StringRef("sum")}, {"axis", axis}});
  };
  Tensor x = operands[0], updates = operands[2], one = node.constant({}, node.builder().getI32Type(), 1);
  Tensor counts = sum(one.broadcast(x.shape()), one.broadcast(updates.shape()));
  // Each term is divided first, so that no sum overflows.
  Tensor divisors = counts.gatherElements(operands[1], axis);
  if (x.isFloat()) {
    auto share = [](Tensor terms, Tensor count) { return terms.widened() / count.cast(terms.widened().element()); };
    return sum(share(x, counts), share(updates, divisors)).cast(x.element());
  }
  Type wide = x.element().isInteger(64) ? x.element() : node.builder().getI64Type();
  x = x.cast(wide), updates = updates.cast(wide), counts = counts.cast(wide), divisors = divisors.cast(wide);
  Tensor rests = sum(x.apply("rem", {counts}), updates.apply("rem", {divisors}));
  return (sum(x / counts, updates / divisors) + (rests - rests.apply("mod", {counts})) / counts)
      .cast(operands[0].element());
}

Tensor scatter(Node &node, ArrayRef<Tensor> operands, int64_t axis) {
  StringRef reduction = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean")
    return scatterMean(node, operands, axis);
  StringRef kind = reduction == "none"  ? "replace"
                   : reduction == "add" ? "sum"
                   : reduction == "mul" ? "prod"
                                        : reduction;
  return node.make("scatter", operands, {{"kind", kind}, {"axis", axis}});
}

/// Numbers the slices that the indices address, and scatters along that one axis.
Tensor scatterSlices(Node &node) {
  Tensor x = node.input(0), indices = node.input(1), updates = node.input(2);
  Shape shape = x.shape();
  Integers addressed = Integers(shape).take_front(indices.extent(-1));
  Tensor slices = node.iota(product(addressed)).reshape(addressed);
  Tensor numbers = indices.extent(-1) == 0 ? slices.broadcast(Integers(indices.shape()).drop_back())
                                           : node.make("gather_nd", {slices, indices}, {{"batch", int64_t{0}}});
  Shape wanted = numbers.shape();
  wanted.append(shape.begin() + addressed.size(), shape.end());
  node.require(updates.shape() == wanted, "the updates must have shape " + tt::describe(wanted));
  int64_t count = numbers.size(), width = product(Integers(shape).drop_front(addressed.size()));
  return scatter(node,
                 {x.reshape({product(addressed), width}), numbers.reshape({count, 1}).broadcast({count, width}),
                  updates.reshape({count, width})},
                 0)
      .reshape(shape);
}

Tensor scatterIntoCache(Node &node) {
  return writeIntoCache(node, node.input(0), node.input(1), node.optionalInput(2), node.integer("axis", -2),
                        node.choice("mode", {"linear", "circular"}) == "circular");
}

/// The row-major positions of the elements of input `i` that are not zero.
Shape nonZeroPositions(Node &node, size_t i) {
  Tensor known =
      node.requireConstant(node.input(i).cast(node.builder().getI1Type()), "input '" + node.data().inputs[i] + "'");
  Shape positions;
  if (known)
    for (auto [position, byte] :
         llvm::enumerate(llvm::to_vector(tt::ConstantData::of(underlyingConstant(known.value()))->bytes())))
      if (byte)
        positions.push_back(position);
  return positions;
}

Tensor nonZero(Node &node) {
  Shape positions = nonZeroPositions(node, 0), shape = node.input(0).shape(), coordinates;
  for (auto [axis, extent] : llvm::enumerate(shape))
    for (int64_t stride = product(Integers(shape).drop_front(axis + 1)); int64_t position : positions)
      coordinates.push_back(position / stride % extent);
  return node.vector(coordinates).reshape({std::ssize(shape), std::ssize(positions)});
}

Tensor compress(Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : node.input(0).reshape(node.input(0).size());
  node.require(node.input(1).rank() == 1, "the condition must be a vector");
  return x.gather(node.vector(nonZeroPositions(node, 1)), node.integer("axis", 0));
}

Tensor maxUnpool(Node &node) {
  Tensor x = node.input(0), places = node.input(1);
  std::optional<tt::SlidingWindow> window = readWindow(node, spatialShape(x), std::nullopt);
  if (!node.require(places.shape() == x.shape(), "the indices must have the input's shape"))
    return {};
  Shape shape = x.shape();
  for (auto [i, extent] : llvm::enumerate(MutableArrayRef(shape).drop_front(2)))
    extent = (extent - 1) * window->strides[i] + window->span(i) - window->before(i) - window->after(i);
  if (node.hasInput(2))
    shape = node.constantIntegers(2);
  Tensor zeros = x.like(0).broadcast(shape);
  return node
      .make("scatter", {zeros.reshape(zeros.size()), places.reshape(x.size()), x.reshape(x.size())},
            {{"kind", StringRef("replace")}, {"axis", int64_t{0}}})
      .reshape(shape);
}

const Operator kIndexingOperators[] = {
    {"Compress", 2, 2, compress},
    {"Gather", 2, 2, TRANSLATION(node.input(0).gather(node.input(1), node.integer("axis", 0)))},
    {"GatherElements", 2, 2, TRANSLATION(node.input(0).gatherElements(node.input(1), node.integer("axis", 0)))},
    {"GatherND", 2, 2, TRANSLATION(node.make("gather_nd", node.inputs(), {{"batch", node.integer("batch_dims", 0)}}))},
    {"MaxUnpool", 2, 3, maxUnpool},
    {"NonZero", 1, 1, nonZero},
    {"OneHot", 3, 3, oneHot},
    {"ReverseSequence", 2, 2, reverseSequence},
    {"Scatter", 3, 3, TRANSLATION(scatter(node, node.inputs(), node.integer("axis", 0)))},
    {"ScatterElements", 3, 3, TRANSLATION(scatter(node, node.inputs(), node.integer("axis", 0)))},
    {"ScatterND", 3, 3, scatterSlices},
    {"TensorScatter", 2, 3, scatterIntoCache},
    {"TopK", 1, 2, topK},
};

} // namespace

Tensor checkedUpTo(Node &node, Tensor values, int64_t highest) {
  // A gather checks its indices, but would count a negative one from the end.
  return node.iota(highest + 1).gather((values < 0).select(values.like(highest + 1), values), 0);
}

/// Each place in the cache works out which update, if any, lands on it.
Tensor writeIntoCache(Node &node, Tensor cache, Tensor update, Tensor starts, int64_t axis, bool wraps) {
  axis = cache.checkedAxis(axis);
  int64_t capacity = cache.extent(axis), length = update.extent(axis);
  if (!node.require(axis > 0 && update.shape() == cache.slice(axis, 0, std::min(length, capacity)).shape(),
                    "an update of shape " + tt::describe(update.shape()) +
                        " does not suit the cache along this axis") ||
      length == 0)
    return cache;
  // In this form it can be done in place.
  if (length == 1 && !wraps && starts && starts.size() == 1)
    return node.make("scatter", {cache, starts.broadcast(update.shape()), update},
                     {{"kind", StringRef("replace")}, {"axis", axis}});
  Tensor offsets = node.iota(capacity).along(axis, cache.rank());
  if (starts) {
    starts = wraps ? starts.apply("mod", {capacity}).asWords() : checkedUpTo(node, starts, capacity - length);
    offsets = offsets - starts.along(0, cache.rank());
  }
  if (wraps)
    offsets = (offsets < 0).select(offsets + capacity, offsets);
  Tensor inside = offsets.clamp(0, length - 1);
  return (inside == offsets)
      .select(length == 1 ? update : update.gatherElements(inside.broadcast(cache.shape()), axis), cache);
}

ArrayRef<Operator> indexingOperators() { return kIndexingOperators; }

} // namespace tilewright::importer
