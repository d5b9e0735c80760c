#pragma once

// For finding formulas among composites.

#include "passes/front/Emitter.h"

namespace tilewright::tt {

/// The operands of `tensor`, if it is this function of tt.elementwise; else none.
inline mlir::ValueRange operandsOf(mlir::Value tensor, llvm::StringRef function) {
  auto op = tensor ? tensor.getDefiningOp<ElementwiseOp>() : nullptr;
  return op && op.getFunction() == function ? mlir::ValueRange(op.getInputs()) : mlir::ValueRange();
}

inline mlir::Value operandOf(mlir::Value tensor, llvm::StringRef function) {
  mlir::ValueRange operands = operandsOf(tensor, function);
  return operands.empty() ? nullptr : operands.front();
}

inline std::optional<double> numberOf(mlir::Value tensor) {
  auto number = mlir::dyn_cast_if_present<mlir::FloatAttr>(splatOf(tensor));
  return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
}

} // namespace tilewright::tt
