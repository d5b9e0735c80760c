#pragma once

#include "tools/tt-accuracy/Findings.h"
#include "tools/tt-compile/Entries.h"

namespace tilewright::accuracy {

struct Options : ModelOptions {
  std::vector<std::string> inputs;
  std::string device, report;
  Presentation presentation;
};

/// Compares the whole program with the reference, and then each node.
mlir::FailureOr<Findings> compare(const Options &options, std::vector<Model> models, Source &source);

} // namespace tilewright::accuracy
