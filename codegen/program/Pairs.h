#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Sets `pairs` on each `tensix.matmul` that can run together with the next one (codegen/device/WideBanks.h).
/// Comes before the threads are split, since the math thread cannot tell which tiles are the same.
void markPairs(mlir::func::FuncOp function);

} // namespace tilewright
