#pragma once

#include "passes/schedule/Apply.h"

namespace tilewright::sched {

/// A program that is neither allocated nor synchronized, beside the ops that it was made from.
struct Emission {
  ProgramOp program;
  /// What each temporary buffer holds.
  llvm::DenseMap<mlir::Value, mlir::Value> tensors;
};

Emission emitProgram(mlir::func::FuncOp function, const Plan &plan, Workloads &workloads);

/// Has the function return the program's results, and erases what that was made from.
void adoptProgram(ProgramOp program);

} // namespace tilewright::sched
