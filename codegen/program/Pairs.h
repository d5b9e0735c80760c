#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Marks a `tensix.matmul` that runs together with the next one (codegen/device/WideBanks.h).
inline constexpr llvm::StringLiteral kPairsAttribute = "tensix.pairs";

/// Comes before the threads are split, since the math thread cannot tell which tiles are the same.
void markPairs(mlir::func::FuncOp function);

} // namespace tilewright
