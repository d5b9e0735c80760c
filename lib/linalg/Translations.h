#pragma once

#include "passes/front/Emitter.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::importer {

/// The results of a `linalg.generic` of static shapes; none after an error.
llvm::SmallVector<mlir::Value> translateGeneric(const tt::Emitter &emit, mlir::Operation *op);

/// Whether `op` selects between tensors by one boolean.
bool choosesWholeTensor(mlir::Operation *op);

/// The result of any other op that gives a tensor of static shape; null after an error.
mlir::Value translateTensorOp(const tt::Emitter &emit, mlir::Operation *op);

/// Replaces the ops of TOSA that upstream's conversions would turn into slow loops.
void replaceByComposites(mlir::ModuleOp module);

} // namespace tilewright::importer
