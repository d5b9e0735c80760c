#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright::vector {

/// The `x` of an op that computes `x erfc(-x / sqrt 2) / 2` or `x (1 + erf(x / sqrt 2)) / 2`, in any order; else null.
mlir::Value matchGelu(mlir::Operation *op);

} // namespace tilewright::vector
