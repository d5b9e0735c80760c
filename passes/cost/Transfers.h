#pragma once

// The parts of the cost model that contractions share with all other work.

#include "passes/cost/Price.h"

namespace tilewright::sched {

/// What each of so many `readers` fetches of one operand.
struct Transfer {
  double bytes, requests, readers;
  /// Of the whole source. Fewer than DRAM has channels leave some idle.
  int64_t sourceTiles;
  /// What a byte from DRAM takes of all channels together, which depends on how the readers spread over them.
  double Prices::*dramByte = &Prices::dramReadByte;
};

/// The cycles that a transfer takes of each reader's own link, of the busiest link or holder, and of DRAM.
struct TransferCycles {
  double own = 0, shared = 0, dram = 0, latency = 0;
};

TransferCycles cyclesOf(const Transfer &transfer, const Supply &supply, const Chip &chip);

/// Adds the way of the results that are not written in place, `tiles` from each of so many `writers`.
void addWrites(Load &load, const Step &step, const Routes &routes, double tiles, double writers, const Chip &chip);

Load priceVectorWork(const Step &step, const Routes &routes, const Chip &chip);
Load priceContraction(const Step &step, const Routes &routes, const Chip &chip);

} // namespace tilewright::sched
