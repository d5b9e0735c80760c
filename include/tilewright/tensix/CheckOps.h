#pragma once

#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Enums.h"

#define GET_OP_CLASSES
#include "tilewright/tensix/CheckOps.h.inc"

namespace tilewright::tensix {

/// On the call of a kernel: for each argument that is a buffer, how many of its tiles the kernel must use at least.
inline constexpr llvm::StringLiteral kNeedsAttribute = "tensix.needs";
/// On the call of a kernel: the cycles that the compiler expects the stage to take, as an i64.
inline constexpr llvm::StringLiteral kPredictedCyclesAttribute = "tensix.predicted_cycles";
/// On a `tensix.buffer` in L1: how many workers have a share of it. The room in the others is not written.
inline constexpr llvm::StringLiteral kHoldersAttribute = "tensix.holders";

} // namespace tilewright::tensix
