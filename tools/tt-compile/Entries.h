#pragma once

#include "tilewright/passes/State.h"
#include "tools/tt-compile/Checkpoint.h"
#include "tools/tt-compile/Options.h"
#include "tools/tt-compile/Source.h"

#include "absl/status/statusor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright {

/// A model's file, with the extents to read it under.
struct Model {
  std::string path;
  /// Of its one entry point; empty to leave that to the file.
  std::string name;
  InputExtents extents;
};

/// One for each `--entry`, or without those for each file.
absl::StatusOr<std::vector<Model>> listModels(const ModelOptions &options);

/// An entry point is compiled in a module of its own.
struct Entry {
  std::string name, path;
  mlir::OwningOpRef<mlir::ModuleOp> module;

  mlir::func::FuncOp function() const { return *module.get().getOps<mlir::func::FuncOp>().begin(); }
};

/// The entry points of one binary, on their way to it.
struct Compilation {
  std::vector<Entry> entries;
  Checkpoint state;
  /// Whether they come from a file that --emit wrote.
  bool isResumed = false;
  /// The weights that other programs of the binary have placed. Several entry points get a pool of their own otherwise.
  std::optional<WeightPool> pool;
};

/// `from` overrides the stage that such a file names.
mlir::FailureOr<Compilation> readEntries(llvm::ArrayRef<Model> models, std::optional<Stage> from, Source &source);

} // namespace tilewright
