#include "passes/schedule/LoneRows.h"

#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::sched {

LoneRows::LoneRows(func::FuncOp function) {
  for (auto generics = llvm::to_vector(function.getOps<GenericOp>()); GenericOp generic : llvm::reverse(generics))
    if (generic.getParallelShape().drop_back().back() == 1 && generic.getTiling() != Tiling::ReduceRows &&
        llvm::none_of(generic.getResults(), [&](Value result) { return needsRowRepeated(result); }))
      unrepeated_.insert(generic);
}

bool LoneRows::needsRowRepeated(Value result) const {
  auto isElsewhere = [](OpOperand &use) {
    auto returned = dyn_cast<func::ReturnOp>(use.getOwner());
    return returned ? returned.getParentOp().getResultAttr(use.getOperandNumber(), kFeedsAttribute) != nullptr
                    : !isa<GenericOp, ViewOp>(use.getOwner());
  };
  return llvm::any_of(result.getUses(), isElsewhere) || llvm::any_of(readersOf(result), [&](OpOperand *read) {
           ReadKind kind = tileAccessOf(*read).kind;
           if (kind != ReadKind::Whole)
             return kind == ReadKind::Transposed;
           return shapeOf(read->get())[roleOf(*read).axes.row] != 1 || !unrepeated_.contains(read->getOwner());
         });
}

uint32_t LoneRows::rowsOf(GenericOp generic) const {
  int64_t rows = generic.getParallelShape().drop_back().back();
  return rows == 1 && !unrepeated_.contains(generic) ? kTileSide : std::min(rows, kTileSide);
}

} // namespace tilewright::sched
