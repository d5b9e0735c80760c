#pragma once

// What --emit adds to a module, so that tt-compile can resume from it.

#include "tilewright/passes/Pipeline.h"
#include "tilewright/tt/Marks.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Stands between the modules of several entry points, as tt-opt's --split-input-file wants.
inline constexpr llvm::StringLiteral kModuleSeparator = "\n// -----\n";

/// How far a program has come, and in which precision.
struct Checkpoint {
  Stage stage = Stage::Composites;
  std::string precision = "f32";
  /// Entry points share weights, so none of them can be left out.
  int64_t entries = 1;

  bool operator==(const Checkpoint &) const = default;
};

llvm::StringRef nameOf(Stage stage);

void writeCheckpoint(mlir::ModuleOp module, const Checkpoint &checkpoint, llvm::StringRef entryName);

/// Removes the attribute, which must be there. Nothing if it is damaged.
std::optional<Checkpoint> takeCheckpoint(mlir::ModuleOp module, std::string &entryName);

} // namespace tilewright
