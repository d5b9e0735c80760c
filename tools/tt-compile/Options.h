#pragma once

#include "tilewright/passes/Pipeline.h"

namespace tilewright {

/// A copy of the command line, since lld resets LLVM's own options whenever it links.
struct Options {
  std::vector<std::string> models;
  /// Each is NAME[=FILE][,DIMENSION=N...].
  std::vector<std::string> entries;
  /// Each is OUTPUT=INPUT.
  std::vector<std::string> feeds;
  std::string output, target, precision;
  bool choosesPrecision = false;
  /// Each is NODE=PRECISION.
  std::vector<std::string> nodePrecisions;
  /// Each is NAME=N.
  std::vector<std::string> dimensions;
  /// Each is NAME=SPEC.
  std::vector<std::string> pins;
  std::optional<Stage> emit;
  bool watch = false, unchecked = false;
  bool timing = false;
};

/// Exits after help, the version or a usage error.
Options parseOptions(int argc, char **argv);

} // namespace tilewright
