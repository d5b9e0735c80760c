#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Whether all the tensors that a generic works on at once fit in Dst.
bool fitsInDst(GenericOp generic);

/// Replaces a generic with one for each scalar op of its body and epilogue, and one for its reduction.
void unfuse(GenericOp generic);

} // namespace tilewright::tt
