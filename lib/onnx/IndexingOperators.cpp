// Operators whose inputs say which elements go where.

#include "lib/onnx/Layers.h"
#include "lib/onnx/Padded.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor oneHot(Node &node) {
  Type index = node.builder().getI64Type();
  Extent count = node.input(1).size() == 1 ? node.live().elementsOf(node, node.input(1).cast(index)).product() : 0;
  if (!node.require(count.highest() >= 1 && count.lowest() <= INT32_MAX && node.input(2).size() == 2,
                    "OneHot needs one positive depth and two values"))
    return {};
  Tensor indices = node.input(0).cast(index), values = node.input(2).reshape(2);
  int64_t axis = node.integer("axis", -1);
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
  Tensor steps = node.iota(x.liveExtent(time)).cast(lengths.element()).along(time, x.rank());
  return x.gatherElements((steps < lengths).select(lengths - 1 - steps, steps).broadcast(x.liveShape()), time);
}

Tensor topK(Node &node) {
  // The order is free unless it is sorted.
  node.ignore({"sorted"});
  Extent count = node.hasInput(1) ? node.extent(1) : node.integer("k");
  int64_t axis = node.integer("axis", -1);
  bool smallest = !node.flag("largest", true);
  Tensor indices = count.known() ? node.make("top_k", node.input(0),
                                             {{"count", count.constant()}, {"axis", axis}, {"smallest", smallest}})
                                 : topKOfPadded(node, node.input(0), node.input(0).checkedAxis(axis), count, smallest);
  node.setOutput(1, indices);
  return node.input(0).gatherElements(indices, axis);
}

/// The mean of an element and its updates. That of integers is rounded down.
Tensor scatterMean(Node &node, ArrayRef<Tensor> operands, int64_t axis) {
  auto sum = [&](Tensor x, Tensor updates) {
    return node.make("scatter", {x, operands[1], updates}, {{"kind", StringRef("sum")}, {"axis", axis}});
  };
  Tensor x = operands[0], updates = operands[2], one = node.constant({}, node.builder().getI32Type(), 1);
  Tensor counts = sum(one.broadcast(x.liveShape()), one.broadcast(updates.liveShape()));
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
  LiveShape shape = x.liveShape(), addressed = ArrayRef<Extent>(shape).take_front(indices.extent(-1));
  Tensor slices = node.iota(addressed.product()).reshape(addressed);
  Tensor numbers = indices.extent(-1) == 0 ? slices.broadcast(ArrayRef<Extent>(indices.liveShape()).drop_back())
                                           : node.make("gather_nd", {slices, indices}, {{"batch", int64_t{0}}});
  LiveShape wanted = numbers.liveShape();
  wanted.append(shape.begin() + addressed.size(), shape.end());
  node.require(updates.rank() == std::ssize(wanted) &&
                   (updates.varies() || !wanted.known() || updates.liveShape() == wanted),
               "the updates must have shape " + wanted.text());
  for (auto [axis, extent] : llvm::enumerate(wanted))
    node.requireEqual(updates.liveExtent(axis), extent);
  Extent count = numbers.liveShape().product(), width = shape.product(addressed.size());
  return scatter(node,
                 {x.reshape({addressed.product(), width}), numbers.reshape({count, 1}).broadcast({count, width}),
                  updates.reshape({count, width})},
                 0)
      .reshape(shape);
}

Tensor scatterIntoCache(Node &node) {
  return writeIntoCache(node, node.input(0), node.input(1), node.optionalInput(2), node.integer("axis", -2),
                        node.choice("mode", {"linear", "circular"}) == "circular");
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
    {"Gather", 2, 2, TRANSLATION(node.input(0).gather(node.input(1), node.integer("axis", 0)))},
    {"GatherElements", 2, 2, TRANSLATION(node.input(0).gatherElements(node.input(1), node.integer("axis", 0)))},
    {"GatherND", 2, 2, TRANSLATION(node.make("gather_nd", node.inputs(), {{"batch", node.integer("batch_dims", 0)}}))},
    {"MaxUnpool", 2, 3, maxUnpool},
    {"OneHot", 3, 3, oneHot},
    {"ReverseSequence", 2, 2, reverseSequence},
    {"Scatter", 3, 3, TRANSLATION(scatter(node, node.inputs(), node.integer("axis", 0)))},
    {"ScatterElements", 3, 3, TRANSLATION(scatter(node, node.inputs(), node.integer("axis", 0)))},
    {"ScatterND", 3, 3, scatterSlices},
    {"TensorScatter", 2, 3, scatterIntoCache},
    {"TopK", 1, 2, topK},
};

} // namespace

Tensor checkedUpTo(Node &node, Tensor values, const Extent &highest) {
  // A gather checks its indices, but would count a negative one from the end.
  return node.iota(highest + 1).gather((values >= 0).select(values, highest + 1), 0);
}

/// Each place in the cache works out which update, if any, lands on it.
Tensor writeIntoCache(Node &node, Tensor cache, Tensor update, Tensor starts, int64_t axis, bool wraps) {
  axis = cache.checkedAxis(axis);
  Extent capacity = cache.liveExtent(axis), length = update.liveExtent(axis);
  LiveShape fitting = cache.slice(axis, 0, length.atMost(capacity)).liveShape();
  if (!node.require(axis > 0 && (cache.varies() || update.varies() ? update.rank() == cache.rank()
                                                                   : update.liveShape() == fitting),
                    "an update of shape " + update.liveShape().text() + " does not suit the cache along this axis") ||
      length == 0)
    return cache;
  node.requireAtMost(length, capacity);
  // In this form it can be done in place.
  bool isLone = length == 1 && starts && starts.liveShape().product() == 1;
  if (!wraps && starts && (isLone || (!update.varies() && !cache.varies()))) {
    Tensor places = starts.along(0, cache.rank());
    if (!isLone)
      places = checkedUpTo(node, places, capacity - length) + node.iota(length).along(axis, cache.rank());
    return node.make("scatter", {cache, places.broadcast(update.liveShape()), update},
                     {{"kind", StringRef("replace")}, {"axis", axis}});
  }
  Tensor offsets = node.iota(capacity).along(axis, cache.rank());
  if (starts) {
    starts = wraps ? starts.apply("mod", {capacity}).asWords() : checkedUpTo(node, starts, capacity - length);
    offsets = offsets - starts.along(0, cache.rank());
  }
  if (wraps)
    offsets = (offsets < 0).select(offsets + capacity, offsets);
  Tensor inside = offsets.clamp(0, length - 1);
  return (inside == offsets)
      .select(length == 1 ? update : update.gatherElements(inside.broadcast(cache.liveShape()), axis), cache);
}

ArrayRef<Operator> indexingOperators() { return kIndexingOperators; }

} // namespace tilewright::importer
