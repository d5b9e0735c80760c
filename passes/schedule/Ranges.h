#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Whether this is a contraction of integers that suit a narrow `tensix.product`.
bool hasNarrowOperands(GenericOp contraction);

/// Whether a reduction has one input, of floats of which none is negative.
bool hasNonnegativeTerms(GenericOp reduction);

} // namespace tilewright::tt
