#pragma once

#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// Marks a float result of a function that reaches the caller in f32, whatever the precision.
inline constexpr llvm::StringLiteral kPreciseAttribute = "tt.precise";

/// Whether nothing happens to `tensor` but that it is moved into such results.
inline bool isPreciseResult(mlir::Value tensor) {
  llvm::SmallVector<mlir::Value> pending{tensor};
  while (!pending.empty()) {
    mlir::Value next = pending.pop_back_val();
    for (mlir::OpOperand &use : next.getUses()) {
      mlir::Operation *user = use.getOwner();
      auto generic = mlir::dyn_cast<GenericOp>(user);
      bool copies = generic && !generic.isReduction() && mlir::isa<YieldOp>(generic.getBody().front().front());
      if (copies || mlir::isa<ViewOp, ExchangeOp>(user))
        llvm::append_range(pending, user->getResults());
      else if (!mlir::isa<mlir::func::ReturnOp>(user) ||
               !user->getParentOfType<mlir::func::FuncOp>().getResultAttr(use.getOperandNumber(), kPreciseAttribute))
        return false;
    }
  }
  return !tensor.use_empty() && elementTypeOf(tensor).isF32();
}

} // namespace tilewright::tt
