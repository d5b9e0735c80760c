// Plain loops over a row's columns, free of branches so that the compiler vectorises them for each Highway target.

#include "simulator/coprocessor/MatrixArithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/coprocessor/MatrixArithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace tilewright::simulator::coprocessor::HWY_NAMESPACE {
namespace {

using wormhole::kRowWidth;

/// The exponent given to zero: so low that a product with it never sets the scale.
constexpr int32_t kNoExponent = -512;

// The multipliers take five bits of SrcA and seven of SrcB. The phase says which.
constexpr uint32_t kWidthOfA = 5;
HWY_INLINE uint32_t lowestOfA(const MatrixMode &mode) { return mode.phase & 1 ? 14 : 19; }
HWY_INLINE uint32_t lowestOfB(const MatrixMode &mode) { return mode.phase & 2 ? 13 : 17; }
HWY_INLINE uint32_t widthOfB(const MatrixMode &mode) { return mode.phase & 2 ? 4 : 7; }

/// Rows of operands, taken apart. A sign is 0 or -1.
template <uint32_t Rows>
struct Operands {
  alignas(64) int32_t sign[Rows * kRowWidth], exponent[Rows * kRowWidth], digits[Rows * kRowWidth];

  /// The digits are `width` bits of the significand, from bit `lowest` up, then scaled by 2 to the `scale`.
  HWY_INLINE void decode(const Row *rows, uint32_t count, uint32_t kept, uint32_t lowest, uint32_t width,
                         uint32_t scale) {
    for (uint32_t row = 0; row < count; ++row)
#pragma clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)
      for (uint32_t column = 0; column < kRowWidth; ++column) {
        uint32_t value = rows[row][column] & kept, i = row * kRowWidth + column;
        auto biased = static_cast<int32_t>(exponentOf(value));
        sign[i] = static_cast<int32_t>(value) >> 31;
        exponent[i] = biased ? biased : kNoExponent;
        digits[i] = biased ? ((value | kHiddenBit) >> lowest & ((1 << width) - 1)) << scale : 0;
      }
  }

  HWY_INLINE void decodeA(const MatrixMode &mode, const Row *rows, uint32_t count) {
    decode(rows, count, mode.bitsOfA, lowestOfA(mode), kWidthOfA, 0);
  }
  HWY_INLINE void decodeB(const MatrixMode &mode, const Row *rows, uint32_t count) {
    decode(rows, count, mode.bitsOfB, lowestOfB(mode), widthOfB(mode), 7 - widthOfB(mode));
  }
};

/// A fixed-point number with ten fraction bits, and its biased exponent.
struct Partial {
  int32_t exponent = 0, value = 0;
};

HWY_INLINE int32_t withSign(int32_t magnitude, int32_t sign) { return (magnitude ^ sign) - sign; }

/// Rounds value / 2^shift to the nearest integer, with ties upwards. The value has fewer than 30 bits.
HWY_INLINE int32_t roundedShift(int32_t value, int32_t shift) { return ((value * 2 >> std::min(shift, 31)) + 1) >> 1; }

/// What a mode means for the adders.
struct Adder {
  int32_t productBias, unusedBits, droppedBits, exponentLimit;
  uint32_t overflow;

  HWY_INLINE explicit Adder(const MatrixMode &mode) {
    bool fp16Result = mode.shortExponent && !mode.fp32;
    productBias = (!mode.shortExponent ? 127
                   : fp16Result        ? 15
                                       : 30 - 127) +
                  (mode.phase & 1 ? 5 : 0) + (mode.phase & 2 ? 7 : 0);
    unusedBits = mode.fp32 ? 0 : 13;
    droppedBits = mode.fp32 ? 0 : fp16Result ? 13 : 16;
    exponentLimit = fp16Result ? 32 : 255;
    overflow = fp16Result ? kFp16Bits & ~kSign : kExponent;
  }

  /// `scale` is the sum of two biased exponents.
  HWY_INLINE Partial rebias(int32_t scale, int32_t value) const {
    int32_t exponent = scale - productBias;
    return {std::max(exponent, 0), exponent > 0 ? value : 0};
  }

  /// Aligns two partial sums and a value of Dst, adds them, and rounds once.
  HWY_INLINE uint32_t accumulate(Partial first, Partial second, uint32_t old, uint32_t &errata) const {
    auto oldExponent = static_cast<int32_t>(exponentOf(old));
    auto oldDigits = static_cast<int32_t>(oldExponent ? (old & kMantissa) | kHiddenBit : 0);
    int32_t exponent = std::max(std::max(first.exponent, second.exponent), oldExponent);
    int32_t total =
        roundedShift(first.value << 13, exponent - first.exponent + unusedBits) +
        roundedShift(second.value << 13, exponent - second.exponent + unusedBits) +
        withSign(roundedShift(oldDigits, exponent - oldExponent + unusedBits), static_cast<int32_t>(old) >> 31);
    total <<= unusedBits;

    // The leading one goes to bit 30. A carry out of the rounding then lands in the exponent by itself.
    auto magnitude = static_cast<uint32_t>(total < 0 ? -total : total);
    int32_t zeros = leadingZeros(magnitude | 1);
    uint32_t digits = ((magnitude << (zeros - 1) >> (6 + droppedBits)) + 1) >> 1 << droppedBits;
    bool erratum = total == -1;
    // It spoils nothing if the right result overflows too.
    errata += erratum && exponent - 23 < exponentLimit;
    exponent += erratum ? 4 : 8 - zeros + static_cast<int32_t>(digits >> 24);

    uint32_t result = exponent >= exponentLimit ? overflow : exponent << 23 | (digits & kMantissa);
    return total == 0 || exponent <= 0 ? 0 : result | (total & kSign);
  }
};

// A product adds up two groups of eight terms. Their digits, exponents and sums fit in 16 bits, so the groups share
// each column's 32 bits, the first in the lower half.
using Words = uint32_t __attribute__((vector_size(4 * kRowWidth)));
using Halves = int16_t __attribute__((vector_size(4 * kRowWidth)));

struct Pairs {
  Halves sign, exponent, digits;
};

/// Takes apart two rows of operands as Operands does, and gives each column a value of each.
HWY_INLINE void decodePairs(Pairs &pairs, const Words &first, const Words &second, uint32_t kept, uint32_t lowest,
                            uint32_t width, uint32_t scale) {
  auto top = __builtin_bit_cast(Halves, (first & kept) >> 16 | (second & kept & 0xFFFF0000));
  auto digitsOf = (((first & kept) | kHiddenBit) >> lowest & ((1 << width) - 1)) |
                  (((second & kept) | kHiddenBit) >> lowest & ((1 << width) - 1)) << 16;
  Halves biased = top >> 7 & 0xFF, isZero = biased == 0;
  pairs = {top >> 15, biased | (isZero & kNoExponent), __builtin_bit_cast(Halves, digitsOf << scale) & ~isZero};
}

} // namespace

uint32_t matrixProduct(const MatrixMode &mode, const Row *rowsOfA, const Row *rowsOfB, Row *sums, uint32_t rows) {
  constexpr uint32_t kTerms = 8;
  Words first, second;
  Pairs a[kTerms];
  for (uint32_t k = 0; k < kTerms; ++k) {
    std::memcpy(&first, &rowsOfA[k], sizeof first);
    std::memcpy(&second, &rowsOfA[k + kTerms], sizeof second);
    // The extra bit is for rounding.
    decodePairs(a[k], first, second, mode.bitsOfA, lowestOfA(mode), kWidthOfA, 1);
  }

  alignas(64) uint32_t scales[8][kRowWidth], totals[8][kRowWidth];
  for (uint32_t row = 0; row < rows; ++row) {
    std::memcpy(&first, &rowsOfB[row], sizeof first);
    second = __builtin_shufflevector(first, first, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7);
    Pairs b;
    decodePairs(b, first, second, mode.bitsOfB, lowestOfB(mode), widthOfB(mode), 7 - widthOfB(mode));
    alignas(64) uint32_t terms[3][kRowWidth];
    std::memcpy(terms, &b, sizeof terms);
    // Broadcasts are free from memory, and the compiler would make shuffles of them.
    asm("" : "+m"(terms));

    // Each product is rounded to the scale of the largest in its group.
    Halves exponents[kTerms], scale{}, total{};
#pragma unroll
    for (uint32_t k = 0; k < kTerms; ++k) {
      exponents[k] = a[k].exponent + __builtin_bit_cast(Halves, Words{} + terms[1][k]);
      scale = __builtin_elementwise_max(scale, exponents[k]);
    }
#pragma unroll
    for (uint32_t k = 0; k < kTerms; ++k) {
      Halves product = a[k].digits * __builtin_bit_cast(Halves, Words{} + terms[2][k]);
      Halves sign = a[k].sign ^ __builtin_bit_cast(Halves, Words{} + terms[0][k]);
      product = ((product >> __builtin_elementwise_min(scale - exponents[k], Halves{} + 15)) + 1) >> 1;
      total += (product ^ sign) - sign;
    }
    std::memcpy(scales[row], &scale, sizeof scale);
    std::memcpy(totals[row], &total, sizeof total);
  }

  Adder adder(mode);
  uint32_t errata = 0;
  for (uint32_t row = 0; row < rows; ++row)
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
    for (uint32_t column = 0; column < kRowWidth; ++column) {
      auto scale = static_cast<int32_t>(scales[row][column]), total = static_cast<int32_t>(totals[row][column]);
      sums[row][column] = adder.accumulate(adder.rebias(scale & 0xFFFF, total << 16 >> 16),
                                           adder.rebias(scale >> 16, total >> 16), sums[row][column], errata);
    }
  return errata;
}

uint32_t elementwise(const MatrixMode &mode, bool multiply, const Row *rowsOfA, const Row *rowsOfB, Row *sums) {
  Operands<8> a, b;
  if (multiply) {
    a.decodeA(mode, rowsOfA, 8);
    b.decodeB(mode, rowsOfB, 8);
  } else {
    a.decode(rowsOfA, 8, mode.bitsOfA, 13, 11, 0);
    b.decode(rowsOfB, 8, mode.bitsOfB, 13, 11, 0);
  }
  Adder adder(mode);
  int32_t exponentOfOne = mode.shortExponent ? 15 : 127;
  uint32_t errata = 0;
  for (size_t row = 0; row < 8; ++row)
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
    for (size_t column = 0; column < kRowWidth; ++column) {
      size_t i = row * kRowWidth + column;
      int32_t larger = std::max(a.exponent[i], b.exponent[i]);
      int32_t sum = withSign(roundedShift(a.digits[i], larger - a.exponent[i]), a.sign[i]) +
                    withSign(roundedShift(b.digits[i], larger - b.exponent[i]), b.sign[i]);
      int32_t product = withSign(a.digits[i] * b.digits[i], a.sign[i] ^ b.sign[i]);
      int32_t scale = std::max(multiply ? a.exponent[i] + b.exponent[i] : larger + exponentOfOne, 0);
      sums[row][column] =
          adder.accumulate(adder.rebias(scale, multiply ? product : sum), {}, sums[row][column], errata);
    }
  return errata;
}

} // namespace tilewright::simulator::coprocessor::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::simulator::coprocessor {

HWY_EXPORT(matrixProduct);
HWY_EXPORT(elementwise);

uint32_t addMatrixProduct(const MatrixMode &mode, const Row *a, const Row *b, Row *sums, uint32_t rows) {
  return HWY_DYNAMIC_DISPATCH(matrixProduct)(mode, a, b, sums, rows);
}

uint32_t addElementwise(const MatrixMode &mode, bool multiply, const Row *a, const Row *b, Row *sums) {
  return HWY_DYNAMIC_DISPATCH(elementwise)(mode, multiply, a, b, sums);
}

} // namespace tilewright::simulator::coprocessor
#endif
