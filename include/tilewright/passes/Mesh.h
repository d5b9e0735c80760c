#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/passes/Mesh.h.inc"

/// Pins the inputs, outputs or weights that each NAME=SPEC names.
mlir::LogicalResult addPins(mlir::ModuleOp module, llvm::ArrayRef<std::string> pins);

} // namespace tilewright
