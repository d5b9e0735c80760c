// The format conversions of UNPACR_Regular.md, compiled for each Highway target.

#include "simulator/coprocessor/UnpackFormats.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/coprocessor/UnpackFormats.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace tilewright::simulator::coprocessor::HWY_NAMESPACE {
namespace {

using wormhole::kRowWidth;

HWY_INLINE uint32_t fromBlockFloat(uint32_t byte, uint32_t exponent, uint32_t infinity) {
  uint32_t sign = (byte & 0x80) << 24, magnitude = byte & 0x7F;
  // Converting to float normalises; a magnitude of 64 keeps the shared exponent.
  auto normal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)));
  return sign | (magnitude ? (normal + ((exponent - 133) << 23)) & ~kSign : sign ? infinity : 0);
}

template <typename Stored, typename Convert>
HWY_INLINE void convertEach(const uint8_t *bytes, std::span<Row> to, Convert convert) {
  for (Row &row : to) {
#pragma clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)
    for (size_t i = 0; i < kRowWidth; ++i) {
      Stored stored;
      std::memcpy(&stored, bytes + i * sizeof stored, sizeof stored);
      row[i] = convert(stored);
    }
    bytes += kRowWidth * sizeof(Stored);
  }
}

template <uint32_t Bits>
HWY_INLINE void convertBlocks(StoredRows from, std::span<Row> to, bool shortExponent) {
  constexpr size_t kRowBytes = kRowWidth * Bits / 8;
  uint32_t infinity = shortExponent ? 31 << 23 : kExponent;
  for (Row &row : to) {
    uint64_t packed = 0;
    if constexpr (Bits < 8) {
      std::memcpy(&packed, from.bytes, kRowBytes);
      if (from.firstBit)
        packed = packed >> from.firstBit | uint64_t{from.bytes[kRowBytes]} << (8 * kRowBytes - from.firstBit);
    }
    uint32_t low = packed, high = packed >> 32, first = from.exponents[0], second = from.exponents[from.exponentStep];
#pragma clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)
    for (uint32_t i = 0; i < kRowWidth; ++i) {
      uint32_t byte = Bits == 8 ? from.bytes[i] : (i * Bits < 32 ? low : high) >> i * Bits % 32 << (8 - Bits);
      row[i] = fromBlockFloat(byte, from.firstInBlock + i < kRowWidth ? first : second, infinity);
    }
    from.bytes += kRowBytes;
    from.exponents += from.exponentStep;
  }
}

} // namespace

void convertRows(const Conversion &conversion, const StoredRows &from, std::span<Row> to) {
  using enum DataFormat;
  switch (conversion.input) {
  case Fp32:
  case Tf32:
  case Int32:
    if (conversion.output == Bf16)
      return convertEach<uint32_t>(from.bytes, to, [](uint32_t x) { return flushKeepingSign(x) & kBf16Bits; });
    if (conversion.output == Fp16)
      return convertEach<uint32_t>(from.bytes, to, [](uint32_t x) { return shortenExponent(x); });
    return convertEach<uint32_t>(from.bytes, to,
                                 [kept = conversion.toDst ? ~0U : kTf32Bits](uint32_t x) { return x & kept; });
  case Bf16:
    return convertEach<uint16_t>(from.bytes, to, [](uint32_t x) { return x << 16; });
  case Fp16:
    return convertEach<uint16_t>(from.bytes, to, [](uint32_t x) { return widenFp16(x); });
  case Int16:
    return convertEach<uint16_t>(from.bytes, to, [](uint32_t x) { return fromCell(x, false); });
  case Fp8:
    return convertEach<uint8_t>(from.bytes, to, [](uint32_t x) { return widenFp16(x << 8); });
  case Int8:
    return convertEach<uint8_t>(from.bytes, to, [sign = conversion.isUnsigned ? 0U : 0x80U](uint32_t x) {
      return (x & sign) << 24 | (x & ~sign ? kInt8Exponent | (x & ~sign) << 13 : 0);
    });
  default: {
    uint32_t bits = bitsOf(conversion.input);
    bool shortExponent = hasShortExponent(conversion.input);
    return bits == 8   ? convertBlocks<8>(from, to, shortExponent)
           : bits == 4 ? convertBlocks<4>(from, to, shortExponent)
                       : convertBlocks<2>(from, to, shortExponent);
  }
  }
}

} // namespace tilewright::simulator::coprocessor::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::simulator::coprocessor {

HWY_EXPORT(convertRows);

void decodeRows(const Conversion &conversion, const StoredRows &from, std::span<Row> to) {
  HWY_DYNAMIC_DISPATCH(convertRows)(conversion, from, to);
}

} // namespace tilewright::simulator::coprocessor
#endif
