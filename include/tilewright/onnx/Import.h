#pragma once

#include "tilewright/passes/Extents.h"

#include "absl/status/status.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

#include <map>
#include <set>

namespace tilewright {

/// What binds the inputs' symbolic dimensions, and what else the command line asks of the import.
struct InputExtents {
  llvm::StringMap<int64_t> dimensions;
  /// The lowest and the highest extent of those that may vary.
  std::map<std::string, std::pair<int64_t, int64_t>> ranges;
  /// For extents that come from data: a node's name or a glob, or nothing for any node that needs a bound.
  std::vector<std::pair<std::string, int64_t>> bounds;
  ScheduleOptions schedules;
  /// Whole shapes, each with its input's name; those without one go to the inputs in order.
  std::vector<std::pair<std::string, std::vector<int64_t>>> shapes;
  /// The weights that must stay as they are, under their own names, since a pin is to find them.
  std::set<std::string, std::less<>> keptWeights;
  /// Files outside its folder that a model may take external data from, spelled as it does.
  std::vector<std::string> externalData;
  /// The name of an input to add, which seeds the random operators; or nothing.
  std::string seedInput;

  /// Adds NAME=N or NAME=LOW..HIGH. Messages name the `option` that it came from.
  absl::Status bind(llvm::StringRef binding, llvm::StringRef option);
};

/// Reads an ONNX file as one `func.func @main` of composites, and adds its files of external data to `files`.
///
/// Each op is located by its node's name, and each argument and result carries `tt.name`. On failure the result is
/// null, and diagnostics located by the name of a node, of an input or of the file say why.
mlir::OwningOpRef<mlir::ModuleOp> importOnnx(llvm::StringRef path, const InputExtents &extents,
                                             mlir::MLIRContext &context, std::set<std::string> *files = nullptr);

/// The same, followed by a module for each further schedule that its ranges deserve. None on failure.
std::vector<mlir::OwningOpRef<mlir::ModuleOp>> importOnnxSchedules(llvm::StringRef path, InputExtents extents,
                                                                   mlir::MLIRContext &context,
                                                                   std::set<std::string> *files = nullptr);

} // namespace tilewright
