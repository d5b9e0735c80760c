#pragma once

#include "tools/tt-accuracy/Findings.h"
#include "tools/tt-compile/Entries.h"

namespace tilewright::accuracy {

struct Options : ModelOptions {
  std::vector<std::string> inputs;
  std::string device, report;
  Presentation presentation;
};

/// Runs a model a few nodes at a time, each on what the device gave the earlier ones, and the reference beside it.
mlir::FailureOr<Findings> compare(const Options &options, const Compilation &model, Source &source);

} // namespace tilewright::accuracy
