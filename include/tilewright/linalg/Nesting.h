#pragma once

// MLIR's readers, printers and walks recurse without a limit, and would overflow the stack. docs/limits.md has ours.

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tilewright {

/// Refuses text or bytecode that nests too deeply, or whose aliases stand for too much.
llvm::LogicalResult checkNesting(llvm::MemoryBufferRef file, mlir::MLIRContext &context);

} // namespace tilewright
