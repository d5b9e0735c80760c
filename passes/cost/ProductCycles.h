#pragma once

#include "passes/cost/Step.h"

namespace tilewright::sched {

inline double real(int64_t count) { return static_cast<double>(count); }

/// For how long a contraction keeps a worker's coprocessor busy, whatever feeds it.
class ProductCycles {
public:
  /// All three must outlive it.
  ProductCycles(const Step &step, const LoopNest &nest, const Prices &prices);

  /// All subblocks, with their epilogues.
  double multiplying() const;
  /// All that goes into norms; and into those of the first band and its panel.
  double measuring() const;
  double measuringBand() const;
  /// What is left of the last subblock when the math thread has ended.
  double draining() const;
  /// As in a Load.
  double spare() const;

private:
  bool overlapsPacking() const;
  /// Whether the pack thread runs the epilogue, beside the math thread's next subblock.
  bool isBeside() const { return contraction_.runsBesideMatrix && !step_.isMember && nest_.segments() == 1; }
  double productCycles(int64_t width) const;
  double subblockCycles(int64_t width) const;
  /// Of a row of left tiles or a column of right ones.
  double lineCycles(const Halo *halo) const;

  const Step &step_;
  const LoopNest &nest_;
  const Prices &prices_;
  const Workload::Contraction &contraction_;
  const ContractionShape &shape_;
  /// For each result: the packer, the matrix unit's additions, and the vector unit with its loads.
  double packing_, adding_ = 0, rest_;
};

} // namespace tilewright::sched
