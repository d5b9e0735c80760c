#pragma once

// What a generic costs on the vector unit under different deals.

#include "passes/mapping/Deal.h"

namespace tilewright::tt {

/// If every part of a split fold combines all parts for itself, what follows needs no second barrier. But each must
/// then write to all.
inline constexpr int64_t kMostRepeats = 16;

/// A generic other than a contraction.
struct Work {
  explicit Work(GenericOp generic);

  /// The cycles of the busiest worker, given its operands, and of the stage that combines a split fold.
  int64_t cyclesUnder(const std::optional<Deal> &deal) const;

  bool ranks;
  Triple tiles;
  std::optional<unsigned> foldedAxis;
  /// Whether some reader repeats the results along the folded axis.
  bool isSpread;
  int64_t workers, accumulators, tileCycles, finishCycles;
  /// Of a copy by runs, for each row of a worker's tiles.
  int64_t findingCycles = 0;
};

/// How fast all workers together can read a tensor in L1, which few of them may hold.
int64_t servedBytesPerCycleOf(const Alignment &operand);
int64_t servingLinksOf(const Alignment &operand);

/// Workers that need the same tile each read it, and keep it only along one axis.
int64_t tilesRead(const Work &work, const Alignment &operand, const std::optional<Deal> &deal);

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
  /// What contractions spend on finding runs in the results. Tiles side by side on one worker share that.
  int64_t findingCycles_ = 0;
  /// What is lost if a row lies on several workers: a product must gather it, and no chain can hide its way from DRAM.
  int64_t gatheringCycles_ = 0;
};

} // namespace tilewright::tt
