#pragma once

#include "passes/lowering/KernelBuilder.h"

namespace tilewright::sched {

/// Tells the static check how many tiles of each argument the kernel of a region cannot do without.
void declareNeeds(mlir::Operation *call, RegionOp region, llvm::ArrayRef<Parameter> parameters);

} // namespace tilewright::sched
