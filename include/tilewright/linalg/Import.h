#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Lets the context parse what `importLinalg` takes.
void registerLinalgInput(mlir::MLIRContext &context);

/// Replaces the TOSA, `linalg` and `tensor` ops in the module's functions with `tt` ops.
mlir::LogicalResult importLinalg(mlir::ModuleOp module);

} // namespace tilewright
