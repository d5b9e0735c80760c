#pragma once

#include "passes/lowering/KernelBuilder.h"

namespace tilewright::tt {

/// Tells the static check how many tiles of each argument the kernel of these generics cannot do without.
void declareNeeds(mlir::Operation *call, llvm::ArrayRef<mlir::Operation *> generics,
                  llvm::ArrayRef<Parameter> parameters);

/// Tells it how many workers a deal gives a share of the buffer. Without a deal, the buffer's size says all.
void declareHolders(mlir::Operation *buffer, DealAttr deal);

} // namespace tilewright::tt
