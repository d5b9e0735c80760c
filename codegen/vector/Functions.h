// Scalar operations that take the vector unit several instructions. docs/numerics.md gives their errors.
#pragma once

#include "codegen/vector/Lanes.h"

namespace tilewright::vector {

/// `Coarse` results are good to about half a unit in the last place of a bf16.
enum class Accuracy : uint8_t { Precise, Coarse };
enum class Signedness : uint8_t { Signed, Unsigned };

// Integers.cpp

Condition isLess(Lanes a, Lanes b, Signedness signedness);
Lanes extremeInteger(Lanes a, Lanes b, bool wantsGreater, Signedness signedness);
Lanes shiftRightSigned(Lanes x, Lanes count);
Lanes multiplyLow(Lanes a, Lanes b);
Lanes multiplyHigh(Lanes a, Lanes b);
Lanes quotient(Lanes a, Lanes b, Signedness signedness);
Lanes remainder(Lanes a, Lanes b, Signedness signedness);
/// `a * b % modulus`, for `a` and `b` below `modulus`, which is below 2^24.
Lanes multiplyModulo(Lanes a, Lanes b, Lanes modulus);
Lanes integerToFloat(Lanes x, Signedness signedness);
Lanes floatToInteger(Lanes x, Signedness signedness);

// Floats.cpp

Condition isNan(Lanes x);
Condition isInfinite(Lanes x);
Condition isBelowOne(Lanes x);
Condition areNumbers(Lanes a, Lanes b);
/// These two hold or fail at random if either side is a NaN.
Condition isLessNumber(Lanes a, Lanes b);
Condition isEqualNumber(Lanes a, Lanes b);
/// False for a NaN.
Condition isEqualFloat(Lanes a, Lanes b);
Lanes maximum(Lanes a, Lanes b, Accuracy accuracy);
Lanes minimum(Lanes a, Lanes b, Accuracy accuracy);
Lanes maximumNumber(Lanes a, Lanes b);
Lanes minimumNumber(Lanes a, Lanes b);
Lanes roundEven(Lanes x);
Lanes floor(Lanes x);
/// Of a number well inside the normal range. Newton steps give 8, 17, then 23 bits.
Lanes reciprocal(Lanes x, int steps);
Lanes divide(Lanes a, Lanes b, Accuracy accuracy);
Lanes floatRemainder(Lanes a, Lanes b);
Lanes sqrt(Lanes x, Accuracy accuracy);
Lanes rsqrt(Lanes x, Accuracy accuracy);

// Transcendentals.cpp

Lanes exp(Lanes x, Accuracy accuracy);
/// `exp(-rate * size)`, coarsely, for a positive `rate` and a `size` without sign.
Lanes decay(Lanes size, float rate);
Lanes expm1(Lanes x, Accuracy accuracy);
Lanes log(Lanes x, Accuracy accuracy);
Lanes log1p(Lanes x, Accuracy accuracy);
Lanes tanh(Lanes x, Accuracy accuracy);
Lanes erf(Lanes x, Accuracy accuracy);
Lanes erfc(Lanes x, Accuracy accuracy);
Lanes gelu(Lanes x, Accuracy accuracy);
/// Within 2^-9 of the size of `x`.
Lanes roughGelu(Lanes x);
Lanes sin(Lanes x);
Lanes cos(Lanes x);
Lanes pow(Lanes x, Lanes y);

} // namespace tilewright::vector
