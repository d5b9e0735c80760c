#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Spares the copy that joins the pieces of a concatenation, if only reductions read it. One that reduces along the
/// joined axis, as a convolution does over channels, goes through the pieces in turn and hands on its partial results.
/// A pool runs on each piece, which leaves a later concatenation for the next readers.
void readPieces(GenericOp joined, Choices &choices);

} // namespace tilewright::tt
