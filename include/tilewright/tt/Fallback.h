#pragma once

#include "llvm/ADT/StringRef.h"

namespace tilewright::tt {

/// On an `arith.select` in a generic, whose condition is a tensor of one element that is seldom true. The work that
/// only one side needs may then be skipped. Dropping the mark is always right, merely slow.
inline constexpr llvm::StringLiteral kFallbackAttribute = "tt.fallback";

} // namespace tilewright::tt
