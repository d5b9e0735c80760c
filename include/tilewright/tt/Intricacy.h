#pragma once

#include "tilewright/tt/Builders.h"

namespace tilewright::tt {

/// Whether its expressions are so long that storing a tensor on the way is better. Each transpose between reshapes
/// multiplies their length.
bool isIntricate(const Access &access);

} // namespace tilewright::tt
