#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// Fails, with a map of the largest buffers, if an allocated program does not fit DRAM or has too many bindings.
mlir::LogicalResult checkFitsDevice(ProgramOp program);

} // namespace tilewright::sched
