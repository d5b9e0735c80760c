#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Adds the dialects that `importLinalg` takes, and those that it makes on the way.
void registerLinalgInput(mlir::DialectRegistry &registry);

/// Replaces the TOSA, `linalg` and `tensor` ops in the module's functions with `tt` ops.
mlir::LogicalResult importLinalg(mlir::ModuleOp module);

} // namespace tilewright
