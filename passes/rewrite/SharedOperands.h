#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Where groups of a product's batches share an operand, as query heads share keys, and each has few rows, gives the
/// members of a group a dimension of their own. They can then be the rows of one tile on the matrix unit.
void splitSharingBatches(GenericOp generic, Choices &choices);

} // namespace tilewright::tt
