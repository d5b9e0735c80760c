#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// A view that picks along an axis by a pattern that is known beforehand, as resizes, flips and strides do, costs a
/// read for each row, and two transposes if the axis lies along the columns. For a rounded tensor, the matrix unit can
/// do the same by a product with a matrix of zeros and ones.
void selectByProduct(ViewOp view, Choices &choices);

} // namespace tilewright::tt
