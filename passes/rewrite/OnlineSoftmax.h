#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Where `product` weighs values by a softmax, cuts the softmax's rows into parts. Each part gets a maximum, a total
/// and a product of its own, so that it needs nothing of the others. One last reduction rescales and adds them.
void cutSoftmax(GenericOp product, Choices &choices);

} // namespace tilewright::tt
