#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace tilewright {

/// Registers the passes, and every dialect that tt-compile reads or writes.
void registerEverything(mlir::DialectRegistry &registry);

} // namespace tilewright
