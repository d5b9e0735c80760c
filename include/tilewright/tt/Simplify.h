#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright::tt {

/// Merges the equal ops of a function, composes its views, and drops what its generics do not need.
void simplifyPrimitives(mlir::Operation *function);

} // namespace tilewright::tt
