#pragma once

// A *tally* is a count in a register of an idle NoC stream (NoC/Overlay/AsGeneralUse.md). The coprocessor can write one
// once it has done the work that is counted, so the core that issued the work need not wait for it.

#include "codegen/device/State.h"

namespace tilewright::device {

/// A tally has 17 bits.
inline constexpr uint32_t kBitsAboveTally = 15;

constexpr uint32_t tallyAddress(uint32_t stream, uint32_t word) {
  constexpr uint32_t kFirstStream = 8, kFirstWord = 3;
  return mmio::kStreams + (kFirstStream + stream) * mmio::kStreamStride + 4 * (kFirstWord + word);
}

constexpr uint32_t poppedTally(uint32_t fifo) { return tallyAddress(fifo, 0); }
/// The pages that the pack thread has pushed.
constexpr uint32_t packedTally(uint32_t fifo) { return tallyAddress(fifo, 1); }
/// The kernels that a thread has ended. A thread's tallies change in order, so its others are then final.
constexpr uint32_t endedTally(uint32_t follower) { return tallyAddress(kFifos + follower / 2, follower % 2); }

inline void awaitTally(uint32_t tally, uint32_t target) { awaitCount(wordAt(tally), target, kBitsAboveTally); }

} // namespace tilewright::device
