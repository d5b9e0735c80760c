#pragma once

// Inside the model every value is "wide": laid out like an fp32, with its mantissa at the top of the field. A value
// with a five-bit exponent keeps that exponent as it is, without a change of bias.

#include "tilewright/chip/Wormhole.h"

#include <array>
#include <bit>
#include <cstdint>

namespace tilewright::simulator::coprocessor {

using wormhole::DataFormat;
using Row = std::array<uint32_t, wormhole::kRowWidth>;

inline constexpr uint32_t kSign = 0x80000000, kExponent = 0x7F800000, kMantissa = 0x007FFFFF, kHiddenBit = 0x00800000;
/// The bits that each type keeps of a wide value.
inline constexpr uint32_t kBf16Bits = 0xFFFF0000, kTf32Bits = 0xFFFFE000, kFp16Bits = 0x8FFFE000;
/// Between the bias of an eight-bit exponent and that of a five-bit one.
inline constexpr uint32_t kBiasGap = 112;

constexpr uint32_t exponentOf(uint32_t wide) { return wide >> 23 & 0xFF; }
constexpr uint32_t flushToZero(uint32_t wide) { return wide & kExponent ? wide : 0; }
constexpr uint32_t flushKeepingSign(uint32_t wide) { return wide & kExponent ? wide : wide & kSign; }

/// Of a number from 1 to 2^31 - 1. Unlike std::countl_zero this vectorises well; the mask keeps the conversion from
/// rounding up.
constexpr int32_t leadingZeros(uint32_t value) {
  return 158 - static_cast<int32_t>(
                   std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(value & ~(value >> 8)))) >> 23);
}

constexpr bool hasShortExponent(DataFormat format) {
  using enum DataFormat;
  return format == Fp16 || format == Fp8 || format == Bfp8a || format == Bfp4a || format == Bfp2a || format == Int8;
}

constexpr bool isBlockFloat(DataFormat format) {
  using enum DataFormat;
  return format == Bfp8 || format == Bfp4 || format == Bfp2 || format == Bfp8a || format == Bfp4a || format == Bfp2a;
}

/// The size of a value in L1.
constexpr uint32_t bitsOf(DataFormat format) {
  using enum DataFormat;
  if (format == Bfp2 || format == Bfp2a)
    return 2;
  return 32 >> (static_cast<uint32_t>(format) & 3);
}

constexpr uint32_t widenFp16(uint32_t half) { return (half & 0x8000) << 16 | (half & 0x7FFF) << 13; }
constexpr uint32_t narrowFp16(uint32_t wide) { return (wide >> 16 & 0x8000) | (wide >> 13 & 0x7FFF); }

/// Truncates an fp32 to a wide fp16. What is too large saturates, and what is too small keeps only its sign; but for
/// the first exponent that is too small, whose mantissa stays and makes a false denormal.
constexpr uint32_t shortenExponent(uint32_t value) {
  uint32_t exponent = exponentOf(value);
  if (exponent < kBiasGap)
    return value & kSign;
  return (exponent > kBiasGap + 31 ? value | ~kSign : value - (kBiasGap << 23)) & kFp16Bits;
}

constexpr uint32_t lengthenExponent(uint32_t wide) { return wide & kExponent ? wide + (kBiasGap << 23) : wide; }

/// Drops the bits outside `kept`, with ties away from zero. What is then denormal becomes +0, and NaN infinity.
constexpr uint32_t roundMantissa(uint32_t value, uint32_t kept) {
  if (exponentOf(value) == 0xFF)
    return value & ~kMantissa;
  return flushToZero((value + (~kept >> 1) + 1) & kept);
}

// A 16-bit cell of Dst holds the sign, then the mantissa, then the exponent.

constexpr uint32_t fromCell(uint32_t cell, bool shortExponent) {
  uint32_t exponent = shortExponent ? 0x1F : 0xFF;
  return (cell & 0x8000) << 16 | (cell & exponent) << 23 | (cell & 0x7FFF & ~exponent) << 8;
}

constexpr uint32_t toCell(uint32_t wide, bool shortExponent) {
  uint32_t exponent = shortExponent ? 0x1F : 0xFF;
  return (wide >> 16 & 0x8000) | (wide >> 23 & exponent) | (wide >> 8 & 0x7FFF & ~exponent);
}

/// The matrix unit's small integers pose as fp16 values with this exponent.
inline constexpr uint32_t kInt8Exponent = 16 << 23;

constexpr int32_t fromSignMagnitude(uint32_t bits) {
  auto magnitude = static_cast<int32_t>(bits & ~kSign);
  return bits & kSign ? -magnitude : magnitude;
}

constexpr uint32_t toSignMagnitude(uint32_t twosComplement) {
  return twosComplement & kSign ? -twosComplement | kSign : twosComplement;
}

/// Adds to a sign-magnitude integer, and saturates.
constexpr uint32_t addSaturating(uint32_t bits, int64_t addend) {
  int64_t sum = fromSignMagnitude(bits) + addend;
  int64_t magnitude = sum < 0 ? -sum : sum;
  return (sum < 0 ? kSign : 0) | (magnitude > INT32_MAX ? INT32_MAX : static_cast<uint32_t>(magnitude));
}

/// Orders floats and sign-magnitude integers, with -0 below +0 and NaNs at the ends.
constexpr int32_t orderKey(uint32_t bits) { return static_cast<int32_t>(bits & kSign ? bits ^ ~kSign : bits); }

} // namespace tilewright::simulator::coprocessor
