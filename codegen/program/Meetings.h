#pragma once

// The tables from which each worker learns its part in a `tensix.meet`.

#include "tilewright/tensix/KernelOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tilewright {

class MeetingTables {
public:
  explicit MeetingTables(mlir::SymbolTable &symbols) : symbols_(symbols) {}

  /// Those of the library's `meetPeers`. Meetings of the same peers share a table.
  llvm::SmallVector<mlir::Value> argumentsOf(mlir::OpBuilder &builder, tensix::MeetOp meeting);

private:
  mlir::SymbolTable &symbols_;
  llvm::DenseMap<mlir::Attribute, mlir::LLVM::GlobalOp> tables_;
};

} // namespace tilewright
