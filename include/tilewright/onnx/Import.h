#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

#include <set>

namespace tilewright {

/// What binds the inputs' symbolic dimensions, and what else the command line asks of the import.
struct InputExtents {
  llvm::StringMap<int64_t> dimensions;
  /// Whole shapes, each with its input's name; those without one go to the inputs in order.
  std::vector<std::pair<std::string, std::vector<int64_t>>> shapes;
  /// The weights that must stay as they are, under their own names, since a pin is to find them.
  std::set<std::string, std::less<>> keptWeights;
};

/// Reads an ONNX file as one `func.func @main` of composites, and adds its files of external data to `files`.
///
/// Each op is located by its node's name, and each argument and result carries `tt.name`. On failure the result is
/// null, and diagnostics located by the name of a node, of an input or of the file say why.
mlir::OwningOpRef<mlir::ModuleOp> importOnnx(llvm::StringRef path, const InputExtents &extents,
                                             mlir::MLIRContext &context, std::set<std::string> *files = nullptr);

} // namespace tilewright
