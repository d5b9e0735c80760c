#pragma once

// What is known of a value that depends on data.

#include <algorithm>
#include <cstdint>

namespace tilewright::check {

/// The signed numbers from `lowest` to `highest` that agree with `lowest` modulo `step`, a power of two.
struct Range {
  static constexpr int64_t kNoStep = int64_t{1} << 32;

  int64_t lowest = INT32_MIN, highest = INT32_MAX, step = 1;

  static Range exactly(int32_t value) { return {value, value, kNoStep}; }
  /// Everything, if the arithmetic may have wrapped around.
  static Range between(int64_t lowest, int64_t highest, int64_t step = 1) {
    if (lowest < INT32_MIN || highest > INT32_MAX)
      return {};
    return {lowest, highest, lowest == highest ? kNoStep : std::min(step, kNoStep)};
  }
  static int64_t stepOf(int64_t difference) { return difference == 0 ? kNoStep : difference & -difference; }

  bool isExact() const { return lowest == highest; }
  bool isDivisor() const { return isExact() && lowest > 0; }

  Range either(const Range &other) const {
    return between(std::min(lowest, other.lowest), std::max(highest, other.highest),
                   std::min({step, other.step, stepOf(lowest - other.lowest)}));
  }
  Range lesser(const Range &other) const {
    return between(std::min(lowest, other.lowest), std::min(highest, other.highest));
  }
  Range operator-() const { return between(-highest, -lowest, step); }
  Range operator+(const Range &other) const {
    return between(lowest + other.lowest, highest + other.highest, std::min(step, other.step));
  }
  Range operator*(const Range &other) const {
    if (!other.isExact())
      return isExact() ? other * *this : Range{};
    auto [least, most] = std::minmax({lowest * other.lowest, highest * other.lowest});
    return between(least, most, isExact() || other.lowest == 0 ? kNoStep : step * stepOf(other.lowest));
  }
  // These two are unsigned.
  Range operator/(const Range &other) const {
    return lowest >= 0 && other.isDivisor() ? between(lowest / other.lowest, highest / other.lowest) : Range{};
  }
  Range operator%(const Range &other) const {
    if (!other.isDivisor())
      return {};
    int64_t divisor = other.lowest;
    if (lowest >= 0 && lowest / divisor == highest / divisor)
      return between(lowest % divisor, highest % divisor, step);
    int64_t kept = std::min(step, stepOf(divisor)), first = lowest & (kept - 1);
    return between(first, divisor - kept + first, kept);
  }
};

} // namespace tilewright::check
