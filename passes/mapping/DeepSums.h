#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Marks the generic of the partial sums, which stay in f32.
inline constexpr llvm::StringLiteral kPartialSumsAttribute = "tt.partial_sums";

/// Cuts a reduction along its length: a matrix product with too few result tiles for the workers, or any other with too
/// few results to fill a tile.
void splitDeepSum(GenericOp generic, Format precision);

} // namespace tilewright::tt
