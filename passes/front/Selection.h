#pragma once

// Prices the ways to find the best few elements of each line. They differ in their primitives, so the choice comes
// before the scheduler's, and goes by the same estimates as fusion's.

#include "passes/cost/Estimates.h"

namespace tilewright::tt {

class Selection {
public:
  /// A sort keeps half of Dst's values, since it takes in as many again when it combines parts.
  static constexpr int64_t kSortedAtOnce = kTopK * (kValueSlots / 2);
  /// The second of two sorts keeps the bits above this for itself.
  static constexpr int32_t kLastIndex = (1 << 30) - 1;

  struct Problem {
    int64_t lines, count;
    /// The values take one word; they are held in bf16.
    bool isWord, isNarrow;
    /// A sort cannot be folded, and rounds take the folder the least work.
    bool isConstant;
    /// On a mesh there is no sort, and groups would move a line that is split.
    bool isOneChip;
  };

  Selection(const Estimates &estimates, const Problem &problem) : estimates_(estimates), problem_(problem) {}

  enum class Method : uint8_t { Sorting, Rounds, Counting };
  struct Direct {
    int64_t cycles;
    Method method;
  };
  /// For `length` candidates whose indices lie below `bound`. Unless it `needsOrder`, any order of the winners will do.
  Direct among(int64_t length, int64_t bound, bool needsOrder) const;

  struct Grouping {
    int64_t cycles;
    /// Of the groups that narrow the line down, the largest first; or none.
    Shape sizes;
  };
  /// For whole lines.
  Grouping ofLines(int64_t length, bool needsOrder) const;

  /// Distinct keys.
  bool canSort(int64_t length) const;

private:
  /// Whether indices below `bound` share one word with their values.
  bool hasKeys(int64_t bound) const;
  /// A region that takes so many tiles through so many instructions of the vector unit.
  int64_t sweep(int64_t tiles, int64_t instructions, int64_t moreEach = 0) const;
  int64_t tilesOf(int64_t length) const { return tilesAlong(problem_.lines) * tilesAlong(length); }
  /// Of a tensor of words.
  int64_t turning(int64_t length) const;
  int64_t sorting(int64_t length) const;
  int64_t inRounds(int64_t length, bool isKeyed) const;
  int64_t overPairs(int64_t rows, int64_t length, int64_t instructions) const;
  int64_t byCounting(int64_t length, bool isKeyed) const;
  int64_t leaders(int64_t length, int64_t size) const;
  /// The members of the winning groups.
  int64_t gather(int64_t size) const;

  const Estimates &estimates_;
  Problem problem_;
};

} // namespace tilewright::tt
