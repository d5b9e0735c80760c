// SFPMAD.md. The product is cut to 26 fraction bits before the addition, so no instruction of the host matches it.

#include "simulator/coprocessor/MultiplyAdd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simulator/coprocessor/MultiplyAdd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace tilewright::simulator::coprocessor::HWY_NAMESPACE {
namespace {

HWY_INLINE uint32_t significandOf(uint32_t value) { return value & kExponent ? (value & kMantissa) | kHiddenBit : 0; }
HWY_INLINE bool isNan(uint32_t value) { return (value & ~kSign) > kExponent; }

/// The top 28 bits of the product of two 24-bit numbers. The lowest also records whether any below it was set.
HWY_INLINE uint32_t cutProduct(uint32_t x, uint32_t y) {
  uint32_t low = (x & 0xFF) * y, middle = (x >> 8 & 0xFF) * y + (low >> 8), high = (x >> 16) * y + (middle >> 8);
  return high >> 4 | (((low & 0xFF) | (middle & 0xFF) | (high & 0xF)) != 0);
}

/// Lost bits are recorded in the lowest, unless nothing else is left.
HWY_INLINE int32_t align(uint32_t digits, int32_t distance) {
  uint32_t shift = std::min(distance, 31), kept = digits >> shift;
  return static_cast<int32_t>(kept | ((kept != 0) & (kept << shift != digits)));
}

HWY_INLINE uint32_t multiplyAddOne(uint32_t a, uint32_t b, uint32_t c) {
  auto productExponent = static_cast<int32_t>(exponentOf(a) + exponentOf(b)) - 127;
  auto addendExponent = static_cast<int32_t>(exponentOf(c));
  uint32_t productSign = (a ^ b) & kSign, addendSign = c & kSign;
  uint32_t product = cutProduct(significandOf(a), significandOf(b));

  bool specialFactor = (exponentOf(a) == 0xFF) || (exponentOf(b) == 0xFF);
  bool hugeProduct = specialFactor || (productExponent >= 0xFF), specialAddend = addendExponent == 0xFF;
  bool invalidProduct = isNan(a) || isNan(b) || (specialFactor && (product == 0)) ||
                        (hugeProduct && ((c ^ productSign) == (kSign | kExponent)));
  // The bits of the ordinary sum leak into a NaN, so that is computed in every case.
  uint32_t nan = invalidProduct ? productSign | kExponent | 1 : isNan(c) ? addendSign | kExponent | 1 : 0;

  bool vanishes = (product == 0) || (productExponent < 0);
  product = vanishes ? 0 : product;
  productExponent = vanishes ? 0 : std::min(productExponent, 0xFF);
  int32_t exponent = std::max(productExponent, addendExponent);
  int32_t left = align(product, exponent - productExponent);
  int32_t right = align(significandOf(c) << 3, exponent - addendExponent);
  int32_t sum = (productSign ? -left : left) + (addendSign ? -right : right);

  // Bring the leading one to bit 26. Of the bits that this drops, only the lowest counts in the rounding.
  auto magnitude = static_cast<uint32_t>(sum < 0 ? -sum : sum);
  int32_t zeros = leadingZeros(magnitude | 1);
  uint32_t digits = magnitude << zeros >> 5 | (zeros < 5 ? magnitude & 1 : 0);
  exponent += 5 - zeros;
  uint32_t rounded = (static_cast<uint32_t>(exponent) << 23) + ((digits + 3 + (digits >> 3 & 1)) >> 3) - kHiddenBit;

  bool underflows = (sum == 0) || (exponent < 0) || (rounded < kHiddenBit),
       overflows = (sum != 0) && (exponent >= 0xFF);
  uint32_t finite = underflows || overflows ? 0 : rounded;
  uint32_t ordinary = overflows ? (sum & kSign) | kExponent : underflows ? 0 : (sum & kSign) | finite;
  return nan ? nan | finite : specialAddend ? c : hugeProduct ? productSign | kExponent : ordinary;
}

} // namespace

void multiplyAddLanes(const Lanes &a, const Lanes &b, const Lanes &c, Lanes &result) {
#pragma clang loop vectorize(assume_safety) interleave_count(2) unroll(disable)
  for (size_t i = 0; i < wormhole::kVectorLanes; ++i)
    result[i] = multiplyAddOne(a[i], b[i], c[i]);
}

} // namespace tilewright::simulator::coprocessor::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilewright::simulator::coprocessor {

HWY_EXPORT(multiplyAddLanes);

void multiplyAdd(const Lanes &a, const Lanes &b, const Lanes &c, Lanes &result) {
  HWY_DYNAMIC_DISPATCH(multiplyAddLanes)(a, b, c, result);
}

} // namespace tilewright::simulator::coprocessor
#endif
