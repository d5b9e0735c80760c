#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Reports what keeps a function from being laid out.
mlir::LogicalResult checkPrimitives(mlir::func::FuncOp function);

/// Does what `tt-legalize-layout` does to a function that has passed that check.
mlir::LogicalResult legalizeLayout(mlir::func::FuncOp function, Choices &choices);

/// Reports the first generic whose layout is not legal.
mlir::LogicalResult checkLaidOut(mlir::func::FuncOp function);

} // namespace tilewright::tt
