#pragma once

#include "tilewright/passes/Folding.h"

#include <vector>

namespace tilewright::tt {

/// The bits of one scalar at many points, zero-extended.
using Column = std::vector<uint64_t>;

/// Whether this is a scalar op that the vector unit offers, and that `interpret` therefore knows.
bool isSupportedScalarOp(mlir::Operation *op);

/// What a region of supported ops yields at each of `count` points.
std::vector<Column> interpret(mlir::Region &region, llvm::ArrayRef<Column> arguments, size_t count);

/// The constant that a new generic without users comes to, or else the generic.
mlir::Value folded(mlir::Value tensor, const FoldConstantsPassOptions &options = {});

} // namespace tilewright::tt
