#pragma once

#include "tilewright/tensix/Dialect.h"

#include "tilewright/tensix/VectorEnums.h.inc"

namespace tilewright::tensix {

/// A slot spans this many Dst addresses. Each even one is a vector: four rows of a face, even or odd columns.
inline constexpr int kSlotRows = 64;

} // namespace tilewright::tensix

#define GET_OP_CLASSES
#include "tilewright/tensix/VectorOps.h.inc"
