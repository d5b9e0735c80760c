// Moving the elements of padded tensors. Where the places are fixed this is a view, and else a gather.

#include "lib/onnx/Padded.h"

#include <numeric>

using namespace mlir;

namespace tilewright::importer {
namespace {

Shape boundsOf(const LiveAxes &axes) { return llvm::map_to_vector(axes, std::mem_fn(&LiveAxis::bound)); }

LiveAxis merged(const LiveAxes &axes) {
  LiveAxis all;
  for (const LiveAxis &axis : axes)
    all.merge(axis);
  return all;
}

LiveAxis boundedAxis(Node &node, const Extent &extent) {
  Extent bounded = node.live().bounded(node, extent);
  return {bounded, bounded.highest()};
}

/// The axes of a reshape that moves nothing, if there is one. Each takes its runs from the end of `flat`.
std::optional<LiveAxes> split(LiveAxis flat, const LiveShape &to) {
  LiveAxes axes(to.size());
  for (auto [axis, wanted] : llvm::reverse(llvm::zip_equal(axes, to))) {
    for (Extent rest = wanted; rest != 1;) {
      if (flat.runs.empty())
        return std::nullopt;
      LiveRun run = flat.runs.pop_back_val();
      if (std::optional<int64_t> count = rest.known()) {
        std::optional<Extent> outer = run.extent.over(*count);
        if (!outer || run.bound % *count)
          return std::nullopt;
        if (*outer != 1)
          flat.runs.push_back({*outer, run.bound / *count});
        run = {*count, *count};
      }
      std::optional<Extent> quotient = rest.over(run.extent);
      if (!quotient)
        return std::nullopt;
      rest = *quotient;
      LiveAxis grown(run.extent, run.bound);
      grown.merge(axis);
      axis = grown;
    }
  }
  return flat.runs.empty() || flat == LiveAxis() ? std::optional(axes) : std::nullopt;
}

/// The product of the fixed axes after the last that varies.
int64_t fixedTail(const LiveAxes &axes) {
  int64_t tail = 1;
  for (const LiveAxis &axis : axes)
    tail = axis.varies() ? 1 : tail * axis.bound();
  return tail;
}

/// The elements in rows of `width`, which must divide the fixed tail.
LiveAxis rowsOf(const LiveAxes &axes, int64_t width) {
  LiveAxis rows = merged(axes);
  rows.runs.back() = {*rows.runs.back().extent.over(width), rows.runs.back().bound / width};
  return rows;
}

/// The elements at these places along an axis, or any where a place lies outside.
Tensor gatherClamped(const Padded &x, int64_t axis, Tensor places) {
  int64_t bound = x.axes[axis].bound();
  if (bound > 1)
    return x.data.gather(places.clamp(0, bound - 1), axis);
  Shape shape = x.data.shape();
  shape[axis] = places.size();
  return (bound == 1 ? x.data : x.data.like(0)).broadcast(shape);
}

void append(Node &node, Padded &head, Padded tail, int64_t axis) {
  head.closeGaps(axis);
  tail.closeGaps(axis);
  LiveAxis first = head.axes[axis], second = tail.axes[axis];
  head.axes[axis] = {first.extent() + second.extent(), first.bound() + second.bound()};
  if (!first.varies()) {
    head.data = node.concat({head.data, tail.data}, axis);
    return;
  }
  Tensor longer = head.data.padAxis(axis, 0, second.bound());
  // In this form a cache can grow in place.
  if (isa_and_present<BlockArgument>(head.data.value()) && !second.varies() && second.bound() > 0) {
    Tensor place = node.scalar(first.extent());
    if (second.bound() > 1)
      place = (place + node.iota(second.bound())).along(axis, head.rank());
    place = place.broadcast(tail.data.shape());
    head.data = node.make("scatter", {longer, place, tail.data}, {{"kind", StringRef("replace")}, {"axis", axis}});
    return;
  }
  Tensor places = node.iota(head.axes[axis].bound()) - first.extent();
  head.data = (places < 0).along(axis, head.rank()).select(longer, gatherClamped(tail, axis, places));
}

} // namespace

Tensor reshapePadded(Node &node, Tensor x, LiveShape to) {
  Padded from(node, x);
  Extent size = x.liveShape().product();
  node.requireEqual(size, to.product());
  if (node.hasFailed())
    return {node, nullptr};
  if (from.data.size() == 0 || to.product() == 0)
    return x.like(0).broadcast(to);
  // The one extent that varies can be put in the result's terms.
  if (Shape varying = from.varyingAxes(); varying.size() == 1 && size != to.product()) {
    int64_t axis = varying[0], bound = from.axes[axis].bound();
    std::optional<Extent> extent = to.product().over(from.data.size() / bound);
    if (extent && extent->lowest() >= 0 && extent->highest() <= bound)
      from.align(axis, {*extent, extent->highest()});
  }
  if (std::optional<LiveAxes> axes = split(merged(from.axes), to))
    return Padded(node, from.data.reshape(boundsOf(*axes)), *axes).marked();

  LiveAxes axes;
  for (const Extent &extent : to)
    axes.push_back(boundedAxis(node, extent.known() ? extent : extent.atMost(from.data.size())));
  if (!node.checkShape(boundsOf(axes)) || product(boundsOf(axes)) == 0)
    return x.like(0).broadcast(boundsOf(axes));
  int64_t width = std::gcd(fixedTail(from.axes), fixedTail(axes));
  Padded rows(node, from.data.reshape({from.data.size() / width, width}), {rowsOf(from.axes, width), width});
  rows.align(0, rowsOf(axes, width));
  return Padded(node, rows.data.reshape(boundsOf(axes)), axes).marked();
}

Tensor broadcastPadded(Node &node, Tensor x, const LiveShape &to) {
  Padded from(node, x);
  int64_t added = std::ssize(to) - from.rank();
  if (!node.require(added >= 0, "shape " + x.liveShape().text() + " does not broadcast to " + to.text()))
    return {node, nullptr};
  LiveAxes axes;
  for (int64_t axis = -added; const Extent &extent : to) {
    if (axis < 0 || from.axes[axis] == LiveAxis()) {
      axes.push_back(boundedAxis(node, extent));
    } else {
      node.requireEqual(from.axes[axis].extent(), extent);
      if (extent.known())
        from.align(axis, extent.constant());
      axes.push_back(from.axes[axis]);
    }
    ++axis;
  }
  return Padded(node, from.data.broadcast(boundsOf(axes)), axes).marked();
}

Tensor slicePadded(Node &node, Tensor x, int64_t axis, const Extent &start, const Extent &size, int64_t step) {
  Padded result(node, x);
  if (node.hasFailed())
    return {node, nullptr};
  if (start == 0 && step == 1 && size == x.liveExtent(axis))
    return x;
  if (start.known() && size.known() && size != 0)
    node.requireAtMost(start + std::max<int64_t>((size.constant() - 1) * step, 0) + 1, x.liveExtent(axis));
  Extent count = node.live().bounded(node, size);
  int64_t bound = count.highest();
  if (!result.axes[axis].varies() && start.known() && count.known()) {
    result.data = result.data.slice(axis, start, count, step);
  } else {
    result.closeGaps(axis);
    int64_t whole = result.axes[axis].bound();
    if (start.known() && step > 0) {
      bound = std::clamp<int64_t>(llvm::divideCeilSigned(whole - start.constant(), step), 0, bound);
      result.data = result.data.slice(axis, start, bound, step);
    } else {
      bound = std::min<int64_t>(bound, llvm::divideCeil(whole, std::abs(step)));
      result.data = gatherClamped(result, axis, node.iota(bound).scaled(step) + start.clamp(0, whole));
    }
  }
  return result.with(axis, {bound == 0 ? 0 : count, bound});
}

Tensor padPadded(Node &node, Tensor x, int64_t axis, const Extent &low, const Extent &high, Tensor fill) {
  Padded result(node, x);
  result.closeGaps(axis);
  Extent extent = x.liveExtent(axis);
  LiveAxis to = boundedAxis(node, extent + low + high);
  if (node.hasFailed())
    return {node, nullptr};
  int64_t bound = result.axes[axis].bound();
  Extent shift = low.clamp(-bound, to.bound());
  Tensor places = node.iota(to.bound()) - shift;
  result.data = shift.known() ? result.data.padAxis(axis, shift, to.bound() - bound - shift)
                              : gatherClamped(result, axis, places);
  Tensor isInside = low.highest() > 0 ? places >= 0 : Tensor();
  if (high.highest() > 0)
    isInside = isInside ? isInside & (places < extent) : places < extent;
  if (isInside)
    result.data = isInside.along(axis, result.rank()).select(result.data, fill);
  return result.with(axis, to);
}

Tensor concatPadded(Node &node, ArrayRef<Tensor> pieces, int64_t axis) {
  axis = pieces[0].checkedAxis(axis);
  std::vector<Padded> all;
  for (Tensor piece : pieces) {
    node.require(piece.rank() == pieces[0].rank(), "shapes " + pieces[0].liveShape().text() + " and " +
                                                       piece.liveShape().text() + " differ outside axis " +
                                                       Twine(axis));
    if (piece.liveExtent(axis) != 0 || (all.empty() && piece.value() == pieces.back().value()))
      all.emplace_back(node, piece);
  }
  if (node.hasFailed())
    return {node, nullptr};
  for (int64_t other : axesFrom(0, all[0].rank())) {
    LiveAxis joint = all[0].axes[other];
    for (const Padded &piece : all)
      joint = other == axis ? joint : unite(node, joint, piece.axes[other]);
    for (Padded &piece : all)
      piece.align(other, other == axis ? piece.axes[axis] : joint);
  }
  // Pieces of fixed extent that follow each other are joined first.
  std::vector<Padded> groups;
  for (auto first = all.begin(), end = first; first != all.end(); first = end) {
    end = std::find_if(first, all.end(), [&](const Padded &piece) { return piece.axes[axis].varies(); });
    end = std::max(end, first + 1);
    Padded &group = groups.emplace_back(node, first->data, first->axes);
    if (end - first > 1) {
      group.data = node.concat(llvm::map_to_vector(llvm::make_range(first, end), std::mem_fn(&Padded::data)), axis);
      group.axes[axis] = group.data.extent(axis);
    }
  }
  for (const Padded &group : llvm::drop_begin(groups))
    append(node, groups[0], group, axis);
  return Padded(node, groups[0].data, groups[0].axes).marked();
}

} // namespace tilewright::importer
