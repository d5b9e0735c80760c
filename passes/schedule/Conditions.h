#pragma once

// Which generics only one side of a `tt.fallback` select needs.

#include "tilewright/sched/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::sched {

/// Work is needed only if the one element of `flag` equals `isFallback`. Without a flag it always is.
struct Condition {
  explicit operator bool() const { return flag != nullptr; }
  bool operator==(const Condition &) const = default;

  mlir::Value flag;
  bool isFallback = false;
};

using Conditions = llvm::DenseMap<mlir::Operation *, Condition>;

/// Of the ops of a tiled function that have one.
Conditions findConditions(mlir::func::FuncOp function);

/// Moves each flag to before the work that it may spare.
void hoistFlags(mlir::func::FuncOp function, const Conditions &conditions);

} // namespace tilewright::sched
