#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Softmax divides its powers by their sum. If they only go into `product`, this replaces it by one that scales its
/// fewer results instead, and says so.
bool deferNormalization(GenericOp product);

} // namespace tilewright::tt
