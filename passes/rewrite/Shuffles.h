#pragma once

// A pixel shuffle turns groups of channels into the *phases* of a larger image.

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Has a convolution of a shuffled image read the unshuffled one, with filters of its own for each phase of the result.
/// That spares the copy, and takes no more products if the filters of all phases share a tile.
void convolveBeforeShuffle(GenericOp product, Choices &choices);

/// Reorders the filters of a product whose result `map` shuffles, so that each phase's channels lie side by side.
void orderFiltersByPhase(GenericOp map, Choices &choices);

} // namespace tilewright::tt
