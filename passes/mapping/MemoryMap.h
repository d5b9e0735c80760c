#pragma once

#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// Adds a note to `error` for each of the largest tensors that a planned function has in DRAM, in order of address.
void showMemoryMap(mlir::func::FuncOp function, mlir::InFlightDiagnostic &error);

} // namespace tilewright::tt
