#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// Ends each round of the model's own loops with a decision on whether the launch has failed, in place of the barrier
/// there. The static check has proved any number of rounds, so it holds for fewer.
void endLoopsAtFaults(mlir::func::FuncOp main);

} // namespace tilewright
