#pragma once

// A step is a workload with its plan: the unit that the cost model prices, and that becomes a `sched.compute`.

#include "passes/cost/Workload.h"

namespace tilewright::sched {

/// Where a step finds an operand.
struct Supply {
  Placement placement;
  /// The step itself brings it there from DRAM.
  bool isKept = false;
  bool takesBothNocs = false;
  /// How many times one reader's share passes the busiest link, and leaves the busiest worker or DRAM channel. They are
  /// 0 until Traffic.h has sampled them, and an even spread is then assumed.
  double linkLoad = 0, holderLoad = 0;
};

struct Step {
  LoopNest loopNest() const;

  const Workload *work = nullptr;
  /// Without it the results' tiles are interleaved over the workers.
  std::optional<Sharding> sharding;
  Blocking blocking;
  llvm::SmallVector<Supply, 4> operands;
  llvm::SmallVector<Placement, 1> results;
  /// Of a region with others, and so it takes one row at a time.
  bool isMember = false;
};

} // namespace tilewright::sched
