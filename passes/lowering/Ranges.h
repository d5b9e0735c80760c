#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Whether the factors of this contraction are integers that suit a narrow `tensix.product`.
bool hasNarrowFactors(GenericOp contraction);

} // namespace tilewright::tt
