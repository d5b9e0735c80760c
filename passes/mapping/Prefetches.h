#pragma once

#include "passes/mapping/RowChains.h"

namespace tilewright::tt {

/// Puts resident weights at the top of L1, and the other prefetches in a room below them, each as early as it fits.
/// Returns the lowest address that they take.
int64_t planPrefetches(mlir::func::FuncOp function, llvm::ArrayRef<Links> stages);

} // namespace tilewright::tt
