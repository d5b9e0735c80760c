#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Whether this is a contraction of integers that suit a narrow `tensix.product`.
bool hasNarrowOperands(GenericOp contraction);

} // namespace tilewright::tt
