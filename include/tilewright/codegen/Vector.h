#pragma once

// Code generation for the vector unit (docs/vector-code.md).

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/codegen/Vector.h.inc"

/// Takes the maps, reductions and products in a module's functions to instructions.
void addVectorPasses(mlir::OpPassManager &passes);

struct VectorCost {
  /// The most values that are out of registers at once. Unless it is zero, the op needs scratch slots.
  int spills = 0;
  /// Modelled, for one tile.
  int cycles = 0;
};

/// Of a `tensix.map` or `tensix.reduce`, with or without scratch slots. Fails if it cannot be lowered.
llvm::FailureOr<VectorCost> measureVectorOp(mlir::Operation *op, bool reportsErrors = true);

} // namespace tilewright
