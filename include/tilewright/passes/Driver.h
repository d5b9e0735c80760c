#pragma once

// From the models as read to their binaries: all that tt-compile does between reading and writing files.

#include "tilewright/binary/Binary.h"
#include "tilewright/passes/Checkpoint.h"
#include "tilewright/passes/State.h"

#include "mlir/Support/Timing.h"

namespace tilewright {

/// What the user chooses. A model that --emit wrote keeps its own target and precision, unless these give others.
struct CompileOptions {
  std::optional<std::string> target, precision, fidelity;
  /// Each is NODE=NAME.
  std::vector<std::string> nodePrecisions, nodeFidelities;
  /// Each is OUTPUT=INPUT.
  std::vector<std::string> feeds;
  /// Each is NAME=SPEC.
  std::vector<std::string> pins;
  bool watch = false, unchecked = false, throttled = false;
  /// Whether remarks say what the scheduler chooses for each node.
  bool explains = false;
};

/// An entry point is compiled in a module of its own.
struct Entry {
  std::string name, path;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// As in PipelineOptions.
  unsigned plan = 0;

  mlir::func::FuncOp function() const { return *module.get().getOps<mlir::func::FuncOp>().begin(); }
  Entry clone() const { return {name, path, module.get().clone(), plan}; }
};

/// The entry points of one binary, on their way to it.
struct Compilation {
  std::vector<Entry> entries;
  Checkpoint state;
  /// Whether they come from a file that --emit wrote.
  bool isResumed = false;
  /// The weights that other programs of the binary have placed. Several entry points get a pool of their own otherwise.
  std::optional<WeightPool> pool;
  /// As in CompileOptions. A clone is a trial, and explains nothing.
  bool explains = false;

  Compilation clone() const;
  mlir::MLIRContext *context() const { return entries[0].module.get().getContext(); }
};

/// What the driver tells the user, besides MLIR's diagnostics.
class Console {
public:
  virtual ~Console() = default;

  /// Names the file that diagnostics are about from now on.
  virtual void turnTo(const std::string &path) = 0;
  /// What is being done now.
  virtual void show(const std::string &activity) = 0;
  /// For errors that are about no model.
  virtual mlir::LogicalResult fail(const llvm::Twine &message) = 0;
  mlir::LogicalResult check(const absl::Status &status) {
    return status.ok() ? mlir::success() : fail(std::string(status.message()));
  }
};

/// Checks the options, has the models read, and brings the options into them.
mlir::FailureOr<Compilation> startCompilation(const CompileOptions &options,
                                              llvm::function_ref<mlir::FailureOr<Compilation>()> read,
                                              Console &console);

/// The cycles that one call of an entry point takes.
using Measure = llvm::function_ref<absl::StatusOr<uint64_t>(const Binary &)>;

/// Compiles and measures the best few plans of each entry point, and gives each its fastest as `Entry::plan`. A plan
/// that cannot be compiled or measured is left out.
mlir::LogicalResult tunePlans(Compilation &compilation, Measure measure, Console &console, mlir::TimingScope &timing);

/// Runs the passes up to `last`.
mlir::LogicalResult lower(Compilation &compilation, Stage last, Console &console, mlir::TimingScope &timing);

/// Runs the remaining passes and links. Memory is planned anew if the code outgrows its reserve. The
/// weights live as long as the context.
mlir::FailureOr<std::vector<Binary>> compileBinaries(Compilation &compilation, Console &console,
                                                     mlir::TimingScope &timing);

struct Probe {
  Binary binary;
  std::vector<Lookout> lookouts;
};

/// Nothing if the model has no floats to watch, or, after a warning, if its probe does not fit the device.
std::optional<Probe> compileProbe(Entry model, Checkpoint state, std::optional<WeightPool> &pool, Console &console,
                                  mlir::TimingScope &timing);

/// As compileBinaries, and gives each entry point that is compiled with --watch its probe.
mlir::FailureOr<std::vector<Binary>> compileWithProbes(Compilation &compilation, Console &console,
                                                       mlir::TimingScope &timing);

} // namespace tilewright
