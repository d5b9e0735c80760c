#include "passes/mapping/LoneRows.h"

#include "passes/mapping/TileAccess.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr StringLiteral kLoneRowAttribute = "tt.lone_row";

bool needsRowRepeated(Value result) {
  auto isElsewhere = [](OpOperand &use) {
    auto returned = dyn_cast<func::ReturnOp>(use.getOwner());
    return returned ? returned.getParentOp().getResultAttr(use.getOperandNumber(), kFeedsAttribute) != nullptr
                    : !isa<GenericOp, ViewOp>(use.getOwner());
  };
  return llvm::any_of(result.getUses(), isElsewhere) || llvm::any_of(readersOf(result), [&](OpOperand *read) {
           ReadKind kind = tileAccessOf(*read).kind;
           if (kind != ReadKind::Whole)
             return kind == ReadKind::Transposed;
           return shapeOf(read->get())[roleOf(*read).axes.row] != 1 || !read->getOwner()->hasAttr(kLoneRowAttribute);
         });
}

} // namespace

void markLoneRows(func::FuncOp function) {
  auto generics = llvm::to_vector(function.getOps<GenericOp>());
  for (GenericOp generic : llvm::reverse(generics)) {
    generic->removeAttr(kLoneRowAttribute);
    if (generic.getParallelShape().drop_back().back() == 1 && generic.getTiling() != Tiling::FoldRows &&
        llvm::none_of(generic.getResults(), needsRowRepeated))
      generic->setAttr(kLoneRowAttribute, UnitAttr::get(function.getContext()));
  }
}

uint32_t rowsOf(GenericOp generic) {
  int64_t rows = generic.getParallelShape().drop_back().back();
  return rows == 1 && !generic->hasAttr(kLoneRowAttribute) ? kTileSide : std::min(rows, kTileSide);
}

} // namespace tilewright::tt
