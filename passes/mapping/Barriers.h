#pragma once

#include "passes/mapping/RowChains.h"

namespace tilewright::tt {

/// The stored tensors behind an operand, index tensors included.
llvm::SmallVector<mlir::Value> sourcesOf(mlir::Value operand);

/// For each stage, whether a barrier must come before it: because it reads what another worker may still be writing,
/// needs more multicast channels, or has a multicast that could meet an earlier one. If `fifoEnds` gives the L1 that
/// each stage takes for itself, then also because it takes over memory that another worker may still be using.
std::vector<bool> findBarriers(llvm::ArrayRef<Links> stages, llvm::ArrayRef<int64_t> fifoEnds = {});

} // namespace tilewright::tt
