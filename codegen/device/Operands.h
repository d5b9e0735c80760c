#pragma once

// The enumerations of the `tensix` dialect as the routines receive them. tensix-lower-to-calls checks the numbers.

#include <stdint.h>

namespace tilewright::device {

enum class Format : uint32_t { F32, BF16, BFP8, I32, BFP4 };
enum class Space : uint32_t { L1, Dram };
enum class LoadMode : uint32_t { Plain, Transposed, Row };
enum class Axis : uint32_t { Rows, Columns };

inline constexpr uint32_t kFaceSide = 16;
inline constexpr uint32_t kFaces = 4;
inline constexpr uint32_t kTileElements = kFaces * kFaceSide * kFaceSide;

constexpr bool isWide(Format format) { return format == Format::F32 || format == Format::I32; }
constexpr uint32_t elementBytes(Format format) { return isWide(format) ? 4 : 2; }
constexpr uint32_t tileBytes(Format format) {
  constexpr uint32_t kExponents = kTileElements / kFaceSide;
  return format == Format::BFP8   ? kExponents + kTileElements
         : format == Format::BFP4 ? kExponents + kTileElements / 2
                                  : kTileElements * elementBytes(format);
}

} // namespace tilewright::device
