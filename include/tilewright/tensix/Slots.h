#pragma once

// Builds the vector unit's ops from the scalar ops of a generic.

#include "tilewright/tensix/VectorOps.h"

namespace tilewright::tensix {

/// A slot of Dst, and the type of its elements. Booleans are held as 0.0 and 1.0.
struct Slot {
  int32_t number;
  mlir::Type type;
};
using Slots = llvm::SmallVector<Slot, 8>;

Slots slotsFrom(int64_t first, mlir::TypeRange types);
llvm::SmallVector<int32_t> firstSlots(size_t count);

using ScalarBuilder = llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::OpBuilder &, mlir::ValueRange)>;

/// Runs `body` at each position of a tile's first `rows`. Null if that would change nothing.
MapOp buildMap(mlir::OpBuilder &builder, mlir::Location location, const Slots &inputs, llvm::ArrayRef<int32_t> outputs,
               uint32_t rows, ScalarBuilder body);
ReduceOp buildReduction(mlir::OpBuilder &builder, mlir::Location location, Axis axis, const Slots &slots, uint32_t rows,
                        ScalarBuilder combiner);

} // namespace tilewright::tensix
