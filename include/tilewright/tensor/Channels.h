#pragma once

// How tiles are dealt to DRAM: tile t of a plane lives in channel t % 12, at base + (t / 12) * tileBytes, and the base
// is the same in every channel. Freestanding, so that firmware can include it.

#include <stdint.h>

namespace tilewright {

inline constexpr uint32_t kDramChannels = 12;
inline constexpr uint32_t kChannelBytes = 1U << 30;
/// Every base is a multiple of this.
inline constexpr uint32_t kChannelAlignment = 32;

constexpr uint32_t bankOfChannel(uint32_t channel) { return channel / 2; }
/// Where the channel starts within its bank.
constexpr uint32_t offsetOfChannel(uint32_t channel) { return channel % 2 * kChannelBytes; }

} // namespace tilewright
