#pragma once

#include "tools/tt-compile/Options.h"
#include "tools/tt-compile/Source.h"

#include "absl/status/statusor.h"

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

/// Reads the models, and brings the options into them. `from` overrides the stage that a file from --emit names.
mlir::FailureOr<Compilation> readModels(const ModelOptions &options, llvm::ArrayRef<Model> models, Source &source,
                                        std::optional<Stage> from = std::nullopt);

} // namespace tilewright
