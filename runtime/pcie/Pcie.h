#pragma once

#include "runtime/pcie/Driver.h"
#include "tilewright/runtime/Cards.h"
#include "tilewright/runtime/Device.h"

namespace tilewright::runtime {

/// Takes card `number` for this process alone. `withOthers`, Backend::card takes those that are free when asked.
absl::StatusOr<std::unique_ptr<Backend>> openPcie(Driver &driver, unsigned number, bool withOthers);

/// Resets the card together with all that may be cabled to it, and waits until they have booted.
absl::Status resetPcie(Driver &driver, unsigned number, const DeviceOptions &options = {});

absl::StatusOr<std::vector<CardListing>> listCards(Driver &driver);

} // namespace tilewright::runtime
