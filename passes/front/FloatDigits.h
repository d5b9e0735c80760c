#pragma once

// Products of f32 on the matrix unit (docs/numerics.md).

#include "passes/front/DigitPrices.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// What the inputs, outputs and weights of `function` leave of each chip's DRAM.
double spareBytesOf(mlir::func::FuncOp function);

/// Replaces a sum of products of f32 by products of digits, if that is estimated to be faster and they fit
/// `spareBytes`. The sum itself remains as the fallback.
void multiplyFloatsByDigits(GenericOp product, const Estimates &estimates, double spareBytes);

} // namespace tilewright::tt
