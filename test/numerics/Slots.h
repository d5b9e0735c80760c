#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright::test {

inline constexpr size_t kSide = 32, kTileWords = kSide * kSide;

/// The bits of some tiles, each row by row.
using Words = std::vector<uint32_t>;

/// Tile by tile, loads `inputs` into the first slots, runs `operations`, and reads the first `outputs` slots back.
/// The operations may use `%tile`, which counts the tiles. Every device must give the same bits.
std::vector<Words> runOnSlots(const std::string &operations, const std::vector<Words> &inputs, size_t outputs);

/// A `tensix.map` from `%a` and `%b` in slots 0 and 1 to `%y` in slot `output`.
std::string binaryMap(const std::string &type, const std::string &body, const std::string &resultType, int output,
                      bool coarse = false);

} // namespace tilewright::test
