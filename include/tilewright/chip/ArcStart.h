#pragma once

// The messages to the management processor with which the vendor's user-mode driver, tt-umd, starts a chip.

#include "tilewright/chip/Wormhole.h"

namespace tilewright::wormhole::arc {

/// Answers 1 once DRAM is trained, and tells the vendor's Ethernet firmware so.
inline constexpr uint32_t kAskIfDramIsTrained = 0x58;
/// Lifts the ARC's own hold on the Tensix tiles' cores, which is apart from their soft reset.
inline constexpr uint32_t kReleaseCores = 0xBA;
/// In kMessage, for a code that the firmware does not know.
inline constexpr uint32_t kUnknownMessage = ~0U;

} // namespace tilewright::wormhole::arc
