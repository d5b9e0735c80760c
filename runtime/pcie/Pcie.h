#pragma once

#include "runtime/pcie/Driver.h"
#include "tilewright/runtime/Backend.h"
#include "tilewright/runtime/Cards.h"

namespace tilewright::runtime {

/// Takes card `number` for this process alone, and `withOthers` every other Wormhole that is free too.
absl::StatusOr<std::unique_ptr<Backend>> openPcie(Driver &driver, unsigned number, bool withOthers);

/// Resets the chip, and waits until it is back.
absl::Status resetPcie(Driver &driver, unsigned number);

absl::StatusOr<std::vector<CardListing>> listCards(Driver &driver);

} // namespace tilewright::runtime
