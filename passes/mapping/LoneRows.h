#pragma once

// A result of one row is repeated through its tiles, unless nobody looks below the first.

#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// Marks the generics that need not repeat theirs.
void markLoneRows(mlir::func::FuncOp function);

/// How many rows of each tile a generic must read, compute and write.
uint32_t rowsOf(GenericOp generic);

} // namespace tilewright::tt
