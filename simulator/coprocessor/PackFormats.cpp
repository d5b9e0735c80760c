#include "simulator/coprocessor/PackFormats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace tilewright::simulator::coprocessor {
namespace {

using enum DataFormat;
using wormhole::kRowWidth;

/// A wide value with six bits of mantissa, which is what a block format's largest member keeps.
constexpr uint32_t kBlockBits = 0xFFFE0000;

template <typename Function>
void transform(absl::Span<uint32_t> values, Function function) {
  for (uint32_t &value : values)
    value = function(value);
}

template <typename Stored, typename Function>
void append(absl::Span<const uint32_t> values, std::vector<uint8_t> &data, Function function) {
  size_t start = data.size();
  data.resize(start + values.size() * sizeof(Stored));
  uint8_t *to = data.data() + start;
  for (uint32_t value : values) {
    auto stored = static_cast<Stored>(function(value));
    std::memcpy(to, &stored, sizeof(stored));
    to += sizeof(stored);
  }
}

void appendBlock(const uint32_t *values, uint32_t bits, std::vector<uint8_t> &data, std::vector<uint8_t> &exponents) {
  uint32_t shared = 0, packed = 0;
  for (uint32_t i = 0; i < kRowWidth; ++i)
    shared = std::max(shared, exponentOf(values[i]));
  exponents.push_back(shared);
  for (uint32_t i = 0; i < kRowWidth; ++i) {
    uint32_t digits = values[i] & kExponent ? (values[i] >> 16 & 0x7F) | 0x80 : 0;
    uint32_t magnitude =
        std::min(((digits >> std::min(shared - exponentOf(values[i]), 8U)) + 1) >> 1, 127U) >> (8 - bits);
    packed |= (magnitude ? magnitude | values[i] >> 31 << (bits - 1) : 0) << i * bits % 8;
    if ((i + 1) * bits % 8 == 0)
      data.push_back(std::exchange(packed, 0));
  }
}

uint32_t addFp32(uint32_t old, uint32_t value) {
  float sum = std::bit_cast<float>(flushKeepingSign(old)) + std::bit_cast<float>(flushKeepingSign(value));
  return std::isnan(sum) ? 0x7FC00000 : flushKeepingSign(std::bit_cast<uint32_t>(sum));
}

uint32_t addInt32(uint32_t old, uint32_t value) {
  int64_t addend = fromSignMagnitude(value);
  return fromSignMagnitude(old) + addend == INT32_MIN ? 0 : addSaturating(old, addend);
}

/// A 16-bit float in which every exponent but zero is ordinary.
struct HalfFormat {
  int mantissaBits, bias;

  double decode(uint32_t bits) const {
    int exponent = static_cast<int>(bits & 0x7FFF) >> mantissaBits, one = 1 << mantissaBits;
    double magnitude = exponent ? std::ldexp(one + bits % one, exponent - bias - mantissaBits) : 0;
    return bits & 0x8000 ? -magnitude : magnitude;
  }
  /// Of the magnitude, to nearest and even. It may not fit.
  uint32_t encode(double value) const {
    int exponent = std::ilogb(value);
    return ((exponent + bias - 1) << mantissaBits) + std::lrint(std::ldexp(std::fabs(value), mantissaBits - exponent));
  }
};

uint32_t addBf16(uint32_t old, uint32_t value) {
  constexpr uint32_t kInfinity = 0x7F80;
  if ((value & 0x7FFF) == kInfinity)
    return (old ^ value) == 0x8000 ? 0x7FC0 : value;
  if ((old & 0x7FFF) >= kInfinity)
    return (old & 0x8000) | kInfinity;
  HalfFormat format{7, 127};
  double sum = format.decode(old) + format.decode(value);
  return (std::signbit(sum) ? 0x8000 : 0) | (std::fabs(sum) < 0x1p-126 ? 0 : std::min(format.encode(sum), kInfinity));
}

/// The adder's exponent wraps round on a deep cancellation, which then saturates.
uint32_t addFp16(uint32_t old, uint32_t value) {
  constexpr uint32_t kLargest = 0x7FFF;
  HalfFormat format{10, 15};
  double sum = format.decode(old) + format.decode(value), size = std::fabs(sum);
  uint32_t sign = std::signbit(sum) ? 0x8000 : 0;
  if (sum == 0)
    return (old >> 10 & 31) >= 30 ? kLargest : sign;
  return sign | (size < 0x1p-15 ? kLargest : size < 0x1p-14 ? 0 : std::min(format.encode(sum), kLargest));
}

template <typename Stored, uint32_t Add(uint32_t, uint32_t)>
void addEach(absl::Span<const uint8_t> data, uint8_t *l1) {
  for (size_t i = 0; i < data.size(); i += sizeof(Stored)) {
    Stored old, value;
    std::memcpy(&old, l1 + i, sizeof(Stored));
    std::memcpy(&value, data.data() + i, sizeof(Stored));
    old = Add(old, value);
    std::memcpy(l1 + i, &old, sizeof(Stored));
  }
}

} // namespace

void EarlyConversion::apply(absl::Span<uint32_t> values) const {
  if (format == Int16 && from32Bits)
    transform(values, [](uint32_t value) { return toCell(value, false); });
  if (format == Int16 || format == Int32)
    return;
  if (!from32Bits)
    transform(values, [isShort = hasShortExponent(format)](uint32_t cell) { return fromCell(cell, isShort); });
  if (format == Int8) {
    uint32_t limit = isUnsigned ? 255 : 127;
    return transform(values, [&](uint32_t value) {
      uint32_t magnitude = raw ? value & limit : std::min(((value << 1 >> integerShift) + 1) >> 1, limit);
      return isUnsigned ? (raw || !(value & kSign) ? magnitude : 0) : (value & kSign) | magnitude;
    });
  }
  uint32_t kept = ~0U;
  if (format == Bfp8 || format == Bfp8a)
    kept = raw ? kBf16Bits : kBlockBits;
  else if (format == Fp8)
    kept = 0xFFE00000;
  else if (format == Fp16 || (!raw && (format == Tf32 || toTf32)))
    kept = kTf32Bits;
  else if (format == Bf16)
    kept = kBf16Bits;
  if (raw || kept == ~0U)
    transform(values, [=](uint32_t value) { return value & kept; });
  else if (hasShortExponent(format))
    transform(values, [=](uint32_t value) {
      return (value | ~kept | ~kFp16Bits | kSign) == ~0U ? value & kept : roundMantissa(value, kept);
    });
  else if (format == Bfp8)
    transform(values, [=](uint32_t value) { return roundMantissa(flushToZero(value), kept); });
  else
    transform(values, [=](uint32_t value) { return roundMantissa(value, kept); });
}

void encode(absl::Span<uint32_t> values, DataFormat from, DataFormat to, std::vector<uint8_t> &data,
            std::vector<uint8_t> &exponents) {
  if (to != Int8 && hasShortExponent(from) != hasShortExponent(to))
    transform(values, hasShortExponent(to) ? shortenExponent : lengthenExponent);
  switch (to) {
  case Fp32:
  case Int32:
    return append<uint32_t>(values, data, std::identity());
  case Tf32:
    return append<uint32_t>(values, data, [](uint32_t value) { return value & kTf32Bits; });
  case Bf16:
    return append<uint16_t>(values, data, [narrows = bitsOf(from) == 32](uint32_t value) {
      return (narrows ? flushKeepingSign(value) : value) >> 16;
    });
  case Fp16:
    return append<uint16_t>(values, data, narrowFp16);
  case Int16:
    return append<uint16_t>(values, data, std::identity());
  case Fp8:
    return append<uint8_t>(values, data, [](uint32_t value) { return narrowFp16(value) >> 8; });
  case Int8:
    return append<uint8_t>(values, data, [](uint32_t value) { return value >> 31 << 7 | value; });
  default:
    for (size_t first = 0; first < values.size(); first += kRowWidth)
      appendBlock(&values[first], bitsOf(to), data, exponents);
  }
}

void accumulate(DataFormat format, absl::Span<const uint8_t> data, uint8_t *l1) {
  switch (format) {
  case Bf16:
    return addEach<uint16_t, addBf16>(data, l1);
  case Fp16:
    return addEach<uint16_t, addFp16>(data, l1);
  case Int32:
    return addEach<uint32_t, addInt32>(data, l1);
  default:
    return addEach<uint32_t, addFp32>(data, l1);
  }
}

} // namespace tilewright::simulator::coprocessor
