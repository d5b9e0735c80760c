#pragma once

// What the vendor's user-mode driver, tt-umd, reads from the management processor and tells it to start a chip.
// Addresses are offsets in BAR0.

#include "tilewright/chip/Wormhole.h"

namespace tilewright::wormhole::arc {

/// Answers 1 once DRAM is trained. Only older drivers ask.
inline constexpr uint32_t kAskIfDramIsTrained = 0x58;
/// Lifts the ARC's own hold on the Tensix tiles' cores, which is apart from their soft reset.
inline constexpr uint32_t kReleaseCores = 0xBA;
/// In kMessage, for a code that the firmware does not know.
inline constexpr uint32_t kUnknownMessage = ~0U;

/// The ARC's memory, which it sees itself at kMemoryForArc; and its peripherals.
inline constexpr uint32_t kMemory = 0x1FE80000, kMemoryBytes = 0x80000, kMemoryForArc = 0x10000000;
inline constexpr uint32_t kPeripherals = 0x1FF00000, kPeripheralsEnd = 0x1FF60000;

/// The same word in kArcTile.
constexpr uint64_t addressInTile(uint32_t address) {
  return address < kPeripherals ? 0x8'0000'0000 + kMemoryForArc + address - kMemory : address + kBarToNoc;
}

/// How far the firmware has come, for versions that leave kMessage at 0.
inline constexpr uint32_t kPostCode = kScratch;
inline constexpr uint32_t kPostBooted = 0xC0DE0001, kPostFirstIdle = 0xC0DE003F, kPostLastIdle = 0xC0DE007F;
// Values of kMessage that belong to no message.
inline constexpr uint32_t kBooted = 1, kAlsoBooted = 0xFFFFDEAD, kBooting = 0x11110000, kAlsoBooting = 0x60;
inline constexpr uint32_t kAsleep = 0x55, kWatchdogFired = 0xDEADC0DE;
/// Not 0 while the firmware is busy with a transfer for the host.
inline constexpr uint32_t kDmaRequest = kMemory + 0x784D4;
/// noc::kInterfaceConfig of the ARC's own NoC interface.
inline constexpr uint32_t kNocConfig = 0x1FF50100;

/// The figures that the firmware publishes.
namespace telemetry {
/// The version of the bundle of all firmware, one byte for each part from the top. 0 until there are any figures.
inline constexpr uint32_t kBundleVersion = kMemory + 0x78E24;
/// Four bits for each bank: 0 while it trains, and 2 or 3 once it works.
inline constexpr uint32_t kOldDramStatus = kMemory + 0x78D98;

/// From bundle 18.4 on, these two hold the ARC's addresses of a table and of its values. The table is a version, a
/// count, and for each figure a word of its tag and, in the upper half, the index of its value.
inline constexpr uint32_t kTable = 0x1FF301D0, kValues = 0x1FF301D4;
/// Bundles that begin with 80 came before those that begin with 18.
constexpr bool hasTable(uint32_t bundleVersion) { return bundleVersion >= 0x12040000 && bundleVersion >> 24 < 80; }
/// Two bits for each bank: whether it is trained, and above that whether it has failed.
inline constexpr uint32_t kDramStatusTag = 22;
} // namespace telemetry

} // namespace tilewright::wormhole::arc
