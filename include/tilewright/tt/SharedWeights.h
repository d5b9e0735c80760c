#pragma once

#include "tilewright/tt/Constants.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::tt {

/// On a module: its weights keep their plainest layout, so that all programs of the binary share one copy.
inline constexpr llvm::StringLiteral kWeightsOnceAttribute = "tt.weights_once";

/// Whether `tensor` is such weights, or a view of them.
inline bool isStoredOnce(mlir::Value tensor) {
  mlir::Value source = Access::of(tensor).source;
  return isConstant(source) &&
         source.getDefiningOp()->getParentOfType<mlir::ModuleOp>()->hasAttr(kWeightsOnceAttribute);
}

} // namespace tilewright::tt
