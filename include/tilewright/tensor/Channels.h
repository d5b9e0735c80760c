#pragma once

// How tiles are interleaved over DRAM: tile t of a plane lives in channel t % 12, at base + (t / 12) * tileBytes, and
// the base is the same in every channel. Freestanding, so that firmware can include it.

#include "tilewright/chip/Wormhole.h"

namespace tilewright {

using wormhole::kDramChannels;
inline constexpr uint32_t kChannelBytes = wormhole::kDramChannelBytes;
/// Every base is a multiple of this.
inline constexpr uint32_t kChannelAlignment = wormhole::noc::kDramAlignment;

constexpr uint32_t bankOfChannel(uint32_t channel) { return channel / wormhole::kDramChannelsPerBank; }
/// Where the channel starts within its bank.
constexpr uint32_t offsetOfChannel(uint32_t channel) {
  return channel % wormhole::kDramChannelsPerBank * kChannelBytes;
}

} // namespace tilewright
