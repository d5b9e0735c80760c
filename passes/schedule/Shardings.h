#pragma once

// The shardings that the search tries. Each must be well formed, and fit the work's tiles and the chip.

#include "passes/schedule/Candidate.h"

namespace tilewright::sched {

/// Whatever the operands.
std::vector<Sharding> shardingsFor(const Workload &work, const Chip &chip);

/// Those under which an operand would be in place, or near.
std::vector<Sharding> shardingsLikeOperands(const Situation &situation, const Chip &chip);

} // namespace tilewright::sched
