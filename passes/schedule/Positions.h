#pragma once

// Rewrites hand an op's location on to the ops that replace it. With the op's position written into its location, the
// scheduler can trace each of them back, whatever names the model has or lacks.

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <optional>

namespace tilewright::sched {

/// Marks the function's generics, views and exchanges, in order, and returns their count.
size_t markPositions(mlir::func::FuncOp function);
std::optional<size_t> positionIn(mlir::Location location);

mlir::Location withoutPosition(mlir::Location location);
void unmarkPositions(mlir::func::FuncOp function);

} // namespace tilewright::sched
