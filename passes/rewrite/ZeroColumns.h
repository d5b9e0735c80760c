#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// A `copy` may only lengthen its last dimension with zeros, as one of channels that end within a tile does. If a
/// product with known weights computes those, it can compute the zeros too, from zeros in its weights. The copy then
/// moves nothing.
void padInProducer(GenericOp copy, Choices &choices);

} // namespace tilewright::tt
