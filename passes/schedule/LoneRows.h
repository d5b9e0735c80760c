#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// A result of one row is repeated through its tiles, unless nobody looks below the first.
class LoneRows {
public:
  explicit LoneRows(mlir::func::FuncOp function);

  /// How many rows of each tile a generic must read, compute and write.
  uint32_t rowsOf(GenericOp generic) const;

private:
  bool needsRowRepeated(mlir::Value result) const;

  llvm::DenseSet<mlir::Operation *> unrepeated_;
};

} // namespace tilewright::sched
