#pragma once

#include "tilewright/tensix/CheckOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::control {

/// A kernel that copies whole tensors in DRAM. It takes the source and the target of each of `tensors` in turn, which
/// give only their sizes and formats.
mlir::func::FuncOp buildCopyKernel(mlir::OpBuilder &builder, mlir::Location location, llvm::StringRef name,
                                   llvm::ArrayRef<tensix::BufferOp> tensors);

} // namespace tilewright::control
