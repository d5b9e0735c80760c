// Operators that select some elements, so that their results' extents come from data.

#include "lib/onnx/Loops.h"
#include "lib/onnx/Padded.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Constants.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Long vectors are taken in rows of a tile's width, and those rows' totals likewise.
constexpr int64_t kRow = 32;

Tensor inRows(Tensor vector, double fill) {
  int64_t rows = llvm::divideCeilSigned(vector.size(), kRow);
  return vector.padAxis(0, 0, rows * kRow - vector.size(), fill).reshape({rows, kRow});
}

/// The sum of each element and all before it.
Tensor runningSums(Node &node, Tensor vector) {
  Tensor rows = inRows(vector, 0);
  Tensor sums = (node.iota(kRow) <= node.iota(kRow).unsqueeze(1)).select(rows.unsqueeze(1), 0).reduce("sum", 2, false);
  if (rows.extent(0) > 1) {
    Tensor totals = rows.reduce("sum", 1, false);
    sums = sums + (runningSums(node, totals) - totals).unsqueeze(1);
  }
  return sums.reshape(sums.size()).slice(0, 0, vector.size());
}

/// For each of `limits`, how many elements of a sorted vector are no greater.
Tensor countUpTo(Tensor sorted, Tensor limits) {
  auto count = [&](Tensor rows) { return (rows <= limits.unsqueeze(1)).asWords().reduce("sum", 1, false); };
  if (sorted.size() <= kRow)
    return count(sorted);
  Tensor rows = inRows(sorted, INT32_MAX);
  Tensor row = countUpTo(rows.reduce("max", 1, false), limits).apply("min", {rows.extent(0) - 1});
  return row * kRow + count(rows.gather(row, 0));
}

/// How many of some booleans are true.
Extent countOf(Node &node, Tensor flags) {
  LiveShape count = node.live().elementsOf(node, flags.asWords().reduce("sum", axesFrom(0, flags.rank()), false));
  return count.empty() ? 0 : count[0];
}

/// The row-major positions of the true ones among booleans of a fixed shape, as i32. With `isBoundable`, the node's
/// --bound is that of their number.
Tensor positionsOf(Node &node, Tensor flags, bool isBoundable = true) {
  if (flags.size() == 0)
    return node.iota(0);
  if (Tensor known = node.fold(flags)) {
    tt::ConstantData data = *tt::ConstantData::of(underlyingConstant(known.value()));
    SmallVector<double> positions;
    for (auto [position, byte] : llvm::enumerate(data.bytes()))
      if (byte)
        positions.push_back(position);
    return node.constant(positions.size(), node.builder().getI32Type(), positions);
  }
  Extent count = isBoundable ? node.live().bounded(node, countOf(node, flags)) : countOf(node, flags);
  Tensor sums = runningSums(node, flags.asWords().reshape(flags.size()));
  return countUpTo(sums, node.iota(count.highest())).apply("min", {flags.size() - 1}).limited(0, count);
}

Tensor asFlags(Node &node, Tensor x) { return x.cast(node.builder().getI1Type()).filled(0); }

/// The coordinates in `shape` of some positions, along a new axis.
Tensor coordinatesOf(Node &node, Tensor positions, Integers shape, int64_t axis) {
  SmallVector<Tensor> coordinates;
  for (auto [i, extent] : llvm::enumerate(shape)) {
    int64_t stride = product(shape.drop_front(i + 1));
    Tensor outer = stride > 1 ? positions / stride : positions;
    coordinates.push_back(i > 0 ? outer.apply("rem", {std::max<int64_t>(extent, 1)}) : outer);
  }
  Tensor all = shape.empty() ? positions.unsqueeze(axis).slice(axis, 0, 0) : node.stack(coordinates, axis);
  return all.cast(node.builder().getI64Type());
}

Tensor nonZero(Node &node) {
  Tensor flags = asFlags(node, node.input(0));
  Tensor coordinates = coordinatesOf(node, positionsOf(node, flags), flags.shape(), 0);
  Tensor known = node.fold(coordinates);
  return known ? known : coordinates;
}

Tensor compress(Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : node.input(0).reshape(node.input(0).liveShape().product());
  node.require(node.input(1).rank() == 1, "the condition must be a vector");
  return x.gather(positionsOf(node, asFlags(node, node.input(1))), node.integer("axis", 0));
}

/// Compares every item with every other, so it needs no sort.
Tensor unique(Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : node.input(0).reshape(node.input(0).liveShape().product());
  int64_t axis = x.checkedAxis(node.integer("axis", 0));
  bool sorts = node.flag("sorted", true);
  Extent length = x.liveExtent(axis);
  Tensor items = x.moveLast(axis).filled(0);
  int64_t count = items.extent(-1), width = product(Integers(items.shape()).drop_back(items.rank() > 0));
  items = (items.element().isInteger(1) ? items.asWords() : items).reshape({width, count});

  // Item i is `own` along the rows, and item j `other` along the columns. NaNs are equal, and come last.
  Tensor own = items.unsqueeze(2), other = items.unsqueeze(1), isBefore = other<own, isAfter = other> own;
  if (items.isFloat()) {
    isBefore = isBefore | (own.apply("isnan") & other.apply("isnan").apply("not"));
    isAfter = isAfter | (other.apply("isnan") & own.apply("isnan").apply("not"));
  }
  // The first element in which two items differ decides: twice its place, and 1 more if item j comes first.
  Tensor order = (isBefore | isAfter).select(node.iota(width).along(0, 3) * 2 + isBefore.asWords(), 2 * width);
  order = order.reduce("min", 0, false).apply("min", {2 * width});
  Tensor places = node.iota(count), isLive = places < length, isEqual = (order == 2 * width) & isLive;
  Tensor first = isEqual.select(places, count).reduce("min", 1, false), isFirst = first == places;
  Tensor precedes = sorts ? (order & 1) == 1 : places < first.unsqueeze(1);
  Tensor ranks = (precedes & isFirst).asWords().reduce("sum", 1, false);

  Extent distinct = node.live().bounded(node, countOf(node, isFirst));
  Tensor hasRank = (ranks == node.iota(distinct.highest()).unsqueeze(1)) & isLive;
  Tensor indices = hasRank.select(places, count - 1).reduce("min", 1, false).limited(0, distinct);
  Type index = node.builder().getI64Type();
  node.setOutput(1, indices.cast(index));
  node.setOutput(2, ranks.limited(0, length).cast(index));
  node.setOutput(3, hasRank.asWords().reduce("sum", 1, false).limited(0, distinct).cast(index));
  return x.gather(indices, axis);
}

/// Boxes by the ends of their two sides, each [batch, 1 or classes, boxes].
struct Boxes {
  static Boxes of(Tensor corners, bool areCentred) {
    Boxes boxes;
    for (int64_t side : {0, 1}) {
      Tensor a = corners.at(2, side).unsqueeze(1), b = corners.at(2, side + 2).unsqueeze(1);
      boxes.low[side] = areCentred ? a - b * 0.5 : a.apply("min", {b});
      boxes.high[side] = areCentred ? a + b * 0.5 : a.apply("max", {b});
    }
    return boxes;
  }

  /// For each class, the one that `isChosen`.
  Boxes pick(Tensor isChosen) const {
    auto one = [&](Tensor ends) { return isChosen.select(ends, -INFINITY).reduce("max", 2); };
    return {{one(low[0]), one(low[1])}, {one(high[0]), one(high[1])}};
  }

  Tensor area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  Tensor overlaps(const Boxes &other, Tensor threshold) const {
    auto side = [&](size_t i) {
      return (high[i].apply("min", {other.high[i]}) - low[i].apply("max", {other.low[i]})).apply("relu");
    };
    Tensor both = side(0) * side(1), either = area() + other.area() - both;
    return (both > 0) & (either > 0) & (both.apply("div_rounded", {either}) > threshold);
  }

  std::array<Tensor, 2> low, high;
};

/// Each step of a loop takes the best box that is left of each class, and drops those that it overlaps.
Tensor suppressBoxes(Node &node) {
  Tensor corners = node.input(0).widened(), scores = node.input(1).widened();
  bool areCentred = node.flag("center_point_box");
  if (!node.require(corners.rank() == 3 && scores.rank() == 3 && corners.extent(2) == 4,
                    "boxes must be [batch, boxes, 4], and scores [batch, classes, boxes]"))
    return {};
  node.requireEqual(corners.liveExtent(0), scores.liveExtent(0));
  node.requireEqual(corners.liveExtent(1), scores.liveExtent(2));
  Tensor isLeft = node.hasInput(4) ? scores > node.input(4).reshape({}) : node.scalar(1).broadcast(scores.liveShape());
  isLeft = asFlags(node, isLeft);
  auto fitted = [&](Tensor x, int64_t axis, int64_t like) {
    return x.padAxis(axis, 0, isLeft.extent(like) - x.extent(axis));
  };
  scores = scores.filled(0).apply("max", {-FLT_MAX});
  Boxes boxes = Boxes::of(fitted(fitted(corners.filled(0), 0, 0), 1, 2), areCentred);
  Tensor threshold = node.hasInput(3) ? node.input(3).reshape({}) : scores.like(0);

  LiveShape most = node.hasInput(2) ? node.extents(2) : LiveShape(0);
  if (!node.require(most.size() == 1, "max_output_boxes_per_class must be one integer"))
    return {};
  Loop loop{.count = most[0].clamp(0, isLeft.extent(2)), .carried = {isLeft.value()}, .areReversed = {false}};
  if (loop.count == 0 || isLeft.size() == 0 || node.hasFailed())
    return node.vector({}).reshape({0, 3});
  Values lasts = loop.run(node, [&](const Step &, ArrayRef<Value> carried) -> Loop::Outcome {
    Tensor before(node, carried[0]);
    Tensor best = node.make("argmax", before.select(scores, -INFINITY), {{"axis", int64_t{2}}}).asWords();
    Tensor isBest = node.iota(before.extent(2)) == best.unsqueeze(2);
    Tensor after = before & (isBest | boxes.overlaps(boxes.pick(isBest), threshold)).apply("not");
    return {{after.value()}, {before.reduce("max", 2, false).select(best, -1)}, after.reduce("max", {0, 1, 2}, false)};
  });
  if (node.hasFailed())
    return {};
  Tensor all = Tensor(node, lasts.back()).filled(-1).moveLast(0), isKept = all >= 0;
  int64_t rounds = all.extent(2);
  Tensor positions = positionsOf(node, isKept, /*isBoundable=*/false);
  Tensor chosen = all.reshape(all.size()).gather(positions, 0).cast(node.builder().getI64Type());
  Shape lines{isKept.extent(0), isKept.extent(1)};
  return node.concat({coordinatesOf(node, positions / rounds, lines, 1), chosen.unsqueeze(1)}, 1);
}

const Operator kSelectionOperators[] = {
    {"Compress", 2, 2, compress},
    {"NonMaxSuppression", 2, 5, suppressBoxes},
    {"NonZero", 1, 1, nonZero},
    {"Unique", 1, 1, unique},
};

} // namespace

ArrayRef<Operator> selectionOperators() { return kSelectionOperators; }

} // namespace tilewright::importer
