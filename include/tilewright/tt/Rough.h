#pragma once

#include "llvm/ADT/StringRef.h"

namespace tilewright::tt {

/// On the `erf` or `erfc` of a GELU whose argument has the noise of a product of one phase. The GELU may then err by
/// 2^-9 of its argument. Dropping the mark is always right, merely slow.
inline constexpr llvm::StringLiteral kRoughAttribute = "tt.rough";

} // namespace tilewright::tt
