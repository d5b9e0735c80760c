#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::importer {

/// Has every `scf.if` and `scf.while` give and carry tensors of rank 0 in place of scalars, and take its condition from
/// one.
mlir::LogicalResult liftControlFlow(mlir::func::FuncOp function);

} // namespace tilewright::importer
