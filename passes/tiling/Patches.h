#pragma once

// Whether a view of windows comes in patches (tt/Halo.h), or is read by runs.

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Whether a page has space for such a patch, and reading it is likely to be faster than reading `runs`.
bool favoursPatches(const Halo &halo, const TileAccess &runs, bool isMultiplied, const Estimates &estimates);

/// Sets the `patches` of a tiled generic.
void choosePatches(GenericOp generic, Choices &choices);

} // namespace tilewright::tt
