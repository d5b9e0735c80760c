#pragma once

// Products of f32 on the matrix unit (docs/numerics.md).

#include "passes/front/DigitPrices.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// Replaces those of these sums of products of f32 by products of digits that are estimated to gain the most by it, as
/// far as DRAM and the room for code allow. Each sum itself remains as a fallback.
void multiplyFloatsByDigits(mlir::func::FuncOp function, llvm::ArrayRef<GenericOp> products, const Estimates &estimates,
                            bool evenIfSlower);

} // namespace tilewright::tt
