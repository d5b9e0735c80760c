#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// Puts resident weights at the top of L1, and the targets of other copies in about `prefetchBytes` below them. Moves
/// each of those copies as early as its space is free. Returns the lowest address that they take.
int64_t placeCopies(ProgramOp program, int64_t prefetchBytes);

} // namespace tilewright::sched
