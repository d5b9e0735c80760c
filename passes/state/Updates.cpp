// A scatter into state bypasses the passes that fuse and lay out, as two results of the function.

#include "tilewright/passes/State.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"
#include "tilewright/tt/TileAccess.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
#define GEN_PASS_DEF_SPLITUPDATES
#include "tilewright/passes/State.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The tensor of one element that `indices` repeats, or null.
Value loneIndexOf(Value indices) {
  while (isa_and_present<BroadcastOp, ReshapeOp>(indices.getDefiningOp()))
    indices = indices.getDefiningOp()->getOperand(0);
  Type type = elementTypeOf(indices);
  return typeOf(indices).getNumElements() == 1 && (type.isSignlessInteger(32) || type.isSignlessInteger(64)) ? indices
                                                                                                             : nullptr;
}

/// An i32 that is out of range whenever `index` is.
Value saturate(OpBuilder &builder, Value index) {
  if (elementTypeOf(index).isInteger(32))
    return index;
  Location location = index.getLoc();
  auto limit = [&](int64_t value) {
    return arith::ConstantOp::create(builder, location, DenseElementsAttr::get(typeOf(index), value));
  };
  Value raised = arith::MaxSIOp::create(builder, location, index, limit(INT32_MIN));
  Value clamped = arith::MinSIOp::create(builder, location, raised, limit(INT32_MAX));
  return arith::TruncIOp::create(builder, location, typeOf(index).clone(builder.getI32Type()), clamped);
}

void matchSignature(func::FuncOp function) {
  function.setType(FunctionType::get(function.getContext(), function.getArgumentTypes(),
                                     function.front().getTerminator()->getOperandTypes()));
}

struct SplitUpdatesPass : impl::SplitUpdatesBase<SplitUpdatesPass> {
  void split(func::FuncOp function, OpOperand &result) {
    unsigned number = result.getOperandNumber();
    BlockArgument state = argumentFedBy(function, number);
    auto scatter = result.get().getDefiningOp<ScatterOp>();
    if (!state || !scatter || scatter.getInput() != state || !state.hasOneUse() || scatter.getKind() != "replace" ||
        elementTypeOf(state).getIntOrFloatBitWidth() > 32 || elementTypeOf(state).isUnsignedInteger() ||
        typeOf(state).getNumElements() == 0)
      return;
    Shape slice(shapeOf(state));
    int64_t axis = scatter.getAxis() < 0 ? scatter.getAxis() + typeOf(state).getRank() : scatter.getAxis();
    Value index = loneIndexOf(scatter.getIndices());
    if (std::exchange(slice[axis], 1) == 1 || shapeOf(scatter.getUpdates()) != ArrayRef(slice) || !index)
      return;

    OpBuilder builder(scatter);
    int64_t inner = llvm::count_if(ArrayRef(slice).drop_front(axis), [](int64_t extent) { return extent != 1; });
    function.setArgAttr(state.getArgNumber(), kStateAttribute, builder.getUnitAttr());
    function.setArgAttr(state.getArgNumber(), kTypeAttribute, TypeAttr::get(state.getType()));
    function.setResultAttr(number, kTypeAttribute, TypeAttr::get(state.getType()));
    function.setResultAttr(number, kUpdatesAttribute,
                           builder.getArrayAttr({builder.getI64IntegerAttr(inner), scatter.getLoc()}));
    result.set(scatter.getUpdates());
    index = saturate(builder, index);
    scatter.replaceAllUsesWith(state);
    scatter.erase();
    Operation *returned = result.getOwner();
    (void)function.insertResult(function.getNumResults(), index.getType(), nullptr);
    returned->insertOperands(returned->getNumOperands(), index);
    matchSignature(function);
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return;
    // Each chip of a mesh holds the whole of a variable.
    for (unsigned number : llvm::seq(function.getNumResults()))
      if (meshOf(function).chips() == 1 || function.getResultAttr(number, kVariableAttribute))
        split(function, function.front().getTerminator()->getOpOperand(number));
  }
};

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
  auto inner = parts && parts.size() == 2 ? dyn_cast<IntegerAttr>(parts[0]) : nullptr;
  if (!state || !inner || !isa<LocationAttr>(parts[1]) || !tilesOf(state) || inner.getInt() < 0 ||
      inner.getInt() >= typeOf(state).getRank() || number + 1 == returned->getNumOperands())
    return function.emitError("needs the results of tt-split-updates, with legal layouts");
  Shape shape(shapeOf(state));
  int64_t axis = typeOf(state).getRank() - 1 - inner.getInt();
  shape[axis] = 1;

  OpBuilder builder(returned);
  Value slice = retile(builder, returned->getOperand(number), shape, tilesOf(state).getFormat());
  Value index = retile(builder, returned->getOperands().back(), {1, 1}, Format::I32);
  returned->eraseOperand(returned->getNumOperands() - 1);
  (void)function.eraseResult(function.getNumResults() - 1);
  auto update = UpdateOp::create(builder, cast<LocationAttr>(parts[1]), state.getType(), journalTypeFor(typeOf(slice)),
                                 state, slice, index, axis);
  state.replaceAllUsesExcept(update.getResult(), update);
  returned->setOperand(number, update.getResult());
  // As late as can be, so that it shares a barrier with its reader's other operands.
  hoist(update,
        *llvm::min_element(update->getUsers(), [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); }));
  matchSignature(function);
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
