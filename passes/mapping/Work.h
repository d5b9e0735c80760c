#pragma once

// What a generic costs on the vector unit under different deals.

#include "passes/mapping/Deal.h"

namespace tilewright::tt {

/// A generic other than a contraction.
struct Work {
  explicit Work(GenericOp generic);

  /// The cycles of the busiest worker, given its operands, and of the stage that combines a split fold.
  int64_t cyclesUnder(const std::optional<Deal> &deal) const;

  Triple tiles;
  std::optional<unsigned> foldedAxis;
  int64_t workers, accumulators, tileCycles, finishCycles;
};

/// Every way to cut `tiles` that leaves no part empty.
std::vector<Deal> dealsOver(Triple tiles, int64_t workers);

/// The generics downstream that could keep a generic's deal, and so never move its results.
class Followers {
public:
  explicit Followers(GenericOp leader);

  bool empty() const { return works_.empty(); }
  /// What they cost, whether they keep the deal or are better off changing it.
  int64_t cyclesAfter(const std::optional<Deal> &deal) const;

private:
  int64_t cyclesKeeping(const std::optional<Deal> &deal) const;

  std::vector<Work> works_;
  int64_t changingCycles_ = 0;
};

} // namespace tilewright::tt
