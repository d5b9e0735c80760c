#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// Gives the program the waits that it needs, in place of those that it has, and its multicasts their counters.
void synchronize(ProgramOp program);

} // namespace tilewright::sched
