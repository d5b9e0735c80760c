#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Cuts a reduction along its length: a matrix product with too few result tiles for the workers, or any other with too
/// few results to fill a tile. The partial results are not rounded.
void splitDeepSum(GenericOp generic, Choices &choices);

} // namespace tilewright::tt
