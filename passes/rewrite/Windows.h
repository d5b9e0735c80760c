#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::tt {

/// A matrix product reads windows by runs if their channels fill half rows. Where they do not, as in a first
/// convolution, this stores the windows of the innermost axis first. That copy and the product then each slide along
/// rows alone. Many channels are padded with zeros instead. A stride calls for the same copy. This is for the products
/// that ChannelsLast.h leaves, as in f32.
void storeWindows(GenericOp generic, Choices &choices);

/// As a convolution does that has its channels last.
bool sumsWholeTilesLast(GenericOp product);

} // namespace tilewright::tt
