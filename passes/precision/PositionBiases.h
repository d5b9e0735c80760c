#pragma once

#include "passes/precision/Origins.h"

namespace tilewright::tt {

/// ALiBi adds to each score its key's position times a slope, and only a softmax takes that large offset out again.
/// These are the tensors that hold it on the way, where bf16 would leave no bits for the scores.
llvm::DenseSet<mlir::Value> findPositionBiases(mlir::func::FuncOp function, const Origins &origins);

} // namespace tilewright::tt
