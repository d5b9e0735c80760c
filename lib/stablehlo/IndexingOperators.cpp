// Ops whose operands say which elements go where. No index fails a call: a read is clamped, and a write is dropped.

#include "lib/onnx/Loops.h"
#include "lib/stablehlo/Operators.h"
#include "tilewright/passes/Front.h"

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

/// An i32 that is out of range wherever `indices` is.
Tensor asIndices(Tensor indices) {
  unsigned width = indices.element().getIntOrFloatBitWidth();
  if (indices.element().isUnsignedInteger())
    return (width >= 32 ? indices.apply("min", {INT32_MAX}) : indices).asWords();
  return (width > 32 ? indices.clamp(-1, INT32_MAX) : indices).asWords();
}

/// The start of a window of that size, as an i32 that keeps it inside the extent.
Tensor clampedStart(Node &node, Tensor start, const Extent &size, const Extent &extent) {
  node.requireAtMost(size, extent);
  return size == extent ? node.scalar(0) : asIndices(start).clamp(0, extent - size);
}

/// Those of a slice or an update, which follow its `first` operands.
Tensors startsOf(Node &node, size_t first, const LiveShape &sizes) {
  Tensor x = node.input(0);
  Tensors starts = node.inputs(first);
  if (!node.require(std::ssize(starts) == x.rank() && starts.size() == sizes.size() &&
                        llvm::all_of(starts, [](Tensor start) { return start.rank() == 0 && !start.isFloat(); }),
                    "each axis needs a size, and one integer as its start"))
    return {};
  for (auto [axis, start, size] : llvm::enumerate(starts, sizes))
    start = clampedStart(node, start, size, x.liveExtent(axis));
  return starts;
}

Tensor slice(Node &node) {
  Tensor x = node.input(0);
  Shape sizes = listOf(node, "slice_sizes", x.rank(), 0);
  for (auto [axis, start] : llvm::enumerate(startsOf(node, 1, sizes))) {
    std::optional<double> known = numberOf(node, start);
    x = known              ? x.slice(axis, static_cast<int64_t>(*known), sizes[axis])
        : sizes[axis] == 1 ? x.gather(start, axis).unsqueeze(axis)
                           : x.gather(node.iota(sizes[axis]) + start, axis);
  }
  return x;
}

Tensor update(Node &node) {
  Tensor x = node.input(0), patch = node.input(1), isInside;
  LiveShape sizes = patch.liveShape();
  Tensors starts = startsOf(node, 2, sizes);
  Shape partial = llvm::filter_to_vector<6>(axesFrom(0, starts.size()),
                                            [&](int64_t axis) { return sizes[axis] != x.liveExtent(axis); });
  if (node.hasFailed() || sizes.product() == 0)
    return x;
  // In this form it can be done in place.
  if (partial.size() == 1 && sizes[partial[0]] == 1)
    return node.make("scatter", {x, starts[partial[0]].broadcast(sizes), patch},
                     {{"kind", StringRef("replace")}, {"axis", partial[0]}});
  for (int64_t axis : partial) {
    Extent extent = x.liveExtent(axis);
    Tensor offsets = node.iota(extent) - starts[axis], nearest = offsets.clamp(0, sizes[axis] - 1);
    if (std::optional<double> known = numberOf(node, starts[axis]))
      patch = patch.padAxis(axis, static_cast<int64_t>(*known), extent - sizes[axis] - static_cast<int64_t>(*known));
    else if (sizes[axis] != 1)
      patch = patch.gather(nearest, axis);
    Tensor line = (nearest == offsets).along(axis, x.rank());
    isInside = isInside ? isInside & line : line;
  }
  return isInside ? isInside.select(patch, x) : patch;
}

/// What a gather and a scatter call the same attributes.
struct Names {
  StringRef windowAxes, droppedAxes, batchAxes, batchAxesOfIndices, indexedAxes;
};
constexpr Names kOfGather{"offset_dims", "collapsed_slice_dims", "operand_batching_dims", "start_indices_batching_dims",
                          "start_index_map"};
constexpr Names kOfScatter{"update_window_dims", "inserted_window_dims", "input_batching_dims",
                           "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"};

/// Sees the operand as [batch..., rows, whole...]: the axes along which a window is only a part make up the rows.
/// The windows are then [batch..., places of the indices..., parts..., whole...].
class Windows {
public:
  Windows(Node &node, const Names &names, Tensor operand, Tensor indices, int64_t rankOfWindows)
      : node_(node), operand_(operand), windowAxes_(axesOf(node, names.windowAxes, rankOfWindows)),
        batch_(axesOf(node, names.batchAxes, operand.rank())),
        indexed_(axesOf(node, names.indexedAxes, operand.rank())),
        kept_(otherAxes(operand.rank(), joined(axesOf(node, names.droppedAxes, operand.rank()), batch_))) {
    node.ignore({"indices_are_sorted"});
    int64_t vector = node.checkedAxis(node.integer("index_vector_dim", 0), indices.rank() + 1);
    indices = vector == indices.rank() ? indices.unsqueeze(vector) : indices;
    Shape shared = axesOf(node, names.batchAxesOfIndices, indices.rank());
    Shape places = joined(shared, otherAxes(indices.rank(), joined(shared, Integers(vector))));
    indices_ = asIndices(inOrder(indices, joined(places, Integers(vector))));
    Shape placeAxes = otherAxes(rankOfWindows, windowAxes_);
    if (!node.require(shared.size() == batch_.size() && kept_.size() == windowAxes_.size() &&
                          places.size() == placeAxes.size() && !indices.isFloat() &&
                          indices_.extent(-1) == std::ssize(indexed_),
                      "the numbers of the dimensions do not suit the operands"))
      return;
    for (int64_t place : places)
      order_.push_back(placeAxes[place - (place > vector)]);
  }

  /// For each axis of the operand, the extent that these windows have.
  LiveShape sizesIn(Tensor windows) const {
    LiveShape sizes = Shape(operand_.rank(), 1);
    for (auto [axis, own] : llvm::zip(kept_, windowAxes_))
      sizes[axis] = windows.liveExtent(own);
    return sizes;
  }

  /// Must come before all that follow.
  void setSizes(const LiveShape &sizes) {
    sizes_ = sizes;
    for (int64_t axis : otherAxes(operand_.rank(), batch_))
      (sizes[axis] == operand_.liveExtent(axis) ? whole_ : parts_).push_back(axis);
    for (int64_t axis : joined(parts_, whole_))
      if (auto *found = llvm::find(kept_, axis); found != kept_.end())
        order_.push_back(windowAxes_[found - kept_.begin()]);
  }

  int64_t batchRank() const { return std::ssize(batch_); }
  Extent rowCount() const { return extentsAlong(operand_, parts_).product(); }
  Tensor inRows(Tensor x) const {
    return inOrder(x, joined(batch_, parts_, whole_)).reshapeAxes(batchRank(), batchRank() + parts_.size(), rowCount());
  }
  Tensor fromRows(Tensor x) const {
    Shape order = joined(batch_, parts_, whole_);
    return fromOrder(node_, x.reshape(extentsAlong(operand_, order)), order);
  }
  /// Windows in the op's own order of axes, and back.
  Tensor inOwnOrder(Tensor windows) const {
    LiveShape shape = placeShape();
    for (int64_t axis : joined(parts_, whole_))
      if (llvm::is_contained(kept_, axis))
        shape.push_back(sizes_[axis]);
    return fromOrder(node_, windows.reshape(shape), order_);
  }
  Tensor fromOwnOrder(Tensor windows) const { return inOrder(windows, order_); }

  /// The row of each of [batch..., places..., parts...]. If it `drops`, a window that does not fit has `rowCount`.
  Tensor rows(bool drops) const {
    LiveShape shape = placeShape();
    auto spaced = [&](Tensor x) {
      return x.rank() == 0 ? x : x.reshape(joined(placeShape(), Shape(parts_.size(), 1)));
    };
    Tensor rows;
    for (auto [i, axis] : llvm::enumerate(parts_)) {
      Tensor row = spaced(llvm::is_contained(indexed_, axis) ? clamped(axis) : node_.scalar(0));
      if (sizes_[axis] != 1)
        row = row + node_.iota(sizes_[axis]).along(i, parts_.size());
      rows = rows ? rows * operand_.liveExtent(axis) + row : row;
      shape.push_back(sizes_[axis]);
    }
    rows = rows ? rows : node_.scalar(0);
    for (int64_t axis : drops ? indexed_ : Shape())
      rows = spaced(clamped(axis) == startAlong(axis)).select(rows, rowCount());
    return rows.broadcast(shape);
  }

private:
  LiveShape placeShape() const { return extentsAlong(indices_, axesFrom(0, indices_.rank() - 1)); }
  Tensor startAlong(int64_t axis) const {
    return reshaped(node_, indices_.slice(-1, llvm::find(indexed_, axis) - indexed_.begin(), 1), placeShape());
  }
  Tensor clamped(int64_t axis) const {
    return clampedStart(node_, startAlong(axis), sizes_[axis], operand_.liveExtent(axis));
  }

  Node &node_;
  Tensor operand_, indices_;
  Shape windowAxes_, batch_, indexed_;
  /// The operand's axes that the windows have.
  Shape kept_;
  Shape parts_, whole_;
  /// The windows' own axes, in our order.
  Shape order_;
  LiveShape sizes_;
};

Tensor gather(Node &node, const LiveShape &sizes) {
  Tensor x = node.input(0);
  Windows windows(node, kOfGather, x, node.input(1), declaredType(node).getRank());
  if (!node.require(std::ssize(sizes) == x.rank(), "each axis of the operand needs a size"))
    return {};
  if (RankedTensorType type = declaredType(node); type.hasStaticShape() && type.getNumElements() == 0)
    return x.like(0).broadcast(type.getShape());
  windows.setSizes(sizes);
  Tensor source = windows.inRows(x), rows = windows.rows(/*drops=*/false);
  return windows.inOwnOrder(windows.batchRank() == 0 ? source.gather(rows, 0)
                                                     : node.make("gather_nd", {source, rows.unsqueeze(-1)},
                                                                 {{"batch", windows.batchRank()}}));
}

/// The tensors are [batch, rows, width], and `rows` is [batch, updates, 1].
Tensors scatterRows(Node &node, const Body &body, const Tensors &targets, Tensor rows, const Tensors &updates) {
  auto scatter = [&](StringRef kind, Tensor target, Tensor where, Tensor update) {
    return node.make("scatter", {target, where.broadcast(update.liveShape()), update},
                     {{"kind", kind}, {"axis", int64_t{1}}});
  };
  auto combineOnce = [&](const Tensors &before, Tensor where, const Tensors &with) {
    LiveShape shape = with[0].liveShape();
    Tensors after =
        body(llvm::map_to_vector(before, [&](Tensor x) { return x.gatherElements(where.broadcast(shape), 1); }), with);
    for (auto [result, target] : llvm::zip_equal(after, before))
      result = scatter("replace", target, where, result.broadcast(shape));
    return after;
  };
  bool areUnique = node.flag("unique_indices");
  std::string formula = body.formula();
  if (StringRef kind = formula == "1" ? "replace" : body.kind(targets[0].element()); !kind.empty())
    return scatter(kind, targets[0], rows, updates[0]);
  if (formula == "subtract(0,1)")
    return scatter("sum", targets[0], rows, updates[0].apply("neg"));
  if (areUnique)
    return combineOnce(targets, rows, updates);
  Loop loop{.count = rows.liveExtent(1), .carried = valuesOf(targets)};
  return tensorsOf(node, loop.run(node, [&](const Step &step, ArrayRef<Value> carried) -> Loop::Outcome {
    auto pick = [&](Tensor x) { return step.pick(x, 1).unsqueeze(1); };
    return {valuesOf(combineOnce(tensorsOf(node, carried), pick(rows), llvm::map_to_vector(updates, pick)))};
  }));
}

Tensors scatter(Node &node) {
  size_t count = opOf(node)->getNumResults();
  Body body(node, 0, 2 * count, count);
  if (!node.require(node.inputs().size() == 2 * count + 1, "each result needs an input and an update"))
    return {};
  Tensor first = node.input(0), firstUpdate = node.input(count + 1);
  Windows windows(node, kOfScatter, first, node.input(count), firstUpdate.rank());
  if (node.hasFailed() || first.liveShape().product() == 0 || firstUpdate.liveShape().product() == 0) {
    node.ignore({"unique_indices"});
    return ArrayRef<Tensor>(node.inputs()).take_front(count);
  }
  windows.setSizes(windows.sizesIn(firstUpdate));
  Tensor rows = windows.rows(/*drops=*/true);
  LiveShape shape = windows.inRows(first).liveShape();
  size_t rank = windows.batchRank();
  if (node.hasFailed())
    return {};
  Extent batch = shape.product(0, rank), width = shape.product(rank + 1), length = rows.liveShape().product(rank);
  // What is dropped lands in one more row.
  bool mayDrop = rangeOfElements(rows.value()).highest >= windows.rowCount().lowest();
  Tensors targets, updates;
  for (size_t i = 0; i < count; ++i) {
    Type element = tt::elementTypeOf(opOf(node)->getResult(i));
    targets.push_back(
        windows.inRows(node.input(i).cast(element)).reshape({batch, windows.rowCount(), width}).padAxis(1, 0, mayDrop));
    updates.push_back(windows.fromOwnOrder(node.input(count + 1 + i).cast(element)).reshape({batch, length, width}));
  }
  Tensors results = scatterRows(node, body, targets, rows.reshape({batch, length, 1}), updates);
  for (Tensor &result : results)
    result = windows.fromRows(result.slice(1, 0, windows.rowCount()));
  return results;
}

const Translation kIndexingOperators[] = {
    {"dynamic_gather", 3, RESULT(gather(node, node.extents(2)))},
    {"dynamic_slice", Operator::kAny, RESULT(slice(node))},
    {"dynamic_update_slice", Operator::kAny, RESULT(update(node))},
    {"gather", 2, RESULT(gather(node, listOf(node, "slice_sizes", node.input(0).rank(), 0)))},
    {"scatter", Operator::kAny, scatter},
};

} // namespace

ArrayRef<Translation> indexingOperators() { return kIndexingOperators; }

} // namespace tilewright::importer::hlo
