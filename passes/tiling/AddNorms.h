#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Gives `norms` to the weights that the matrix unit takes as this generic's right operand, which spares the kernel
/// from working them out. Where that unit also adds both a bias and a tensor, the bias joins the `biases`.
void addNorms(GenericOp generic);

} // namespace tilewright::tt
