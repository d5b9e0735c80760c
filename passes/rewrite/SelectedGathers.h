#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// Where each element has an index of its own, the reader fetches them one by one. Along a short axis it is faster to
/// take all of it through the vector unit, which keeps the elements whose position matches.
void selectGather(ViewOp view, Choices &choices);

} // namespace tilewright::tt
