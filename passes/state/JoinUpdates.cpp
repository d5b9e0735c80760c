// Makes a tt.update of each pair of results that tt-split-updates has left.

#include "tilewright/passes/State.h"
#include "tilewright/tt/State.h"
#include "tilewright/tt/Update.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Whether no more than views and copies stand between `first` and `update`.
bool isReadyAt(Operation *update, Operation *first) {
  SetVector<Operation *> between;
  between.insert(update);
  for (size_t next = 0; next < between.size(); ++next) {
    Operation *op = between[next];
    auto generic = dyn_cast<GenericOp>(op);
    if (op == first || (generic && (generic.isReduction() || !isa<YieldOp>(generic.getBody().front().front()))))
      return false;
    for (Value operand : op->getOperands())
      if (Operation *maker = operand.getDefiningOp(); maker && !maker->isBeforeInBlock(first))
        between.insert(maker);
  }
  return true;
}

/// Updates side by side, as of keys and values, share their barriers.
void gatherUpdates(func::FuncOp function) {
  Operation *first = nullptr;
  for (UpdateOp update : llvm::to_vector(function.getOps<UpdateOp>())) {
    if (first && isReadyAt(update, first))
      hoist(update, first);
    first = update;
  }
}

/// The index is the last result.
LogicalResult join(func::FuncOp function, unsigned number, Attribute mark) {
  Operation *returned = function.front().getTerminator();
  BlockArgument state = argumentFedBy(function, number);
  auto parts = dyn_cast<ArrayAttr>(mark);
  auto sizes = parts && parts.size() == 2 ? dyn_cast<DenseI64ArrayAttr>(parts[1]) : nullptr;
  if (!state || !sizes || sizes.size() != 4 || !isa<LocationAttr>(parts[0]) || !tilesOf(state) || sizes[0] < 0 ||
      sizes[0] >= typeOf(state).getRank() || *llvm::min_element(sizes.asArrayRef().drop_front()) < 1 ||
      sizes[1] % sizes[3] != 0 || number + 1 == returned->getNumOperands())
    return function.emitError("needs the results of tt-split-updates, with legal layouts");
  Shape shape(shapeOf(state));
  size_t axis = shape.size() - 1 - sizes[0];
  shape[axis] = sizes[1];
  UpdateShapes shapes{shapeOf(state), shape, sizes.asArrayRef().take_back(2), axis};

  OpBuilder builder(returned);
  Value slice = retile(builder, returned->getOperand(number), shape, tilesOf(state).getFormat());
  Value index = retile(builder, returned->getOperands().back(), shapes.index, Format::I32);
  returned->eraseOperand(returned->getNumOperands() - 1);
  (void)function.eraseResult(function.getNumResults() - 1);
  auto update =
      UpdateOp::create(builder, cast<LocationAttr>(parts[0]), state.getType(),
                       journalTypeFor(typeOf(slice).clone(shapes.tilesOfPieces())), state, slice, index, axis);
  state.replaceAllUsesExcept(update.getResult(), update);
  returned->setOperand(number, update.getResult());
  // As late as can be, so that it shares a barrier with its reader's other operands.
  hoist(update,
        *llvm::min_element(update->getUsers(), [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); }));
  function.setType(builder.getFunctionType(function.getArgumentTypes(), returned->getOperandTypes()));
  return success();
}

} // namespace
} // namespace tilewright::tt

LogicalResult tilewright::joinUpdates(func::FuncOp function) {
  bool hasJoined = false;
  for (unsigned number : llvm::reverse(llvm::seq(function.getNumResults()))) {
    Attribute mark = function.removeResultAttr(number, tt::kUpdatesAttribute);
    if (mark && failed(tt::join(function, number, mark)))
      return failure();
    hasJoined |= static_cast<bool>(mark);
  }
  if (!hasJoined)
    return success();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
  tt::gatherUpdates(function);
  return success();
}
