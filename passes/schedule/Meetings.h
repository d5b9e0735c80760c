#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// Turns each wait for the grid of a synchronized program into one for peers, where that will do and is cheaper.
void narrowWaits(ProgramOp program, const Chip &chip);

} // namespace tilewright::sched
