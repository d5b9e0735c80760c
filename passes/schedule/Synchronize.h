#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// Gives the program the waits that it needs, in place of those that it has, and its shared channels their counters.
void synchronize(ProgramOp program);

/// Numbers the counters of an op's shared channels from `first` on, and returns the next that is free.
int64_t giveCounters(mlir::Operation *op, int64_t first);

} // namespace tilewright::sched
