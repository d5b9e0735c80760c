#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Has a convolution on the matrix unit read its image with the channels last, which lets patches serve it (Halo.h).
/// Small groups are merged first, under filters that are zero outside their own.
void layChannelsLast(GenericOp product, Choices &choices);

} // namespace tilewright::tt
