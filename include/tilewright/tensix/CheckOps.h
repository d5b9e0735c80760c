#pragma once

#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Enums.h"

#define GET_OP_CLASSES
#include "tilewright/tensix/CheckOps.h.inc"

namespace tilewright::tensix {

/// On the call of a kernel: for each argument that is a buffer, how many of its tiles the kernel must use at least.
inline constexpr llvm::StringLiteral kNeedsAttribute = "tensix.needs";

} // namespace tilewright::tensix
