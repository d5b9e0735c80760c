#pragma once

#include "passes/schedule/Graph.h"

namespace tilewright::sched {

/// How much of the end of L1 the program's code is likely to need, beyond its own place at the start.
int64_t codeReserveFor(ProgramOp program);

} // namespace tilewright::sched
