#pragma once

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/LogicalResult.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace tilewright {

/// Refuses MLIR text whose brackets nest too deeply. MLIR's parser recurses without a limit, and would overflow its
/// stack.
llvm::LogicalResult checkNesting(llvm::MemoryBufferRef file, mlir::MLIRContext &context);

} // namespace tilewright
