#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

namespace tilewright {

/// Reads an ONNX file as one `func.func @main` of composites. `dimensions` binds the inputs' symbolic dimensions.
///
/// Each op is located by its node's name, and each argument and result carries `tt.name`. On failure the result is
/// null, and diagnostics located by the name of a node, of an input or of the file say why.
mlir::OwningOpRef<mlir::ModuleOp> importOnnx(llvm::StringRef path, const llvm::StringMap<int64_t> &dimensions,
                                             mlir::MLIRContext &context);

} // namespace tilewright
