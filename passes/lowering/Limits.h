#pragma once

#include "tilewright/binary/Binary.h"
#include "tilewright/sched/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::sched {

/// The least work that each chip must do for `model`, as an attribute of the manifest.
mlir::Attribute describeLimits(ProgramOp model);
Limits readLimits(mlir::Attribute described);

} // namespace tilewright::sched
