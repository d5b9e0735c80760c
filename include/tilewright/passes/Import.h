#pragma once

#include "tilewright/onnx/Import.h"

#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/passes/Import.h.inc"

/// Adds the dialects that models may be written in, and those that importing them needs.
void registerInputDialects(mlir::DialectRegistry &registry);

/// Whether a verified module has StableHLO or shapes with `?`. Such a one is read as a graph, like an ONNX model.
bool isGraph(mlir::ModuleOp module);

/// A module for each function that is not private, each followed by its further schedules. None on failure. A `?` of
/// an argument is called after the argument and the axis.
std::vector<mlir::OwningOpRef<mlir::ModuleOp>> importGraphs(llvm::StringRef path, mlir::ModuleOp module,
                                                            const InputExtents &extents);

} // namespace tilewright
