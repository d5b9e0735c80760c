#pragma once

#include "passes/schedule/Beam.h"

namespace tilewright::sched {

/// The ways to share `dataBytes` of each L1 between tensors and weights under which the graph can run, the best first.
std::vector<Budget> bestBudgetsFor(const Graph &graph, Catalog &catalog, int64_t dataBytes);

} // namespace tilewright::sched
