#pragma once

#include "runtime/ChipPort.h"
#include "tilewright/runtime/Cards.h"
#include "tilewright/runtime/Device.h"

#include <bitset>

namespace tilewright::runtime {

using EthernetTiles = std::bitset<wormhole::ethernet::kTiles>;

struct Health {
  /// Those on which the vendor's firmware runs, and nothing else.
  EthernetTiles usableTiles = EthernetTiles().set();
  /// What is wrong with the others.
  std::string trouble;
};

/// Waits until a chip has booted, and checks its firmware as the vendor's driver does. Writes nothing to the chip.
absl::StatusOr<Health> checkHealth(const ChipPort &port, const DeviceOptions &options,
                                   const StepObserver &observe = {});

} // namespace tilewright::runtime
