// Every conversion passes through one tile of 32-bit words, which hold floats unless the format is Int32.

#include "tilewright/tensor/Tiles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>

namespace tilewright {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kFaceSide = 16;
constexpr int kFaceRows = 64;
constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinity = 0x7F800000;

using Words = std::array<uint32_t, kTileSide * kTileSide>;

uint32_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }

uint16_t roundToBFloat16(uint32_t bits) {
  bool isNan = (bits & ~kSign) > kInfinity;
  return (isNan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

uint16_t roundToFiniteBFloat16(uint32_t bits) {
  constexpr uint32_t kLargest = 0x7F7F0000;
  uint32_t magnitude = bits & ~kSign;
  return roundToBFloat16(magnitude > kLargest && magnitude < kInfinity ? (bits & kSign) | kLargest : bits);
}

/// If a second rounding follows, this one goes to the odd neighbour, which makes the two together correct.
uint32_t narrowDouble(double value, bool roundsAgain) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  if (!std::isfinite(value))
    return bitsOf(static_cast<float>(value));
  value = std::clamp(value, -kLargest, kLargest);
  auto nearest = static_cast<float>(value);
  uint32_t bits = bitsOf(nearest);
  if (!roundsAgain || nearest == value || bits & 1)
    return bits;
  return std::abs(nearest) > std::abs(value) ? bits - 1 : bits + 1;
}

/// In planes of integers, an f64 lies as its bits.
ElementType storedAs(ElementType type, TileFormat format) {
  return type == ElementType::F64 && format == TileFormat::Int32 ? ElementType::U64 : type;
}

/// A run of elements and the words that stand for it.
template <typename Byte, typename Word>
struct Run {
  Byte *elements;
  Word *words;
  int64_t count;
};

template <typename Element, typename Convert>
void widen(Run<const std::byte, uint32_t> run, Convert convert) {
  for (int64_t i = 0; i < run.count; ++i) {
    Element element;
    std::memcpy(&element, run.elements + i * sizeof(Element), sizeof(Element));
    run.words[i] = static_cast<uint32_t>(convert(element));
  }
}

void toWords(ElementType type, unsigned plane, TileFormat format, Run<const std::byte, uint32_t> run) {
  auto same = [](auto element) { return element; };
  switch (type) {
  case ElementType::F32:
  case ElementType::I32:
  case ElementType::U32:
    return widen<uint32_t>(run, same);
  case ElementType::F16:
    return widen<_Float16>(run, [](auto element) { return bitsOf(static_cast<float>(element)); });
  case ElementType::BF16:
    return widen<uint16_t>(run, [](uint32_t element) { return element << 16; });
  case ElementType::F64:
    return widen<double>(run, [=](double element) { return narrowDouble(element, format != TileFormat::Float32); });
  case ElementType::Bool:
    return widen<uint8_t>(
        run, [one = format == TileFormat::Int32 ? 1 : bitsOf(1)](uint8_t element) { return element ? one : 0; });
  case ElementType::I8:
    return widen<int8_t>(run, same);
  case ElementType::I16:
    return widen<int16_t>(run, same);
  case ElementType::U8:
    return widen<uint8_t>(run, same);
  case ElementType::U16:
    return widen<uint16_t>(run, same);
  case ElementType::I64:
  case ElementType::U64:
    return widen<uint64_t>(run, [=](uint64_t element) { return element >> 32 * plane; });
  }
}

template <typename Element, size_t kStep = sizeof(Element), typename Convert>
void narrow(Run<std::byte, const uint32_t> run, Convert convert) {
  for (int64_t i = 0; i < run.count; ++i) {
    auto element = static_cast<Element>(convert(run.words[i]));
    std::memcpy(run.elements + i * kStep, &element, sizeof(Element));
  }
}

void fromWords(ElementType type, unsigned plane, TileFormat format, Run<std::byte, const uint32_t> run) {
  auto same = [](uint32_t word) { return word; };
  auto asFloat = [](uint32_t word) { return std::bit_cast<float>(word); };
  switch (type) {
  case ElementType::F32:
  case ElementType::I32:
  case ElementType::U32:
    return narrow<uint32_t>(run, same);
  case ElementType::F16:
    return narrow<_Float16>(run, [&](uint32_t word) {
      float real = asFloat(word);
      return std::abs(real) < kCoarseHalfOverflow ? std::clamp(real, -kLargestHalf, kLargestHalf) : real;
    });
  case ElementType::BF16:
    return narrow<uint16_t>(run, roundToBFloat16);
  case ElementType::F64:
    return narrow<double>(run, asFloat);
  case ElementType::Bool:
    return narrow<bool>(run,
                        [mask = format == TileFormat::Int32 ? ~0U : ~kSign](uint32_t word) { return word & mask; });
  case ElementType::I8:
  case ElementType::U8:
    return narrow<uint8_t>(run, same);
  case ElementType::I16:
  case ElementType::U16:
    return narrow<uint16_t>(run, same);
  case ElementType::I64:
  case ElementType::U64:
    run.elements += sizeof(uint32_t) * plane;
    return narrow<uint32_t, sizeof(uint64_t)>(run, same);
  }
}

/// Where row `faceRow` of the four faces, laid end to end, starts in the row-major tile.
constexpr int startOfFaceRow(int faceRow) {
  int face = faceRow / kFaceSide;
  return (face / 2 * kFaceSide + faceRow % kFaceSide) * kTileSide + face % 2 * kFaceSide;
}

/// The bits of an element in a format with shared exponents, else 0.
constexpr int datumBitsOf(TileFormat format) {
  return format == TileFormat::BFloat8 ? 8 : format == TileFormat::BFloat4 ? 4 : 0;
}

using Block = std::array<float, kFaceSide>;

/// Cutting off the sizes that round to more than three bits would make products too small. So others that only just
/// round down then round up, until the block has its length again.
void makeUpForCuts(const Block &sizes, Block &rounded) {
  // Beyond this price, the noise grows by more than the gain is worth.
  constexpr float kMost = 7, kHighestPrice = 0.25F;
  float lost = 0;
  for (float size : sizes)
    lost += size >= kMost + 0.5F ? size : 0;
  while (lost > 0) {
    int best = -1;
    float lowestPrice = kHighestPrice;
    for (int i = 0; i < kFaceSide; ++i) {
      if (sizes[i] <= rounded[i] || rounded[i] == kMost || sizes[i] >= 2 * lost)
        continue;
      // The growth of the squared error, for what it gives back.
      if (float price = (1 - 2 * (sizes[i] - rounded[i])) / sizes[i]; price < lowestPrice)
        std::tie(best, lowestPrice) = std::pair(i, price);
    }
    if (best < 0)
      return;
    ++rounded[best];
    lost -= sizes[best];
  }
}

/// A bfp8 magnitude counts 64ths of 2^(exponent - 127), and a bfp4 one quarters (FloatBitPatterns.md).
void encodeBlock(const uint32_t *words, int bits, std::byte &exponentByte, std::byte *datums) {
  uint32_t sign = 1U << (bits - 1);
  std::fill_n(datums, kFaceSide * bits / 8, std::byte(0));
  uint32_t shared = 0;
  for (int i = 0; i < kFaceSide; ++i)
    shared = std::max(shared, words[i] >> 23 & 0xFF);
  exponentByte = std::byte(shared);
  Block sizes, rounded;
  for (int i = 0; i < kFaceSide; ++i) {
    uint32_t word = (words[i] & ~kSign) > kInfinity ? 0x7FC00000 : words[i];
    uint32_t exponent = word >> 23 & 0xFF;
    uint32_t significand = exponent ? (word & 0x7FFFFF) | 0x800000 : 0;
    sizes[i] = static_cast<float>(significand) / static_cast<float>(1U << std::min(25 - bits + shared - exponent, 31U));
    rounded[i] = std::min(std::nearbyint(sizes[i]), static_cast<float>(sign - 1));
  }
  if (bits == datumBitsOf(TileFormat::BFloat4))
    makeUpForCuts(sizes, rounded);
  // A sign without a magnitude would not mean zero, but minus infinity.
  for (int i = 0; i < kFaceSide; ++i)
    if (auto magnitude = static_cast<uint32_t>(rounded[i]))
      datums[i * bits / 8] |= std::byte((magnitude | (words[i] & kSign ? sign : 0)) << i * bits % 8);
}

uint32_t decodeDatum(uint32_t shared, uint32_t datum) {
  uint32_t sign = datum >> 7 << 31;
  uint32_t magnitude = datum & 0x7F;
  if (!magnitude)
    return sign ? sign | kInfinity : 0;
  uint32_t shift = 7 - std::bit_width(magnitude);
  return shift >= shared ? sign : sign | (shared - shift) << 23 | (magnitude << shift & 0x3F) << 17;
}

void encodeTile(const Words &words, TileFormat format, std::byte *tile) {
  for (int faceRow = 0; faceRow < kFaceRows; ++faceRow) {
    const uint32_t *row = &words[startOfFaceRow(faceRow)];
    int first = faceRow * kFaceSide;
    if (int bits = datumBitsOf(format))
      encodeBlock(row, bits, tile[faceRow], tile + kFaceRows + first * bits / 8);
    else if (format == TileFormat::BFloat16)
      narrow<uint16_t>({tile + first * sizeof(uint16_t), row, kFaceSide},
                       [](uint32_t word) { return roundToFiniteBFloat16(word); });
    else
      std::memcpy(tile + first * sizeof(uint32_t), row, kFaceSide * sizeof(uint32_t));
  }
}

void decodeTile(const std::byte *tile, TileFormat format, Words &words) {
  for (int faceRow = 0; faceRow < kFaceRows; ++faceRow) {
    uint32_t *row = &words[startOfFaceRow(faceRow)];
    int first = faceRow * kFaceSide;
    if (int bits = datumBitsOf(format))
      for (int i = 0; i < kFaceSide; ++i) {
        std::byte datum = tile[kFaceRows + (first + i) * bits / 8] >> i * bits % 8 << (8 - bits);
        row[i] = decodeDatum(static_cast<uint8_t>(tile[faceRow]), static_cast<uint8_t>(datum));
      }
    else if (format == TileFormat::BFloat16)
      toWords(ElementType::BF16, 0, format, {tile + first * sizeof(uint16_t), row, kFaceSide});
    else
      std::memcpy(row, tile + first * sizeof(uint32_t), kFaceSide * sizeof(uint32_t));
  }
}

size_t offsetOfTile(int64_t tile, TileFormat format, Interleave interleave, [[maybe_unused]] size_t capacity) {
  size_t offset = tile % interleave.ways * interleave.stride + tile / interleave.ways * tileBytes(format);
  assert(offset + tileBytes(format) <= capacity);
  return offset;
}

/// Calls `visit` with the run of elements that each row of a tile holds.
template <typename Byte, typename Visit>
void forEachRun(ElementType type, std::span<Byte> elements, const TileLayout &layout, int64_t tile, Words &words,
                Visit visit) {
  size_t elementBytes = bytesOf(type);
  auto elementCount = static_cast<int64_t>(elements.size() / elementBytes);
  int64_t column = tile % layout.tileColumns() * kTileSide;
  int64_t firstRow = tile / layout.tileColumns() % layout.tileRows() * kTileSide;
  int64_t batch = tile / layout.tileColumns() / layout.tileRows();
  for (int64_t row = 0; row < std::min(kTileSide, layout.rows - firstRow); ++row) {
    int64_t position = (batch * layout.rows + firstRow + row) * layout.columns + column;
    int64_t count = std::min({kTileSide, layout.columns - column, elementCount - position});
    if (count > 0)
      visit(elements.data() + position * elementBytes, &words[row * kTileSide], count);
  }
}

} // namespace

std::string_view nameOf(TileFormat format) {
  constexpr std::string_view kNames[kTileFormatCount] = {"f32", "bf16", "bfp8", "i32", "bfp4"};
  return kNames[static_cast<unsigned>(format)];
}

void tilize(ElementType type, std::span<const std::byte> elements, unsigned plane, const TileLayout &layout,
            std::span<std::byte> tiles, Interleave interleave) {
  type = storedAs(type, layout.format);
  assert(canHold(layout.format, type) && plane < planesOf(type));
  for (int64_t tile = 0; tile < layout.tiles(); ++tile) {
    Words words{};
    forEachRun(type, elements, layout, tile, words, [&](const std::byte *run, uint32_t *row, int64_t count) {
      toWords(type, plane, layout.format, {run, row, count});
      if (layout.columns == 1)
        std::fill_n(row + 1, kTileSide - 1, row[0]);
    });
    if (layout.rows == 1)
      for (int64_t row = 1; row < kTileSide; ++row)
        std::copy_n(words.data(), kTileSide, &words[row * kTileSide]);
    encodeTile(words, layout.format, &tiles[offsetOfTile(tile, layout.format, interleave, tiles.size())]);
  }
}

void untilize(ElementType type, std::span<std::byte> elements, unsigned plane, const TileLayout &layout,
              std::span<const std::byte> tiles, Interleave interleave) {
  type = storedAs(type, layout.format);
  assert(canHold(layout.format, type) && plane < planesOf(type));
  for (int64_t tile = 0; tile < layout.tiles(); ++tile) {
    Words words;
    decodeTile(&tiles[offsetOfTile(tile, layout.format, interleave, tiles.size())], layout.format, words);
    forEachRun(type, elements, layout, tile, words, [&](std::byte *run, const uint32_t *row, int64_t count) {
      fromWords(type, plane, layout.format, {run, row, count});
    });
  }
}

} // namespace tilewright
