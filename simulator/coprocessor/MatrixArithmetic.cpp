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

/// An operand, taken apart. The sign is 0 or -1.
struct Operand {
  int32_t sign, exponent, digits;
};

/// The digits are `width` bits of the significand, from bit `lowest` up, then scaled by 2 to the `scale`.
struct Decoder {
  uint32_t kept, lowest, width, scale;

  HWY_INLINE Operand operator()(uint32_t value) const {
    value &= kept;
    auto biased = static_cast<int32_t>(exponentOf(value));
    auto digits = static_cast<int32_t>(((value | kHiddenBit) >> lowest & ((1 << width) - 1)) << scale);
    return {static_cast<int32_t>(value) >> 31, biased ? biased : kNoExponent, biased ? digits : 0};
  }
};

// The multipliers take five bits of SrcA and seven of SrcB. The phase says which.
HWY_INLINE Decoder factorsOfA(const MatrixMode &mode, uint32_t scale) {
  return {mode.bitsOfA, mode.phase & 1 ? 14U : 19U, 5, scale};
}
HWY_INLINE Decoder factorsOfB(const MatrixMode &mode) {
  return mode.phase & 2 ? Decoder{mode.bitsOfB, 13, 4, 3} : Decoder{mode.bitsOfB, 17, 7, 0};
}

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

/// Takes apart two rows of operands as `decoder` would, and gives each column a value of each.
HWY_INLINE void decodePairs(Pairs &pairs, const Words &first, const Words &second, const Decoder &decoder) {
  auto [kept, lowest, width, scale] = decoder;
  auto top = __builtin_bit_cast(Halves, (first & kept) >> 16 | (second & kept & 0xFFFF0000));
  auto digitsOf = (((first & kept) | kHiddenBit) >> lowest & ((1 << width) - 1)) |
                  (((second & kept) | kHiddenBit) >> lowest & ((1 << width) - 1)) << 16;
  Halves biased = top >> 7 & 0xFF, isZero = biased == 0;
  pairs = {top >> 15, biased | (isZero & kNoExponent), __builtin_bit_cast(Halves, digitsOf << scale) & ~isZero};
}

HWY_INLINE void load(Words &words, const Row &row) { std::memcpy(&words, &row, sizeof words); }

/// The rows of a tile's padding are mostly alike, so an instruction works out only the first of each run of rows that
/// have the same operands and the same sums.
class Runs {
public:
  template <typename... Rows>
  HWY_INLINE explicit Runs(uint32_t rows, const Rows *...inputs) {
    for (uint32_t row = 1; row < rows; ++row) {
      Words differences{}, here, above;
      ((load(here, inputs[row]), load(above, inputs[row - 1]), differences |= here ^ above), ...);
      starts_ |= uint32_t{__builtin_reduce_or(differences) != 0} << row;
    }
    starts_ |= 1 << rows;
  }

  /// Calls `visit` with the first row of each run, and its length.
  template <typename Visit>
  HWY_INLINE void forEach(Visit visit) const {
    for (uint32_t row = 0, rest = starts_; rest; rest &= rest - 1) {
      uint32_t end = std::countr_zero(rest);
      visit(row, end - row);
      row = end;
    }
  }

private:
  /// A bit for each run but the first, and one for the end.
  uint32_t starts_ = 0;
};

HWY_INLINE void fillRows(Row *rows, uint32_t count, const Row &with) {
  Words words;
  load(words, with);
#pragma clang loop unroll(disable)
  for (uint32_t row = 0; row < count; ++row)
    std::memcpy(&rows[row], &words, sizeof words);
}

/// The last run of padding that a face of SrcA has multiplied. The next instructions with that face mostly repeat it.
struct LastRun {
  alignas(64) std::array<Row, kRowWidth> a;
  Row b, oldSums, newSums;
  MatrixMode mode;
  uint32_t errata;

  HWY_INLINE bool isRepeatedBy(const MatrixMode &otherMode, const Row *rowsOfA, const Row *rowsOfB, const Row *sums,
                               uint32_t rows) const {
    Words differences{};
    auto compare = [&](const Row &first, const Row &second) HWY_ATTR {
      Words left, right;
      load(left, first);
      load(right, second);
      differences |= left ^ right;
    };
    compare(b, rowsOfB[0]);
    compare(oldSums, sums[0]);
    if (mode != otherMode || __builtin_reduce_or(differences))
      return false;
    for (uint32_t row = 1; row < rows; ++row) {
      compare(b, rowsOfB[row]);
      compare(oldSums, sums[row]);
    }
#pragma unroll
    for (uint32_t row = 0; row < kRowWidth; ++row)
      compare(a[row], rowsOfA[row]);
    return !__builtin_reduce_or(differences);
  }
};
/// By the face's place in its bank. They start with a mode that no instruction has.
constinit thread_local std::array<LastRun, wormhole::kSrcRows / kRowWidth> lastRuns{};

HWY_NOINLINE uint32_t multiplyRows(const MatrixMode &mode, const Row *rowsOfA, const Row *rowsOfB, Row *sums,
                                   uint32_t rows, LastRun &last) {
  constexpr uint32_t kTerms = 8;
  Words first, second;
  Pairs a[kTerms];
#pragma unroll
  for (uint32_t k = 0; k < kTerms; ++k) {
    std::memcpy(&first, &rowsOfA[k], sizeof first);
    std::memcpy(&second, &rowsOfA[k + kTerms], sizeof second);
    // The extra bit is for rounding.
    decodePairs(a[k], first, second, factorsOfA(mode, 1));
  }

  const Runs runs(rows, rowsOfB, sums);
  alignas(64) uint32_t scales[8][kRowWidth], totals[8][kRowWidth];
  runs.forEach([&](uint32_t row, uint32_t) HWY_ATTR {
    std::memcpy(&first, &rowsOfB[row], sizeof first);
    second = __builtin_shufflevector(first, first, 8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7);
    Pairs b;
    decodePairs(b, first, second, factorsOfB(mode));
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
  });

  Adder adder(mode);
  uint32_t errata = 0;
  runs.forEach([&](uint32_t row, uint32_t count) HWY_ATTR {
    uint32_t spoilt = 0;
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
    for (uint32_t column = 0; column < kRowWidth; ++column) {
      auto scale = static_cast<int32_t>(scales[row][column]), total = static_cast<int32_t>(totals[row][column]);
      sums[row][column] = adder.accumulate(adder.rebias(scale & 0xFFFF, total << 16 >> 16),
                                           adder.rebias(scale >> 16, total >> 16), sums[row][column], spoilt);
    }
    errata += spoilt * count;
    if (count == 1)
      return;
    std::memcpy(last.a.data(), rowsOfA, sizeof last.a);
    last.b = rowsOfB[row];
    last.oldSums = sums[row + 1];
    last.newSums = sums[row];
    last.mode = mode;
    last.errata = spoilt;
    fillRows(&sums[row + 1], count - 1, sums[row]);
  });
  return errata;
}

} // namespace

uint32_t matrixProduct(const MatrixMode &mode, const Row *a, const Row *b, Row *sums, uint32_t rows) {
  LastRun &last = lastRuns[reinterpret_cast<uintptr_t>(a) / sizeof last.a % lastRuns.size()];
  if (!last.isRepeatedBy(mode, a, b, sums, rows))
    return multiplyRows(mode, a, b, sums, rows, last);
  fillRows(sums, rows, last.newSums);
  return last.errata * rows;
}

uint32_t elementwise(const MatrixMode &mode, bool multiply, const Row *rowsOfA, const Row *rowsOfB, Row *sums) {
  const Decoder decodeA = multiply ? factorsOfA(mode, 0) : Decoder{mode.bitsOfA, 13, 11, 0};
  const Decoder decodeB = multiply ? factorsOfB(mode) : Decoder{mode.bitsOfB, 13, 11, 0};
  Adder adder(mode);
  int32_t exponentOfOne = mode.shortExponent ? 15 : 127;
  uint32_t errata = 0;
  Runs(8, rowsOfA, rowsOfB, sums).forEach([&](uint32_t row, uint32_t count) HWY_ATTR {
    uint32_t spoilt = 0;
#pragma clang loop vectorize(assume_safety) interleave(disable) unroll(disable)
    for (size_t column = 0; column < kRowWidth; ++column) {
      Operand a = decodeA(rowsOfA[row][column]), b = decodeB(rowsOfB[row][column]);
      int32_t larger = std::max(a.exponent, b.exponent);
      int32_t sum = withSign(roundedShift(a.digits, larger - a.exponent), a.sign) +
                    withSign(roundedShift(b.digits, larger - b.exponent), b.sign);
      int32_t product = withSign(a.digits * b.digits, a.sign ^ b.sign);
      int32_t scale = std::max(multiply ? a.exponent + b.exponent : larger + exponentOfOne, 0);
      sums[row][column] =
          adder.accumulate(adder.rebias(scale, multiply ? product : sum), {}, sums[row][column], spoilt);
    }
    errata += spoilt * count;
    fillRows(&sums[row + 1], count - 1, sums[row]);
  });
  return errata;
}

void copyRows(const Row *from, Row *to, uint32_t rows, uint32_t nonzero, uint32_t kept, uint32_t columns) {
  for (uint32_t row = 0; row < rows; ++row)
#pragma clang loop vectorize(assume_safety) vectorize_width(16) unroll(disable)
    for (uint32_t column = 0; column < kRowWidth; ++column) {
      uint32_t value = from[row][column], old = to[row][column];
      to[row][column] = !(columns >> column & 1) ? old : value & nonzero ? value & kept : 0;
    }
}

} // namespace tilewright::simulator::coprocessor::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::simulator::coprocessor {

HWY_EXPORT(matrixProduct);
HWY_EXPORT(elementwise);
HWY_EXPORT(copyRows);

uint32_t addMatrixProduct(const MatrixMode &mode, const Row *a, const Row *b, Row *sums, uint32_t rows) {
  return HWY_DYNAMIC_DISPATCH(matrixProduct)(mode, a, b, sums, rows);
}

uint32_t addElementwise(const MatrixMode &mode, bool multiply, const Row *a, const Row *b, Row *sums) {
  return HWY_DYNAMIC_DISPATCH(elementwise)(mode, multiply, a, b, sums);
}

void moveRows(const Row *from, Row *to, uint32_t rows, uint32_t nonzero, uint32_t kept, uint32_t columns) {
  HWY_DYNAMIC_DISPATCH(copyRows)(from, to, rows, nonzero, kept, columns);
}

} // namespace tilewright::simulator::coprocessor
#endif
