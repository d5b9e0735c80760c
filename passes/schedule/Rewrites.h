#pragma once

#include "passes/rewrite/Choices.h"

namespace tilewright::sched {

/// Offers each op of a function of primitives to each rewrite, which asks `choices` whether and how to change it.
void applyRewrites(mlir::func::FuncOp function, tt::Choices &choices);

} // namespace tilewright::sched
