#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// A pool with a stride reads rows that lie apart. If a convolution feeds it, that can compute the *phases* of its
/// result, the positions with each remainder by the stride, side by side. The pool then combines whole tiles element by
/// element, and where its windows do not overlap it can do so in the convolution's region.
void poolOverPhases(GenericOp pool, Choices &choices);

} // namespace tilewright::tt
