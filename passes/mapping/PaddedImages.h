#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Has a convolution on the matrix unit read a padded copy of its image, in the order that lets patches serve it
/// (Halo.h). Small groups are merged first, under filters that are zero outside their own.
void slideOverPaddedCopy(GenericOp product, Format precision);

} // namespace tilewright::tt
