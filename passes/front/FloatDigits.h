#pragma once

// Products of f32 on the matrix unit (docs/numerics.md).

#include "passes/front/DigitPrices.h"

namespace tilewright::tt {

/// Replaces a sum of products of f32 by products of digits, if that is estimated to be faster. The sum itself remains
/// as the fallback.
void multiplyFloatsByDigits(GenericOp product, const Estimates &estimates);

} // namespace tilewright::tt
