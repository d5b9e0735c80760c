#pragma once

// Prices the ways to find the best few elements of each line. They differ in their primitives, so the choice comes
// before the scheduler's, and goes by the same estimates as fusion's.

#include "passes/cost/Estimates.h"

namespace tilewright::tt {

class Selection {
public:
  /// `isKeyed` if a value shares one word with its index.
  Selection(const Estimates &estimates, int64_t lines, int64_t count, bool isKeyed)
      : estimates_(estimates), lines_(lines), count_(count), isKeyed_(isKeyed) {}

  /// Each takes the length of a line, and gives cycles.
  int64_t bySorting(int64_t length) const;
  int64_t inRounds(int64_t length) const;
  /// What groups need besides: keys or clean values before, and the winners' values after.
  int64_t ofValues(int64_t length) const;

  struct Grouping {
    int64_t cycles;
    /// 1 if it is best to count at once.
    int64_t size;
  };
  Grouping byGroups(int64_t length) const;

  /// A long group is half a row of a tile. A short one is gathered element by element.
  static constexpr int64_t kLongGroup = 16, kShortGroup = 4;

private:
  /// A region that takes so many tiles through so many instructions of the vector unit.
  int64_t sweep(int64_t tiles, int64_t instructions, int64_t moreEach = 0) const;
  int64_t byCounting(int64_t length) const;
  int64_t gather(int64_t length, ReadKind kind) const;

  const Estimates &estimates_;
  int64_t lines_, count_;
  bool isKeyed_;
};

} // namespace tilewright::tt
