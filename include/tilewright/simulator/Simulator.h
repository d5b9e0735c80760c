#pragma once

#include "tilewright/runtime/Backend.h"

#include <cstdint>
#include <memory>

namespace tilewright {

struct SimulatorOptions {
  /// The rows of Tensix tiles that the chip lacks, as ARC reports them. An n150 has one bit set.
  uint32_t harvestingMask = 1 << 6;
  /// Starts the workers' L1, DRAM and Dst full of NaNs instead of zeros, which exposes reads of unwritten memory.
  bool garbage = false;
};

/// A Wormhole B0 card, simulated on timed events. `letRun` fails on the first broken rule of the hardware, naming tile,
/// core and pc, and on a deadlock.
std::unique_ptr<Backend> createSimulator(const SimulatorOptions &options = {});

} // namespace tilewright
