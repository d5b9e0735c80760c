#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// A matrix product reads windows by runs if their channels fill half rows. Where they do not, as in a first
/// convolution, this stores the windows of the innermost axis first. That copy and the product then each slide along
/// rows alone.
void storeNarrowWindows(GenericOp generic);

} // namespace tilewright::tt
