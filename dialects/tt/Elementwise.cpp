// The functions of tt.elementwise, as formulas over the scalar ops that the vector unit offers.

#include "tilewright/tt/Scalar.h"

#include <array>
#include <cmath>
#include <numbers>

namespace tilewright::tt {
namespace {

using std::numbers::ln2, std::numbers::pi, std::numbers::sqrt2;

Scalar exp(Scalar x) { return x.apply("math.exp"); }
Scalar sqrt(Scalar x) { return x.apply("math.sqrt"); }
Scalar log1p(Scalar x) { return x.apply("math.log1p"); }
Scalar withSignOf(Scalar x, Scalar magnitude) { return magnitude.apply("math.copysign", x); }
Scalar sigmoid(Scalar x) { return (exp(-x) + 1).reciprocal(); }
Scalar softplus(Scalar x) { return x.max(0) + log1p(exp(-x.abs())); }

Scalar sign(Scalar x) {
  Scalar rest = x.isUnsigned() ? x : (x < 0).select(x.like(-1), x);
  return (x > 0).select(x.like(1), rest);
}

/// `x * sigmoid(gate)`. The root of the exponential is still normal where the sigmoid is not but the product is.
Scalar gated(Scalar x, Scalar gate) {
  Scalar root = exp(gate.abs() * -0.5), factor = (gate < 0).select(root, 1);
  return x * factor * (factor * (root * root + 1).reciprocal());
}

/// tanh(log(1 + e)) is n / (n + 2), for n = e (e + 2). Again the root of e underflows later than the result.
Scalar mish(Scalar x) {
  Scalar root = exp(x * 0.5), power = root * root, sum = power + 2;
  return (x > 20).select(x, x * root * (root * sum / (power * sum + 2)));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the negative tail.
Scalar geluTanh(Scalar x) {
  double scale = 2 * std::sqrt(2 / pi);
  return gated(x, x * (x * x * (scale * 0.044715) + scale));
}

/// exp(|x|) / 2, which stays finite for as long as the result does.
Scalar halfExp(Scalar x) {
  Scalar root = exp(x.abs() * 0.5);
  return root * 0.5 * root;
}

Scalar cosh(Scalar x) {
  Scalar half = halfExp(x);
  return half + x.like(0.25) / half;
}

Scalar sinh(Scalar x) {
  Scalar grown = x.abs().apply("math.expm1");
  return withSignOf(x, (x.abs() > 20).select(halfExp(x), (grown + grown / (grown + 1)) * 0.5));
}

/// asinh and acosh both tend to log(2x); `argument` of log1p would overflow out there.
Scalar inverseHyperbolic(Scalar x, Scalar argument) {
  Scalar isLarge = x > 1e9;
  return log1p(isLarge.select(x, argument)) + isLarge.select(x.like(ln2), 0);
}

Scalar asinh(Scalar x) {
  Scalar square = x * x;
  return withSignOf(x, inverseHyperbolic(x.abs(), x.abs() + square / (sqrt(square + 1) + 1)));
}

Scalar acosh(Scalar x) { return inverseHyperbolic(x, x - 1 + sqrt(x - 1) * sqrt(x + 1)); }
Scalar atanh(Scalar x) { return withSignOf(x, log1p(x.abs() * 2 / (x.like(1) - x.abs())) * 0.5); }

/// Halving the angle leaves a tangent below 0.42, where nine terms of the series reach f32's precision.
Scalar atan(Scalar x) {
  Scalar isSteep = x.abs() > 1;
  Scalar tangent = isSteep.select(x.abs().reciprocal(), x.abs());
  Scalar twice = tangent / (sqrt(tangent * tangent + 1) * 0.5 + 0.5);
  Scalar step = twice * twice * -0.25, series = x.like(1.0 / 17);
  for (int power = 15; power > 0; power -= 2)
    series = series * step + 1.0 / power;
  Scalar angle = series * twice;
  return withSignOf(x, isSteep.select(x.like(pi / 2) - angle, angle));
}

Scalar atan2(Scalar y, Scalar x) {
  // Two zeros or two infinities have no quotient.
  Scalar angle = atan((y.abs() == x.abs()).select((y == 0).select(y, 1), y.abs() / x.abs()));
  return withSignOf(y, (withSignOf(x, x.like(1)) < 0).select(x.like(pi) - angle, angle));
}

Scalar roundAway(Scalar x) {
  Scalar whole = x.apply("math.trunc");
  return ((x - whole).abs() >= 0.5).select(whole + withSignOf(x, x.like(1)), whole);
}

/// The polynomials of Giles, "Approximating the erfinv function", for the middle and for the tails.
Scalar inverseErf(Scalar x) {
  constexpr double kMiddle[] = {2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
                                -0.00125372503, -0.00417768164, 0.246640727,    1.50140941};
  constexpr double kTails[] = {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                               -0.0076224613,   0.00943887047,  1.00167406,    2.83297682};
  Scalar depth = -((x.like(1) - x) * (x + 1)).apply("math.log");
  auto polynomial = [](llvm::ArrayRef<double> coefficients, Scalar at) {
    Scalar sum = at.like(coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = sum * at + coefficient;
    return sum;
  };
  Scalar factor = (depth < 5).select(polynomial(kMiddle, depth - 2.5), polynomial(kTails, sqrt(depth) - 3));
  return x * (x.abs() == 1).select(x.like(INFINITY), factor);
}

/// Adds neighbouring fields of 1, 2, 4... bits.
Scalar countOnes(Scalar x) {
  unsigned width = x.type().getIntOrFloatBitWidth();
  Scalar sums = x.asUnsigned();
  for (unsigned field = 1; field < width; field *= 2) {
    llvm::APInt mask = llvm::APInt::getSplat(width, llvm::APInt::getLowBitsSet(2 * field, field));
    Scalar low = x.constant(mlir::IntegerAttr::get(x.type(), mask));
    sums = (sums & low) + ((sums >> field) & low);
  }
  return sums;
}

/// Coarse division would take the NaN of the root for an infinity.
Scalar nanBeyondOne(Scalar x, Scalar angle) { return (x.abs() <= 1).select(angle, NAN); }

Scalar asin(Scalar x) { return nanBeyondOne(x, atan(x / sqrt((x.like(1) - x) * (x + 1)))); }
Scalar acos(Scalar x) { return nanBeyondOne(x, atan(sqrt((x.like(1) - x) / (x + 1))) * 2); }

/// The device's quotient may be one unit off, which moves a tie if it is then rounded to an integer. Halves of 12 bits
/// multiply exactly, so they give the true remainder to correct it with.
Scalar roundedQuotient(Scalar x, Scalar divisor) {
  Scalar quotient = x / divisor, rest = x;
  if (!x.type().isF32())
    return quotient;
  auto halves = [](Scalar whole) {
    Scalar high = (whole.bitcast(whole.builder().getI32Type()) & -(1 << 12)).bitcast(whole.type());
    return std::array{high, whole - high};
  };
  for (Scalar first : halves(quotient))
    for (Scalar second : halves(divisor))
      rest = rest - first * second;
  Scalar correction = rest / divisor;
  return (correction.abs() < quotient.abs()).select(quotient + correction, quotient);
}

/// The remainder with the divisor's sign.
Scalar modulo(Scalar x, Scalar divisor) {
  Scalar rest = x % divisor;
  if (x.isUnsigned())
    return rest;
  rest = ((rest != 0) & ((rest < 0) ^ (divisor < 0))).select(rest + divisor, rest);
  return x.isFloat() ? withSignOf(divisor, rest) : rest;
}

Scalar repeatedProduct(Scalar x, int count) {
  if (count < 2)
    return count ? x : x.like(1);
  Scalar half = repeatedProduct(x, count / 2);
  return count % 2 ? half * half * x : half * half;
}

/// Outside [0, 64), only bases -1, 0 and 1 have a power that fits, and for them the exponent's parity decides.
Scalar integerPower(Scalar base, Scalar exponent) {
  Scalar bits = (exponent.asUnsigned() > 63).select((exponent & 1) + 2, exponent);
  Scalar result = base.like(1), square = base;
  for (int bit = 1; bit < 64; bit *= 2) {
    result = ((bits & bit) != 0).select(result * square, result);
    square = square * square;
  }
  return ((exponent < 0) & (base.abs() != 1)).select(base.like(0), result);
}

Scalar power(Scalar base, Scalar exponent) {
  constexpr double kMostFactors = 8;
  if (std::optional<double> known = exponent.known()) {
    if (*known >= 0 && *known <= kMostFactors && *known == std::floor(*known))
      return repeatedProduct(base, static_cast<int>(*known));
    if (base.isFloat() && (*known == -1 || *known == -2))
      return repeatedProduct(base.reciprocal(), static_cast<int>(-*known));
    if (std::abs(*known) == 0.5)
      return base.apply(*known > 0 ? "math.sqrt" : "math.rsqrt");
  }
  return base.isFloat() ? base.apply("math.powf", exponent) : integerPower(base, exponent);
}

/// `arith` leaves a shift by the width or more undefined; here it shifts every bit out.
Scalar shift(Scalar x, Scalar amount, bool left) {
  unsigned last = x.type().getIntOrFloatBitWidth() - 1;
  Scalar clamped = amount.asUnsigned().min(last);
  if (!left && !x.isUnsigned())
    return x >> clamped;
  return (amount.asUnsigned() > last).select(x.like(0), left ? x << clamped : x >> clamped);
}

using enum ElementwiseFunction::Kinds;
using enum ElementwiseFunction::Form;

#define FORMULA(expression) [](Scalars x) { return expression; }
const ElementwiseFunction kFunctions[] = {
    {"abs", 1, Numbers, FORMULA(x[0].abs())},
    {"neg", 1, Numbers, FORMULA(-x[0])},
    {"sign", 1, Numbers, FORMULA(sign(x[0]))},
    {"relu", 1, Numbers, FORMULA(x[0].max(0))},
    {"not", 1, Bits, FORMULA(~x[0])},
    {"floor", 1, Floats, FORMULA(x[0].apply("math.floor"))},
    {"ceil", 1, Floats, FORMULA(x[0].apply("math.ceil"))},
    {"round", 1, Floats, FORMULA(x[0].apply("math.roundeven"))},
    {"round_away", 1, Floats, FORMULA(roundAway(x[0]))},
    {"trunc", 1, Floats, FORMULA(x[0].apply("math.trunc"))},
    {"reciprocal", 1, Floats, FORMULA(x[0].reciprocal())},
    {"sqrt", 1, Floats, FORMULA(sqrt(x[0]))},
    {"rsqrt", 1, Floats, FORMULA(x[0].apply("math.rsqrt"))},
    {"cbrt", 1, Floats, FORMULA(withSignOf(x[0], x[0].abs().apply("math.powf", x[0].like(1.0 / 3))))},
    {"exp", 1, Floats, FORMULA(exp(x[0]))},
    {"expm1", 1, Floats, FORMULA(x[0].apply("math.expm1"))},
    {"log", 1, Floats, FORMULA(x[0].apply("math.log"))},
    {"log1p", 1, Floats, FORMULA(log1p(x[0]))},
    {"erf", 1, Floats, FORMULA(x[0].apply("math.erf"))},
    {"erfc", 1, Floats, FORMULA(x[0].apply("math.erfc"))},
    {"erf_inv", 1, Floats, FORMULA(inverseErf(x[0]))},
    {"sin", 1, Floats, FORMULA(x[0].apply("math.sin"))},
    {"cos", 1, Floats, FORMULA(x[0].apply("math.cos"))},
    {"tan", 1, Floats, FORMULA(x[0].apply("math.sin") / x[0].apply("math.cos"))},
    {"asin", 1, Floats, FORMULA(asin(x[0]))},
    {"acos", 1, Floats, FORMULA(acos(x[0]))},
    {"atan", 1, Floats, FORMULA(atan(x[0]))},
    {"atan2", 2, Floats, FORMULA(atan2(x[0], x[1]))},
    {"sinh", 1, Floats, FORMULA(sinh(x[0]))},
    {"cosh", 1, Floats, FORMULA(cosh(x[0]))},
    {"tanh", 1, Floats, FORMULA(x[0].apply("math.tanh"))},
    {"asinh", 1, Floats, FORMULA(asinh(x[0]))},
    {"acosh", 1, Floats, FORMULA(acosh(x[0]))},
    {"atanh", 1, Floats, FORMULA(atanh(x[0]))},
    {"sigmoid", 1, Floats, FORMULA(sigmoid(x[0]))},
    {"softplus", 1, Floats, FORMULA(softplus(x[0]))},
    {"mish", 1, Floats, FORMULA(mish(x[0]))},
    {"gated", 2, Floats, FORMULA(gated(x[0], x[1]))},
    {"gelu", 1, Floats, FORMULA(x[0] * 0.5 * (x[0] * (-1 / sqrt2)).apply("math.erfc"))},
    {"gelu_tanh", 1, Floats, FORMULA(geluTanh(x[0]))},
    {"isnan", 1, Floats, FORMULA(x[0].isNan()), Test},
    {"isinf", 1, Floats, FORMULA(x[0].apply("math.isinf", {}, x[0].builder().getI1Type())), Test},
    {"add", 2, Numbers, FORMULA(x[0] + x[1])},
    {"sub", 2, Numbers, FORMULA(x[0] - x[1])},
    {"mul", 2, Numbers, FORMULA(x[0] * x[1])},
    {"div", 2, Numbers, FORMULA(x[0] / x[1])},
    {"div_rounded", 2, Floats, FORMULA(roundedQuotient(x[0], x[1]))},
    {"rem", 2, Numbers, FORMULA(x[0] % x[1])},
    {"mod", 2, Numbers, FORMULA(modulo(x[0], x[1]))},
    {"pow", 2, Numbers, FORMULA(power(x[0], x[1]))},
    {"max", 2, Anything, FORMULA(x[0].max(x[1]))},
    {"min", 2, Anything, FORMULA(x[0].min(x[1]))},
    {"and", 2, Bits, FORMULA(x[0] & x[1])},
    {"or", 2, Bits, FORMULA(x[0] | x[1])},
    {"xor", 2, Bits, FORMULA(x[0] ^ x[1])},
    {"clz", 1, Integers, FORMULA(x[0].apply("math.ctlz"))},
    {"popcount", 1, Integers, FORMULA(countOnes(x[0]))},
    {"shl", 2, Integers, FORMULA(shift(x[0], x[1], true))},
    {"shr", 2, Integers, FORMULA(shift(x[0], x[1], false))},
    {"eq", 2, Anything, FORMULA(x[0] == x[1]), Test},
    {"ne", 2, Anything, FORMULA(x[0] != x[1]), Test},
    {"lt", 2, Numbers, FORMULA(x[0] < x[1]), Test},
    {"le", 2, Numbers, FORMULA(x[0] <= x[1]), Test},
    {"gt", 2, Numbers, FORMULA(x[0] > x[1]), Test},
    {"ge", 2, Numbers, FORMULA(x[0] >= x[1]), Test},
    {"select", 3, Anything, FORMULA(x[0].select(x[1], x[2])), Choice},
};
#undef FORMULA

} // namespace

const ElementwiseFunction *ElementwiseFunction::find(llvm::StringRef name) {
  const auto *found = llvm::find_if(kFunctions, [&](const auto &function) { return function.name == name; });
  return found == std::end(kFunctions) ? nullptr : found;
}

} // namespace tilewright::tt
