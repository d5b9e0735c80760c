// Comparison, rounding, division and roots.
#include "codegen/vector/Coefficients.h"
#include "codegen/vector/Functions.h"

#include <cmath>

namespace tilewright::vector {
namespace {

using enum LaneOpcode;

/// Whether a subtraction shows the order. It does not if infinities cancel, or if the difference is denormal.
bool canSubtract(Lanes a, Lanes b) {
  return llvm::any_of(std::array{a.knownFloat(), b.knownFloat()}, [](std::optional<float> value) {
    return value && std::isfinite(*value) && (*value == 0 || std::abs(*value) >= 0x1p-100F);
  });
}

Lanes difference(Lanes a, Lanes b) { return b.knownFloat() == 0.0F ? flushed(a) : a - b; }

/// Whether the value is never a NaN that a sort would put at the unwanted end.
bool keepsItsNan(Lanes x, bool wantsGreater) {
  if (std::optional<float> value = x.knownFloat())
    return !std::isnan(*value);
  if (x.definition().opcode == Rotate)
    return keepsItsNan(x.input(0), wantsGreater);
  return x.builder->hasFact(x, wantsGreater ? Fact::NoNegativeNan : Fact::NoPositiveNan);
}

/// The greater and then the lesser if `wantsGreater`, or else the reverse. A NaN goes to the end that its sign names.
std::pair<Lanes, Lanes> wantedAndOther(Lanes a, Lanes b, bool wantsGreater) {
  // A constant goes on the side that is not wanted, so that it can stay in a read-only register.
  if (wantsGreater ? b.knownBits() : a.knownBits())
    std::swap(a, b);
  llvm::SmallVector<Lanes, 4> sorted = a.builder->add(Sort, {a, b}, {}, 2);
  return {sorted[wantsGreater], sorted[!wantsGreater]};
}

/// A NaN in the result gets the sign that wins the next sort, so the later steps of a reduction need no test.
Lanes extreme(Lanes a, Lanes b, bool wantsGreater, Accuracy accuracy) {
  auto [wanted, other] = wantedAndOther(a, b, wantsGreater);
  if (accuracy == Accuracy::Coarse)
    return wanted;
  if (!keepsItsNan(a, wantsGreater) || !keepsItsNan(b, wantsGreater))
    wanted = choose(isNan(other), wantsGreater ? kNanBits : kSignBit | kNanBits, wanted);
  a.builder->addFact(wanted, wantsGreater ? Fact::NoNegativeNan : Fact::NoPositiveNan);
  return wanted;
}

Lanes extremeNumber(Lanes a, Lanes b, bool wantsGreater) {
  auto [wanted, other] = wantedAndOther(a, b, wantsGreater);
  return choose(isNan(wanted), other, wanted);
}

/// Corrects the quotient by its residue. SFPMAD keeps three more bits of a product than a float has, which brings
/// the result within a quarter of a unit before it is rounded.
Lanes refineQuotient(Lanes a, Lanes b, Lanes inverse) {
  Lanes estimate = a * inverse;
  return mad(mad(estimate, -b, a), inverse, estimate);
}

Lanes divideByConstant(Lanes a, Lanes b, Accuracy accuracy) {
  Lanes inverse = Operand(1 / *b.knownFloat()).in(a.builder);
  if (accuracy == Accuracy::Coarse || (*b.knownBits() & 0x7FFFFF) == 0)
    return a * inverse;
  Lanes refined = refineQuotient(a, b, inverse);
  return choose(isNegative(addIntegers(apply(BiasedExponent, {refined}), -255)), refined, a * inverse);
}

/// 1/sqrt(x) to 13 bits. Halving and negating the bits gives 3.5%, and a step of third order follows.
Lanes estimateRsqrt(Lanes x) {
  Lanes y = subtractIntegers(0x5F376430, x >> 1);
  Lanes error = mad(x * y, y, -1.0F);
  return mad(y * error, mad(error, 0.375F, -0.5F), y);
}

Lanes nanIfNegative(Lanes x, Lanes result) { return choose(isNegative(flushed(x)), kNanBits, result); }

} // namespace

Condition isNan(Lanes x) { return !isNegative(subtractIntegers(magnitude(x), kInfinityBits + 1)); }
Condition isInfinite(Lanes x) { return isZero(magnitude(x) ^ kInfinityBits); }
Condition isBelowOne(Lanes x) { return isNegative(apply(Exponent, {x})); }

Condition areNumbers(Lanes a, Lanes b) { return !isNan(a) & !isNan(b); }

Condition isLessNumber(Lanes a, Lanes b) {
  if (canSubtract(a, b))
    return isNegative(difference(a, b));
  // A fixed order lets all comparisons of these two values share one SFPSWAP.
  Lanes top = a.id < b.id ? greater(flushed(a), flushed(b)) : greater(flushed(b), flushed(a));
  return !isZero(top ^ flushed(a));
}

Condition isEqualNumber(Lanes a, Lanes b) {
  return isZero(canSubtract(a, b) ? difference(a, b) : flushed(a) ^ flushed(b));
}

Condition isEqualFloat(Lanes a, Lanes b) {
  if (a == b)
    return !isNan(a);
  return canSubtract(a, b) ? isEqualNumber(a, b) : !isNan(a.knownBits() ? a : b) & isEqualNumber(a, b);
}

Lanes maximum(Lanes a, Lanes b, Accuracy accuracy) { return extreme(a, b, true, accuracy); }
Lanes minimum(Lanes a, Lanes b, Accuracy accuracy) { return extreme(a, b, false, accuracy); }
Lanes maximumNumber(Lanes a, Lanes b) { return extremeNumber(a, b, true); }
Lanes minimumNumber(Lanes a, Lanes b) { return extremeNumber(a, b, false); }

Lanes roundEven(Lanes x) {
  // From 2^23 on, floats are whole.
  Lanes rounded = withSign(magnitude(x) + 0x1p23F - 0x1p23F, x);
  return choose(isNegative(addIntegers(apply(Exponent, {x}), -23)), rounded, x);
}

Lanes floor(Lanes x) {
  Lanes nearest = roundEven(x);
  return choose(isNegative(x - nearest), nearest - 1.0F, nearest);
}

Lanes reciprocal(Lanes x, int steps) {
  if (auto value = x.knownFloat())
    return Operand(1 / *value).in(x.builder);
  // Negating the bits negates the logarithm, to within 5%.
  Lanes inverse = subtractIntegers(0x7EF311C3, x);
  for (int step = 0; step < steps; ++step)
    inverse = mad(mad(-x, inverse, 1.0F), inverse, inverse);
  return inverse;
}

Lanes divide(Lanes a, Lanes b, Accuracy accuracy) {
  if (auto value = b.knownFloat(); value && std::abs(*value) > 0x1p-64F && std::abs(*value) < 0x1p64F)
    return divideByConstant(a, b, accuracy);
  // Inverting the bits of 2^e gives -2^(1 - e), and swaps zero with infinity.
  if (accuracy == Accuracy::Coarse) {
    if (auto value = a.knownFloat(); value && std::abs(*value) > 0x1p-64F) {
      Lanes scale = apply(SetMantissa, {~b}, 0);
      Lanes inverse = polynomial(apply(CopyMantissa, {b, 1.0F}), kCoarseReciprocal);
      return (value == 1.0F ? inverse : a * inverse) * scale;
    }
    // The inverse is below 1. A large scale joins it before the dividend does, and a small one after.
    Lanes inverse = withSign(polynomial(apply(CopyMantissa, {b, 1.0F}), kCoarseReciprocal), b);
    llvm::SmallVector<Lanes, 4> scales =
        a.builder->add(Sort, {~b & kInfinityBits, a.builder->constant(kOneBits)}, {}, 2);
    return scales[1] * inverse * a * scales[0];
  }
  Lanes divisor = apply(SetExponent, {b}, 128);
  Lanes half = refineQuotient(apply(SetExponent, {a}, 127), divisor, reciprocal(divisor, 2));
  // With the larger scale first, nothing overflows or underflows unless the result does.
  llvm::SmallVector<Lanes, 4> scales = a.builder->add(Sort, {a & kInfinityBits, ~b & kInfinityBits}, {}, 2);
  Lanes result = half * scales[1] * scales[0];
  return choose(areNumbers(a, b), result, kNanBits);
}

Lanes floatRemainder(Lanes a, Lanes b) {
  // With the significands as integers, this is a * 2^gap modulo b. The gap is below 256, so the power takes three
  // squarings from 2^(gap / 8).
  Lanes modulus = apply(Significand, {b});
  Lanes gap = subtractIntegers(apply(BiasedExponent, {a}), apply(BiasedExponent, {b}));
  Lanes power = remainder(a.builder->constant(1) << (gap >> 3), modulus, Signedness::Unsigned);
  for (int squaring = 0; squaring < 3; ++squaring)
    power = multiplyModulo(power, power, modulus);
  Lanes rest = remainder(apply(Significand, {a}) << (gap & 7), modulus, Signedness::Unsigned);
  Lanes scaled = toFloat(multiplyModulo(rest, power, modulus)) * 0x1p-23F * (b & kInfinityBits);
  Lanes result = choose(isNegative(gap), a, withSign(scaled, a));
  Condition isDefined = !isZero(apply(BiasedExponent, {a}) ^ 255) & !isZero(flushed(b)) & !isNan(b);
  return choose(isDefined, result, kNanBits);
}

Lanes sqrt(Lanes x, Accuracy accuracy) {
  Lanes inverse = estimateRsqrt(x), root = x * inverse;
  if (accuracy == Accuracy::Precise) {
    // The first step cannot underflow. The second makes the roots of squares exact.
    root = mad(root * -0.5F, mad(root, inverse, -1.0F), root);
    root = mad(mad(-root, root, x), inverse * 0.5F, root);
  }
  return nanIfNegative(x, choose(isZero(x ^ kInfinityBits), x, root));
}

Lanes rsqrt(Lanes x, Accuracy accuracy) {
  Lanes y = estimateRsqrt(x);
  if (accuracy == Accuracy::Precise)
    y = mad(y * -0.5F, mad(x * y, y, -1.0F), y);
  y = choose(isZero(x ^ kInfinityBits), 0.0F, y);
  y = choose(isZero(flushed(x)), withSign(kInfinityBits, x), y);
  return nanIfNegative(x, y);
}

} // namespace tilewright::vector
