#pragma once

#include "test/numerics/Slots.h"

#include <bit>
#include <cmath>

namespace tilewright::test {

inline float asFloat(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }

/// The float as arithmetic sees it.
inline double flushed(uint32_t bits) {
  float value = asFloat(bits);
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0, value) : value;
}

struct Span {
  float low, high;
};

/// Two operands: every pair of special values, then random bits, then moderate sizes, then values from the spans.
std::vector<Words> floatPairs(Span first = {-10, 10}, Span second = {-10, 10});

/// Two operands: every pair of special values, then random ones of every length.
std::vector<Words> integerPairs();

} // namespace tilewright::test
