#pragma once

#include "tools/tt-accuracy/Findings.h"
#include "tools/tt-accuracy/Runner.h"

namespace tilewright::accuracy {

/// Runs a model of fixed shapes a few nodes at a time, each on what the device gave the earlier ones, and the reference
/// beside it. The reference decides each branch and loop. Adds each node's errors, over all its runs, and returns the
/// reference's results.
mlir::FailureOr<std::vector<Tensor>> compareNodes(const Compilation &model, std::span<const Tensor> inputs,
                                                  Runner &runner, Source &source, std::vector<NodeErrors> &errors);

} // namespace tilewright::accuracy
