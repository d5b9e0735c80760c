#pragma once

// When each range of L1 is in use, which the report draws.

#include "tilewright/binary/Binary.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Reads the buffers and FIFOs of a program of kernels, and notes them on the module, where they outlast those ops.
void noteLeases(mlir::ModuleOp module);

std::vector<Lease> readLeases(mlir::ModuleOp module);

} // namespace tilewright
