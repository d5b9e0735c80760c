#pragma once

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
  llvm::StringMap<int64_t> dimensions;
};

/// One for each `--entry`, or without those for each file.
absl::StatusOr<std::vector<Model>> listModels(const Options &options);

/// An entry point is compiled in a module of its own.
struct Entry {
  std::string name, path;
  mlir::OwningOpRef<mlir::ModuleOp> module;

  mlir::func::FuncOp function() const { return *module.get().getOps<mlir::func::FuncOp>().begin(); }
};

mlir::FailureOr<std::vector<Entry>> readEntries(llvm::ArrayRef<Model> models, Source &source);

} // namespace tilewright
