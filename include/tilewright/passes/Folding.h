#pragma once

#include "tilewright/passes/Front.h"

namespace tilewright::tt {

/// Replaces the uses of what can be computed now; the ops that did so stay behind, unused.
void foldConstants(mlir::Block &block, const FoldConstantsPassOptions &options);
void foldConstants(mlir::Operation *op, const FoldConstantsPassOptions &options);

} // namespace tilewright::tt
