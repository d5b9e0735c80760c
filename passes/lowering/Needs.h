#pragma once

#include "passes/lowering/KernelBuilder.h"

namespace tilewright::tt {

/// Tells the static check how many tiles of each argument a call of `generic`'s kernel cannot do without.
void declareNeeds(mlir::Operation *call, GenericOp generic, llvm::ArrayRef<Parameter> parameters);

} // namespace tilewright::tt
