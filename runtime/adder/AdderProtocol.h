#pragma once

// What the adder's firmware and the maker of its binary agree on. Freestanding.

#include <stdint.h>

namespace tilewright::adder {

struct Parameters {
  uint32_t tiles;
  uint32_t columns;
  uint32_t rows;
};

inline constexpr uint32_t kParametersAddress = 0x1000;
inline constexpr uint32_t kLaunchAddress = 0x2000;

/// As the first element of a tile, these make the worker report a fault, and keep busy for ever.
inline constexpr int32_t kFaulty = -1000001;
inline constexpr int32_t kEndless = -1000002;
/// This one makes it stop without a word.
inline constexpr int32_t kSilent = -1000003;
/// This one makes it run into a breakpoint.
inline constexpr int32_t kTrapping = -1000004;

} // namespace tilewright::adder
