// Operators whose inputs say which elements go where.

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"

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

/// Each place in the cache works out which update, if any, lands on it.
Tensor scatterIntoCache(Node &node) {
  Tensor cache = node.input(0), update = node.input(1);
  int64_t axis = cache.checkedAxis(node.integer("axis", -2)), room = cache.extent(axis), length = update.extent(axis);
  bool wraps = node.choice("mode", {"linear", "circular"}) == "circular";
  if (!node.require(axis > 0 && update.shape() == cache.slice(axis, 0, std::min(length, room)).shape(),
                    "an update of shape " + tt::describe(update.shape()) +
                        " does not suit the cache along this axis") ||
      length == 0)
    return cache;
  // In this form it can be done in place.
  if (length == 1 && !wraps && node.hasInput(2) && node.input(2).size() == 1)
    return node.make("scatter", {cache, node.input(2).broadcast(update.shape()), update},
                     {{"kind", StringRef("replace")}, {"axis", axis}});
  Tensor offsets = node.iota(room).along(axis, cache.rank());
  if (node.hasInput(2)) {
    // The gather fails the call if the update would overhang the end.
    Tensor starts = wraps ? node.input(2).apply("mod", {room}).cast(offsets.element())
                          : node.iota(room - length + 1).gather(node.input(2), 0);
    offsets = offsets - starts.along(0, cache.rank());
  }
  if (wraps)
    offsets = (offsets < 0).select(offsets + room, offsets);
  Tensor inside = offsets.clamp(0, length - 1);
  return (inside == offsets)
      .select(length == 1 ? update : update.gatherElements(inside.broadcast(cache.shape()), axis), cache);
}

const Operator kOperators[] = {
    {"Gather", 2, 2, TRANSLATION(node.input(0).gather(node.input(1), node.integer("axis", 0)))},
    {"GatherElements", 2, 2, TRANSLATION(node.input(0).gatherElements(node.input(1), node.integer("axis", 0)))},
    {"GatherND", 2, 2, TRANSLATION(node.make("gather_nd", node.inputs(), {{"batch", node.integer("batch_dims", 0)}}))},
    {"OneHot", 3, 3, oneHot},
    {"ReverseSequence", 2, 2, reverseSequence},
    {"Scatter", 3, 3, TRANSLATION(scatter(node, node.inputs(), node.integer("axis", 0)))},
    {"ScatterElements", 3, 3, TRANSLATION(scatter(node, node.inputs(), node.integer("axis", 0)))},
    {"ScatterND", 3, 3, scatterSlices},
    {"TensorScatter", 2, 3, scatterIntoCache},
    {"TopK", 1, 2, topK},
};

} // namespace

ArrayRef<Operator> indexingOperators() { return kOperators; }

} // namespace tilewright::importer
