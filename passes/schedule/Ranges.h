#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Whether this is a contraction of integers that suit a narrow `tensix.product`.
bool hasNarrowOperands(GenericOp contraction);

/// Whether it sums floats of which none is negative, or adds finite weights to one other tensor.
bool isSafeSum(GenericOp generic);

} // namespace tilewright::tt
