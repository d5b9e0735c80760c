#pragma once

// Models with branches and loops (docs/control-flow.md).

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/passes/Control.h.inc"

bool isControlFlow(mlir::Operation *op);

/// Whether `op` is a branch or a loop, a condition or a start as garbage, in the form that tt-outline-segments takes.
bool isCanonicalControl(mlir::Operation *op);

/// Whether some function of the module has a branch or a loop of its own.
bool hasControlFlow(mlir::ModuleOp module);

/// The segments within `op`, in order.
llvm::SmallVector<mlir::ModuleOp> segmentsIn(mlir::Operation *op);

/// The attributes of a segment's argument that reads a variable like `tensor`, or of a result that writes it.
mlir::DictionaryAttr variablePort(mlir::Operation *model, mlir::Value tensor, mlir::StringAttr name, bool isWritten);

/// The modules of one flat function each that make up a model: its segments, or else itself.
llvm::SmallVector<mlir::ModuleOp> flatPartsOf(mlir::ModuleOp model);

} // namespace tilewright
