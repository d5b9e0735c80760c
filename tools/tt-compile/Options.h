#pragma once

#include "tilewright/passes/Driver.h"

namespace tilewright {

/// How a model is read and compiled. These are copies, since lld resets LLVM's own options whenever it links.
struct ModelOptions : CompileOptions {
  std::vector<std::string> models;
  /// Each is NAME=N or NAME=LOW..HIGH.
  std::vector<std::string> dimensions;
  /// Each is [NODE=]N.
  std::vector<std::string> bounds;
  std::optional<unsigned> schedules;
  std::string seedInput;
  /// Each is [NAME=]N,N...
  std::vector<std::string> shapes;
  std::vector<std::string> externalData;

  /// Each is NAME[=FILE][,DIMENSION=N...].
  std::vector<std::string> entries;
};

/// Declares the options that tt-compile shares with tt-accuracy.
class ModelFlags {
public:
  explicit ModelFlags(llvm::cl::OptionCategory &category);

  ModelOptions read() const;

private:
  llvm::cl::list<std::string> models_, precisions_, fidelities_, dimensions_, shapes_, bounds_;
  llvm::cl::opt<unsigned> schedules_;
  llvm::cl::opt<std::string> target_;
};

struct Options : ModelOptions {
  std::string output, depfile;
  std::optional<Stage> emit, from;
  bool tunes = false, verbose = false, timing = false, isDepfilePlain = false, storesWeightsOnce = false;
};

/// Exits after help, the version or a usage error.
Options parseOptions(int argc, char **argv);

} // namespace tilewright
