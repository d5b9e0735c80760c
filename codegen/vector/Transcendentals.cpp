#include "codegen/vector/Coefficients.h"
#include "codegen/vector/Functions.h"

#include <cmath>
#include <numbers>

namespace tilewright::vector {
namespace {

using enum LaneOpcode;
using enum Accuracy;
using llvm::ArrayRef;

// The high part has nine bits, so its product with an exponent is exact.
constexpr float kLn2High = 355.0F / 512, kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
constexpr float kLog2E = std::numbers::log2e_v<float>;
// The exponential of this flushes to zero.
constexpr float kExpFloor = -88.0F;

/// The first twelve bits. The product of two such numbers is exact.
Lanes highHalf(Lanes x) { return x & 0xFFFFF000; }

/// Gives a NaN back that a clamp has lost.
Lanes keepNan(Lanes x, Lanes result, Accuracy accuracy) {
  return accuracy == Precise ? choose(isNan(x), x, result) : result;
}

/// `x + x^2 p(x)` and `x + x^3 p(x^2)`, which keep the relative error small near zero.
Lanes nearIdentity(Lanes x, ArrayRef<float> coefficients) { return mad(polynomial(x, coefficients) * x, x, x); }
Lanes oddNearIdentity(Lanes x, ArrayRef<float> coefficients) {
  return mad(polynomial(x * x, coefficients) * (x * x), x, x);
}

/// `exp(high + low)`, for a sum of at least `kExpFloor`. Rounding the power of two down makes its range that of
/// normal floats: the conversion to a byte then gives the exponents of zero and infinity just where they are due.
Lanes expOfSum(Lanes high, std::optional<Lanes> low = std::nullopt) {
  Lanes biased = apply(ToByte, {mad(low ? high + *low : high, kLog2E, 126.5F)});
  Lanes power = toFloat(biased) - 127.0F;
  Lanes rest = mad(power, -kLn2High, high);
  rest = mad(power, -kLn2Low, low ? rest + *low : rest);
  return mad(polynomial(rest, kExp), rest, 1.0F) * (biased << 23);
}

/// `-factor * weight * 2^(x - 383)` as two factors. Between 256 and 512 a float is fixed point, so a shift turns its
/// whole part into an exponent.
std::pair<Lanes, Lanes> exp2OfFixedPoint(Lanes x, Operand factor, float weight) {
  auto coefficients = llvm::map_to_vector(kCoarseMantissaExp2, [&](float coefficient) { return weight * coefficient; });
  Lanes fields = x << 8, fraction = apply(SetExponent, {fields}, 127);
  Lanes scaled = apply(SetMantissa, {fields}, 0) * factor;
  return {scaled, polynomial(fraction, coefficients)};
}

/// `exp(-scale * x^2)`, for a power of two `scale`. Rounding the square would cost its size in units of the result.
Lanes gaussian(Lanes x, float scale) {
  Lanes high = highHalf(x), rest = (high - x) * (high + x);
  return expOfSum(high * -scale * high, scale == 1 ? rest : rest * scale);
}

/// `x` as `2^power * mantissa`, with the mantissa between the square roots of 1/2 and 2.
struct Scaled {
  Lanes power, mantissa;
  /// A float with the exponent `power`.
  Lanes carrier;

  explicit Scaled(Lanes x) {
    constexpr uint32_t kRootHalf = 0x3F3504F3;
    carrier = addIntegers(x, 0x3F800000 - kRootHalf);
    power = toFloat(apply(BiasedExponent, {carrier})) - 127.0F;
    mantissa = addIntegers(apply(Mantissa, {carrier}), kRootHalf);
  }
};

/// `log(x)`, for `x = 2^power * (1 + fraction)`.
Lanes logOfParts(Lanes x, Lanes power, Lanes fraction, Accuracy accuracy) {
  Lanes result = accuracy == Coarse ? mad(power, std::numbers::ln2_v<float>, nearIdentity(fraction, kCoarseLog1p))
                                    : mad(power, kLn2High, mad(power, kLn2Low, nearIdentity(fraction, kLog1p)));
  Lanes plain = flushed(x);
  result = choose(isNegative(addIntegers(apply(BiasedExponent, {plain}), -255)), result, plain);
  result = choose(isNegative(plain), kNanBits, result);
  return choose(isZero(plain), kSignBit | kInfinityBits, result);
}

/// An odd function that reaches 1 at `limit`.
Lanes saturating(Lanes x, float limit, ArrayRef<float> coefficients) {
  Lanes size = lesser(magnitude(x), limit);
  return withSign(lesser(polynomial(size, coefficients) * size, 1.0F), x);
}

/// The top 64 bits of `|x| / pi` modulo 2 (Payne and Hanek): only a window of the bits of 1/pi affects them.
std::pair<Lanes, Lanes> halfTurns(Lanes x) {
  Lanes offset = addIntegers(apply(Exponent, {x}), 40);
  llvm::SmallVector<Lanes, 4> words;
  for (int index = 0; index < 4; ++index)
    words.push_back(x.builder->constant(kInversePi[index]));
  for (size_t first = 1; first + 4 <= std::size(kInversePi); ++first) {
    Condition reached = !isNegative(addIntegers(offset, -32 * static_cast<int>(first)));
    for (int index = 0; index < 4; ++index)
      words[index] = choose(reached, kInversePi[first + index], words[index]);
  }
  Lanes places = offset & 31;
  for (int index = 0; index < 3; ++index)
    words[index] = (words[index] << places) | (words[index + 1] >> 1 >> (places ^ 31));
  Lanes significand = choose(isNegative(offset), 0, apply(Significand, {x}));
  Lanes carried = multiplyHigh(significand, words[2]);
  Lanes low = addIntegers(multiplyLow(significand, words[1]), carried);
  Lanes high = multiplyHigh(significand, words[1]);
  high = addIntegers(high, multiplyLow(significand, words[0]));
  return {choose(isLess(low, carried, Signedness::Unsigned), addIntegers(high, 1), high), low};
}

/// The angle from 0 to pi/2 whose sine has the same size as that of so many half turns.
Lanes firstQuadrant(Lanes high, Lanes low) {
  Lanes mirror = subtractIntegers(0, high << 1 >> 31);
  constexpr double kUnit = std::numbers::pi * 0x1p-31;
  Lanes fine = toFloat((low ^ mirror) >> 1) * static_cast<float>(kUnit * 0x1p-31);
  return mad(toFloat((high ^ mirror) & 0x3FFFFFFF), static_cast<float>(kUnit), fine);
}

Lanes nanUnlessFinite(Lanes x, Lanes result) {
  return choose(isZero(addIntegers(apply(BiasedExponent, {x}), -255)), kNanBits, result);
}

/// `log(x)` to about 30 bits, as a high half and a rest. It is `2 atanh((m - 1) / (m + 1))` for the mantissa `m`.
std::pair<Lanes, Lanes> extendedLog(Lanes x) {
  Scaled parts(x);
  Lanes above = parts.mantissa - 1.0F, below = parts.mantissa + 1.0F, inverse = reciprocal(below, 3);
  Lanes ratioHigh = highHalf(above * inverse), belowHigh = highHalf(below);
  Lanes residue = mad(-ratioHigh, belowHigh, above);
  Lanes ratioLow = mad(-ratioHigh, parts.mantissa - (belowHigh - 1.0F), residue) * inverse;
  Lanes ratio = ratioHigh + ratioLow, square = ratio * ratio;
  Lanes small = mad(parts.power, kLn2Low, mad(polynomial(square, kAtanh) * square, ratio, ratioLow) * 2.0F);
  Lanes whole = parts.power * kLn2High;
  Lanes high = highHalf(mad(ratioHigh, 2.0F, whole) + small);
  return {high, mad(ratioHigh, 2.0F, whole - high) + small};
}

/// `x^y`, for `x` not negative and neither a NaN.
Lanes powOfMagnitude(Lanes x, Lanes y) {
  auto [logHigh, logLow] = extendedLog(x);
  // No larger exponent gives another result.
  Lanes bounded = withSign(lesser(magnitude(y), 0x1p32F), y), boundedHigh = highHalf(bounded);
  Lanes high = boundedHigh * logHigh, low = mad(bounded - boundedHigh, logHigh, bounded * logLow);
  Lanes result = choose(isNegative(high + low - kExpFloor), 0.0F, expOfSum(high, low));
  result = choose(isZero(flushed(x)), choose(isNegative(y), kInfinityBits, y.builder->constant(0)), result);
  return choose(isInfinite(x), choose(isNegative(y), 0.0F, x), result);
}

/// Corrects an `estimate` of `x^y` where that is a whole number, for `x` not negative. Only a whole base has such a
/// power, or a power of two with a negative exponent.
Lanes exactIfWhole(Lanes x, Lanes y, Lanes estimate) {
  constexpr int kExponentBits = 7, kMostUnitsOff = 2;
  // This inverts a power of two.
  Lanes base = choose(isNegative(y), subtractIntegers(2 * kOneBits, x), x);
  Lanes candidate = roundEven(estimate);
  if (std::optional<float> known = y.knownFloat(); !known || *known == std::floor(*known)) {
    // Repeated multiplication is exact if its result fits. The sum has the exponent in its low bits.
    Lanes count = magnitude(y) + 0x1p23F, product = x.builder->constant(kOneBits), square = base;
    for (int bit = 0; bit < kExponentBits; ++bit, square = square * square)
      product = choose(isNegative(count << (31 - bit)), product * square, product);
    candidate = choose(isZero(roundEven(y) ^ y), product, candidate);
  }
  Lanes offset = addIntegers(subtractIntegers(candidate, estimate), kMostUnitsOff);
  Condition isNear = !isNegative(offset) & !isNegative(subtractIntegers(2 * kMostUnitsOff, offset));
  return choose(isNear & isZero(roundEven(base) ^ base), candidate, estimate);
}

} // namespace

Lanes exp(Lanes x, Accuracy accuracy) {
  if (accuracy == Precise)
    return keepNan(x, expOfSum(greater(x, kExpFloor)), accuracy);
  Lanes exponent = greater(mad(x, kLog2E, 126.5F), 0.0F), biased = apply(ToByte, {exponent});
  Lanes rest = exponent - toFloat(biased);
  return polynomial(rest, kCoarseExp2) * (biased << 23);
}

Lanes decay(Lanes size, float rate) {
  // The least result has the exponent of denormals, which count as zero.
  constexpr float kOne = 383, kDeepest = 126.99F;
  Lanes fields = mad(lesser(size, kDeepest / (rate * kLog2E)), -rate * kLog2E, kOne) << 8;
  return apply(CopyExponent, {fields, polynomial(apply(SetExponent, {fields}, 127), kCoarseMantissaExp2)});
}

Lanes expm1(Lanes x, Accuracy accuracy) {
  Lanes large = exp(x, accuracy) - 1.0F;
  Lanes small = accuracy == Coarse ? nearIdentity(x, kCoarseExpm1) : nearIdentity(x, kExpm1);
  return choose(isBelowOne(x), small, large);
}

Lanes log(Lanes x, Accuracy accuracy) {
  Scaled parts(x);
  return logOfParts(x, parts.power, parts.mantissa - 1.0F, accuracy);
}

Lanes log1p(Lanes x, Accuracy accuracy) {
  // What the sum lost to rounding goes back into the fraction. Inverting the bits of 2^e gives -2^(1 - e).
  Lanes sum = x + 1.0F, lost = x - (sum - 1.0F);
  Scaled parts(sum);
  Lanes scale = apply(SetMantissa, {~parts.carrier}, 0) * -0.5F;
  return logOfParts(sum, parts.power, mad(lost, scale, parts.mantissa - 1.0F), accuracy);
}

Lanes tanh(Lanes x, Accuracy accuracy) {
  if (accuracy == Coarse)
    return saturating(x, 3.75F, kCoarseTanh);
  Lanes growth = expOfSum(lesser(magnitude(x), 10.0F) * 2.0F);
  Lanes large = withSign(mad(reciprocal(growth + 1.0F, 3), -2.0F, 1.0F), x);
  // A NaN takes the polynomial, which passes it on.
  return choose(!isBelowOne(x) & !isNan(x), large, oddNearIdentity(x, kTanh));
}

Lanes erf(Lanes x, Accuracy accuracy) {
  if (accuracy == Coarse)
    return saturating(x, 2.5F, kCoarseErf);
  Lanes large = withSign(1.0F - expOfSum(polynomial(lesser(magnitude(x), 4.0F), kErfTail)), x);
  Lanes small = polynomial(x * x, kErf) * x;
  return choose(!isBelowOne(x) & !isNan(x), large, small);
}

Lanes erfc(Lanes x, Accuracy accuracy) {
  // From here on the result is denormal.
  Lanes size = lesser(magnitude(x), 9.203125F), tail;
  if (accuracy == Coarse) {
    auto [scale, rest] = exp2OfFixedPoint(polynomial(size, kCoarseErfc), 1.0F, -1);
    tail = scale * rest;
  } else {
    Lanes inverse = reciprocal(size + 2.0F, 3);
    Lanes factor = polynomial((size - 2.0F) * inverse, kErfc) * inverse;
    tail = gaussian(size, 1) * factor;
  }
  Lanes sign = withSign(1.0F, x);
  return keepNan(x, mad(tail, sign, 1.0F - sign), accuracy);
}

Lanes gelu(Lanes x, Accuracy accuracy) {
  // From here on the result is denormal. The tail of the distribution is so sooner, and must not stand alone.
  Lanes size = lesser(magnitude(x), 13.15625F);
  if (accuracy == Coarse) {
    auto [scaled, rest] = exp2OfFixedPoint(polynomial(size, kCoarseNormalTail), size, 1.0F / 16);
    return mad(scaled, rest, greater(x, 0.0F));
  }
  Lanes inverse = reciprocal(size + 3.0F, 3);
  Lanes factor = polynomial((size - 3.0F) * inverse, kNormalTail) * inverse, decay = gaussian(size, 0.5F);
  return choose(isNegative(x) & !isNan(x), factor * -size * decay, mad(-factor, decay, 1.0F) * x);
}

Lanes roughGelu(Lanes x) {
  constexpr float kReach = 3;
  Lanes size = lesser(magnitude(x), kReach), rest = kReach - size;
  return mad(polynomial(rest, kRoughNormalTail), rest * size, greater(x, 0.0F));
}

Lanes sin(Lanes x) {
  auto [high, low] = halfTurns(x);
  Lanes angle = choose(isBelowOne(x), magnitude(x), firstQuadrant(high, low));
  return nanUnlessFinite(x, withSign(oddNearIdentity(angle, kSin), high ^ x));
}

Lanes cos(Lanes x) {
  auto [high, low] = halfTurns(x);
  high = addIntegers(high, 0x40000000);
  return nanUnlessFinite(x, withSign(oddNearIdentity(firstQuadrant(high, low), kSin), high));
}

Lanes pow(Lanes x, Lanes y) {
  if (y.knownFloat() == 2.0F)
    return x * x;
  if (y.knownFloat() == 3.0F)
    return x * x * x;
  Lanes result = exactIfWhole(magnitude(x), y, powOfMagnitude(magnitude(x), y));
  Condition isWhole = isZero(roundEven(y) ^ y);
  Lanes half = y * 0.5F;
  result = choose(isWhole & !isZero(roundEven(half) ^ half), withSign(result, x), result);
  result = choose(isNegative(flushed(x)) & !isWhole & !isInfinite(x), kNanBits, result);
  result = choose(isNan(x) | isNan(y), kNanBits, result);
  return choose(isZero(flushed(y)) | isZero(x ^ 1.0F), 1.0F, result);
}

} // namespace tilewright::vector
