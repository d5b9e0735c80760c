#pragma once

// From the models as read to their binaries.

#include "tilewright/binary/Binary.h"
#include "tools/tt-compile/Entries.h"

#include "mlir/Support/Timing.h"

namespace tilewright {

/// Reads the models, and brings the options into them.
mlir::FailureOr<Compilation> startCompilation(const ModelOptions &options, llvm::ArrayRef<Model> models, Source &source,
                                              std::optional<Stage> from = std::nullopt);

/// Runs the passes up to `last`.
mlir::LogicalResult lower(Compilation &compilation, Stage last, Source &source, mlir::TimingScope &timing);

/// Runs the remaining passes and links. Memory is planned anew if the code outgrows the room that was left for it. The
/// weights live as long as the context.
mlir::FailureOr<std::vector<Binary>> compileBinaries(Compilation &compilation, Source &source,
                                                     mlir::TimingScope &timing);

struct Probe {
  Binary binary;
  std::vector<Lookout> lookouts;
};

/// Nothing if the model has no floats to watch, or, after a warning, if its probe does not fit the device.
std::optional<Probe> compileProbe(Entry model, Checkpoint state, std::optional<WeightPool> &pool, Source &source,
                                  mlir::TimingScope &timing);

/// As compileBinaries, and gives each entry point that is compiled with --watch its probe.
mlir::FailureOr<std::vector<Binary>> compileWithProbes(Compilation &compilation, Source &source,
                                                       mlir::TimingScope &timing);

} // namespace tilewright
