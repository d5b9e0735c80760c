// The vector unit has no integer multiplier, so products are made of floats that are small enough to be exact.
#include "codegen/vector/Functions.h"

namespace tilewright::vector {
namespace {

using enum LaneOpcode;

constexpr int kLimbBits = 11;

/// Column `column` of the long multiplication of three limbs by three. It is below 2^23, and stands in the mantissa.
Lanes productColumn(Lanes a, Lanes b, int column) {
  auto limb = [](Lanes x, int index) {
    Lanes shifted = x >> (kLimbBits * index);
    return toFloat(index == 2 ? shifted : shifted & ((1 << kLimbBits) - 1));
  };
  Lanes sum = Operand(0x1p23F).in(a.builder);
  for (int index = std::max(0, column - 2); index <= std::min(2, column); ++index) {
    Lanes left = limb(a, index), right = limb(b, column - index);
    if (left.knownBits() != 0U && right.knownBits() != 0U)
      sum = mad(left, right, sum);
  }
  return sum;
}

/// A quotient that is never too large: the reciprocal is lowered by more than the rounding errors can add.
Lanes estimateQuotient(Lanes dividendAsFloat, Lanes divisor) {
  Lanes inverse = reciprocal(integerToFloat(divisor, Signedness::Unsigned), 3) * (1 - 0x1p-21F);
  return floatToInteger(dividendAsFloat * inverse, Signedness::Unsigned);
}

struct Division {
  Lanes quotient, remainder;
};

/// Each estimate gains 20 bits, and the last leaves the quotient at most one short.
Division divideUnsigned(Lanes a, Lanes b, int estimates = 2) {
  if (b.knownBits() && llvm::isPowerOf2_32(*b.knownBits()))
    return {a >> llvm::Log2_32(*b.knownBits()), a & (*b.knownBits() - 1)};
  Division division{a.builder->constant(0), a};
  for (int round = 0; round < estimates; ++round) {
    Lanes part = estimateQuotient(integerToFloat(division.remainder, Signedness::Unsigned), b);
    division = {addIntegers(division.quotient, part), subtractIntegers(division.remainder, multiplyLow(part, b))};
  }
  Condition done = isLess(division.remainder, b, Signedness::Unsigned);
  return {choose(done, division.quotient, addIntegers(division.quotient, 1)),
          choose(done, division.remainder, subtractIntegers(division.remainder, b))};
}

Lanes absolute(Lanes x) { return x.knownNonNegative() ? x : apply(Absolute, {x}); }

Lanes negateIf(const Condition &condition, Lanes x) { return choose(condition, subtractIntegers(0, x), x); }

} // namespace

Condition isLess(Lanes a, Lanes b, Signedness signedness) {
  // The difference cannot overflow where the top bits agree. Elsewhere they decide.
  bool isSigned = signedness == Signedness::Signed;
  Lanes difference = subtractIntegers(a, b), decider = isSigned ? a : b, other = isSigned ? b : a;
  if (decider.knownNonNegative())
    return isNegative(difference) & !isNegative(other);
  if (other.knownNonNegative())
    return isNegative(difference) | isNegative(decider);
  return isNegative(((difference ^ decider) & (a ^ b)) ^ difference);
}

Lanes extremeInteger(Lanes a, Lanes b, bool wantsGreater, Signedness signedness) {
  // Sign and magnitude is the reverse of signed order if both have the top bit, and of unsigned order if either has.
  llvm::SmallVector<Lanes, 4> sorted = a.builder->add(Sort, {a, b}, {}, 2);
  if (signedness == Signedness::Signed && (a.knownNonNegative() || b.knownNonNegative()))
    return sorted[wantsGreater];
  return choose(isNegative(sorted[signedness == Signedness::Signed]), sorted[!wantsGreater], sorted[wantsGreater]);
}

Lanes shiftRightSigned(Lanes x, Lanes count) {
  Lanes signs = subtractIntegers(0, x >> 31);
  return ((x ^ signs) >> count) ^ signs;
}

Lanes multiplyLow(Lanes a, Lanes b) {
  if (a.knownBits())
    std::swap(a, b);
  if (b.knownBits() && llvm::isPowerOf2_32(*b.knownBits()))
    return a << llvm::Log2_32(*b.knownBits());
  Lanes sum = apply(Mantissa, {productColumn(a, b, 0)});
  // The shifts push the exponents out.
  for (int column : {1, 2})
    sum = addIntegers(sum, productColumn(a, b, column) << (kLimbBits * column));
  return sum;
}

Lanes multiplyHigh(Lanes a, Lanes b) {
  auto column = [&](int index) { return apply(Mantissa, {productColumn(a, b, index)}); };
  Lanes sum = column(0);
  for (int index : {1, 2})
    sum = addIntegers(sum >> kLimbBits, column(index));
  sum = sum >> (32 - 2 * kLimbBits);
  for (int index : {3, 4})
    sum = addIntegers(sum, column(index) << (kLimbBits * index - 32));
  return sum;
}

Lanes quotient(Lanes a, Lanes b, Signedness signedness) {
  if (signedness == Signedness::Unsigned)
    return divideUnsigned(a, b).quotient;
  Lanes result = divideUnsigned(absolute(a), absolute(b)).quotient;
  return negateIf(isNegative(a ^ b), result);
}

Lanes remainder(Lanes a, Lanes b, Signedness signedness) {
  if (signedness == Signedness::Unsigned)
    return divideUnsigned(a, b).remainder;
  return negateIf(isNegative(a), divideUnsigned(absolute(a), absolute(b)).remainder);
}

Lanes multiplyModulo(Lanes a, Lanes b, Lanes modulus) {
  // The estimate is short by less than 32, so what remains fits a word even though the products do not.
  Lanes multiple = multiplyLow(estimateQuotient(toFloat(a) * toFloat(b), modulus), modulus);
  return divideUnsigned(subtractIntegers(multiplyLow(a, b), multiple), modulus, 1).remainder;
}

Lanes integerToFloat(Lanes x, Signedness signedness) {
  if (x.knownNonNegative())
    return toFloat(x);
  // Both halves convert exactly, so the sum rounds once.
  Lanes high = signedness == Signedness::Signed ? toFloat((x >> 16) ^ 0x8000) - 32768.0F : toFloat(x >> 16);
  return mad(high, 65536.0F, toFloat(x & 0xFFFF));
}

Lanes floatToInteger(Lanes x, Signedness signedness) {
  Lanes whole = apply(Significand, {x}) << addIntegers(apply(Exponent, {x}), -23);
  whole = choose(isBelowOne(x), 0, whole);
  return signedness == Signedness::Signed ? negateIf(isNegative(x), whole) : whole;
}

} // namespace tilewright::vector
