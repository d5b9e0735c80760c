#include "lib/onnx/Padded.h"

#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Operators.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

Shape boundsOf(const LiveAxis &axis) { return llvm::map_to_vector(axis.runs, std::mem_fn(&LiveRun::bound)); }

/// For each place of `to`, the place of `from` that holds its element; or any place, if it is not live.
Tensor placesIn(Node &node, const LiveAxis &from, const LiveAxis &to) {
  int64_t rank = std::ssize(to.runs);
  Tensor position = node.iota(to.runs[0].bound).along(0, rank);
  for (int64_t i = 1; i < rank; ++i)
    position = position * to.runs[i].extent + node.iota(to.runs[i].bound).along(i, rank);
  position = position.reshape(to.bound());
  Tensor place = position.like(0);
  int64_t stride = 1;
  for (const LiveRun &run : llvm::reverse(llvm::drop_begin(from.runs))) {
    Extent extent = run.extent.clamp(1, run.bound);
    Tensor outer = position / extent;
    place = place + (position - outer * extent) * stride;
    position = outer;
    stride *= run.bound;
  }
  return place + position.clamp(0, from.runs[0].bound - 1) * stride;
}

/// Fills what `data` repeats, as heads do the values that they share. Null if it repeats nothing along its leading
/// axes.
Tensor filledBeforeRepeating(Node &node, Tensor data, Tensor live, Tensor scalar) {
  Operation *op = data.value().getDefiningOp();
  if (!isa_and_present<tt::ReshapeOp, tt::BroadcastOp>(op))
    return {};
  Tensor source(node, op->getOperand(0));
  if (tt::shapeOf(op->getOperand(0)).take_back(live.rank()) != tt::shapeOf(op->getResult(0)).take_back(live.rank()) ||
      node.live().markOf(source.value()))
    return {};
  Tensor filled = filledBeforeRepeating(node, source, live, scalar);
  if (!filled && source.size() < data.size())
    filled = live.select(source, scalar);
  return !filled ? filled : isa<tt::ReshapeOp>(op) ? filled.reshape(data.shape()) : filled.broadcast(data.shape());
}

} // namespace

Padded::Padded(Node &node, Tensor x) : data(x), node_(&node) {
  if (const Mark *mark = node.live().markOf(x.value())) {
    data = {node, x.value().getDefiningOp()->getOperand(0)};
    axes = mark->axes;
    clearedAxis = mark->clearedAxis;
  } else {
    llvm::append_range(axes, x.shape());
  }
}

Tensor Padded::marked() const {
  Padded tight = *this;
  for (auto [axis, own] : llvm::enumerate(axes))
    if (Extent extent = own.extent(); !own.hasGaps() && (extent.known() || extent.highest() < own.bound()))
      tight.align(axis, {extent, extent.highest()});
  if (node_->hasFailed())
    return {*node_, nullptr};
  return {*node_, node_->live().mark(node_->builder(), tight.data.value(), {tight.axes, clearedAxis})};
}

Tensor Padded::with(int64_t axis, const LiveAxis &changed) const {
  Padded result(*node_, data, axes);
  if (!node_->hasFailed())
    result.axes[axis] = changed;
  return result.marked();
}

Shape Padded::varyingAxes() const {
  return llvm::filter_to_vector<6>(axesFrom(0, rank()), [&](int64_t axis) { return axes[axis].varies(); });
}

void Padded::align(int64_t axis, const LiveAxis &to) {
  if (node_->hasFailed() || axes[axis] == to)
    return;
  LiveAxis from = std::exchange(axes[axis], to);
  clearedAxis.reset();
  if ((from.hasGaps() || to.hasGaps()) && from.bound() > 0)
    data = data.gather(placesIn(*node_, from, to), axis);
  else if (to.bound() <= from.bound())
    data = data.slice(axis, 0, to.bound());
  else
    data = data.padAxis(axis, 0, to.bound() - from.bound());
}

void Padded::closeGaps(int64_t axis) {
  if (!node_->hasFailed())
    align(axis, {axes[axis].extent(), axes[axis].bound()});
}

Tensor Padded::isLive(Integers along) const {
  Tensor all;
  for (int64_t axis : node_->hasFailed() ? Integers() : along) {
    Tensor line;
    for (auto [i, run] : llvm::enumerate(axes[axis].runs)) {
      if (run.extent.known())
        continue;
      Tensor inside = (node_->iota(run.bound) < run.extent).along(i, std::ssize(axes[axis].runs));
      line = line ? line & inside : inside;
    }
    if (!line)
      continue;
    line = line.broadcast(boundsOf(axes[axis])).along(axis, rank());
    all = all ? all & line : line;
  }
  return all;
}

void Padded::fill(Integers along, Tensor scalar) {
  if (Tensor live = isLive(along)) {
    Tensor filled = filledBeforeRepeating(*node_, data, live, scalar);
    data = filled ? filled : live.select(data, scalar);
    clearedAxis.reset();
  }
}

void Padded::clear(Integers along) {
  fill(llvm::filter_to_vector(along, [&](int64_t axis) { return axis != clearedAxis; }), data.like(0));
}

LiveAxis unite(Node &node, const LiveAxis &first, const LiveAxis &second) {
  if (first == second)
    return first;
  node.requireEqual(first.extent(), second.extent());
  if (!first.varies() || !second.varies())
    return first.varies() ? second : first;
  if (first.hasGaps() || second.hasGaps())
    return first.hasGaps() ? first : second;
  return {(first.extent().comesFromData() ? second : first).extent(), std::min(first.bound(), second.bound())};
}

Tensor neutralFor(StringRef kind, Tensor x) {
  if (kind != "max" && kind != "min")
    return x.like(kind == "prod");
  if (x.isFloat())
    return x.like(kind == "max" ? -INFINITY : INFINITY);
  int width = static_cast<int>(x.element().getIntOrFloatBitWidth());
  Tensor lowest = x.like(width == 1 || x.element().isUnsignedInteger() ? 0 : -std::ldexp(1, width - 1));
  return kind == "max" ? lowest : lowest.apply("not");
}

Tensor withFault(Tensor indexed, const Twine &message) {
  if (indexed)
    indexed.value().getDefiningOp()->setLoc(tt::withFaultMessage(indexed.value().getLoc(), message.str()));
  return indexed;
}

} // namespace tilewright::importer
