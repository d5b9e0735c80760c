#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// Keeps the end of L1 for code, if the kernels of a function that is laid out may not fit at its start.
void reserveCode(mlir::func::FuncOp function);

} // namespace tilewright::tt
