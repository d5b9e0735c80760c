#pragma once

// Conversion between row-major elements and the device's tiles.

#include "tilewright/tensor/Channels.h"
#include "tilewright/tensor/Tensor.h"

namespace tilewright {

/// Binaries store these numbers.
enum class TileFormat : uint8_t {
  Float32,
  BFloat16,
  /// 64 exponent bytes, one for each row of each face, then 1024 sign-magnitude bytes.
  BFloat8,
  /// Two's complement.
  Int32,
  /// As BFloat8, but with two elements in a byte, the first in its low half.
  BFloat4
};
inline constexpr unsigned kTileFormatCount = 5;

inline constexpr int64_t kTileSide = 32;

/// bf16 rounds the largest f16, with which models mask and clamp, up to 2^16. So only the next bf16 overflows f16.
inline constexpr float kLargestHalf = 65504, kCoarseHalfOverflow = 0x1.02p16F;

std::string_view nameOf(TileFormat format);

constexpr int64_t tileBytes(TileFormat format) {
  constexpr int64_t kBytes[kTileFormatCount] = {4096, 2048, 1088, 4096, 576};
  return kBytes[static_cast<unsigned>(format)];
}

/// One plane of a tensor. Its elements, in row-major order, are read as a [batch, rows, columns] array whose tail may
/// be padding, and cut into 32x32 tiles of four 16x16 faces. Tile (b, r, c) has the number
/// (b * tileRows + r) * tileColumns + c. Padding is zero, but a lone row or column is repeated through its tile.
struct TileLayout {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  TileFormat format = TileFormat::Float32;

  constexpr int64_t tileRows() const { return (rows + kTileSide - 1) / kTileSide; }
  constexpr int64_t tileColumns() const { return (columns + kTileSide - 1) / kTileSide; }
  constexpr int64_t tiles() const { return batch * tileRows() * tileColumns(); }
  /// The space that the plane takes in each DRAM channel; a multiple of kChannelAlignment.
  constexpr int64_t bytesPerChannel() const {
    return (tiles() + kDramChannels - 1) / kDramChannels * tileBytes(format);
  }

  bool operator==(const TileLayout &) const = default;
};

/// 64-bit integers take two planes, of low and of high words; every other type takes one.
constexpr unsigned planesOf(ElementType type) { return type == ElementType::I64 || type == ElementType::U64 ? 2 : 1; }

/// Floats go in the float formats and integers in Int32. A bool goes in any, as 0 or 1.
constexpr bool canHold(TileFormat format, ElementType type) {
  return type == ElementType::Bool || isFloat(type) == (format != TileFormat::Int32);
}

/// Where tiles lie in host memory: tile t at (t % ways) * stride + (t / ways) * tileBytes. By default, end to end.
struct Interleave {
  int64_t ways = 1;
  int64_t stride = 0;

  /// Images of the DRAM channels, `stride` bytes apart.
  static constexpr Interleave channels(int64_t stride) { return {kDramChannels, stride}; }
};

/// Writes every tile of one plane. Floats round to nearest even, and a finite one stays finite.
void tilize(ElementType type, std::span<const std::byte> elements, unsigned plane, const TileLayout &layout,
            std::span<std::byte> tiles, Interleave interleave = {});

/// The inverse: ignores padding, and leaves the other plane's words alone. Narrowing follows IEEE 754 or wraps.
void untilize(ElementType type, std::span<std::byte> elements, unsigned plane, const TileLayout &layout,
              std::span<const std::byte> tiles, Interleave interleave = {});

} // namespace tilewright
