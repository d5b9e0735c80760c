#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// Gives each temporary buffer its address, and moves copies of weights as early as about `prefetchBytes` of L1 allow.
/// The program must then be synchronized anew. Returns the buffers for which L1 has no space, and then leaves it
/// unfinished.
llvm::SmallVector<mlir::Value> allocate(ProgramOp program, int64_t prefetchBytes);

} // namespace tilewright::sched
