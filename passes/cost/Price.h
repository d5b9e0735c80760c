#pragma once

// The cost model: pure functions of a step and a chip (docs/scheduler.md, "The cost model").

#include "passes/cost/Routes.h"
#include "tilewright/target/Peers.h"

namespace tilewright::sched {

/// The cycles for which a step keeps each unit busy, on the worker or link where that is longest.
struct Load {
  /// Of a region whose next member has the load `later`.
  Load then(const Load &later) const;
  /// The same if that member, whose step is `map`, works beside the first.
  Load beside(const Load &later, const Step &map, const Prices &prices) const;
  /// The busiest unit sets the pace. The others never quite hide behind it, and the ends overlap nothing.
  double cycles() const;
  /// How much of that the readers and DRAM leave to copies of weights.
  double idle() const { return std::max(cycles() - start - std::max(reader, dram), 0.0) + idleAtStart; }

  double start = 0, finish = 0;
  double compute = 0, reader = 0, writer = 0, network = 0, dram = 0;
  /// As the price of the same name.
  double overlap = 0;
  double idleAtStart = 0;
  /// Of `compute`: for how long the first member, a contraction, leaves the pack thread and the vector unit to another.
  double spare = 0;
};

Load price(const Step &step, const Routes &routes, const Chip &chip);
inline Load price(const Step &step, const Chip &chip) { return price(step, Routes(step, chip), chip); }

/// No blocking brings a contraction below so many cycles.
double leastCyclesOf(const Step &contraction, const Chip &chip);

/// A `sched.copy` of weights: the tiles of the busiest worker and of all, and what is moved of each.
struct WeightsCopy {
  static WeightsCopy of(const Placement &target, Triple tiles, int64_t bytesOfEachTile, const Chip &chip);
  static WeightsCopy ofLead(const LoopNest &nest);
  /// If nothing else runs.
  double cycles(const Prices &prices) const;

  int64_t tilesEach, tilesInAll, bytesOfEachTile;
};

double meetingCyclesOf(const Peers &peers, const Prices &prices);

} // namespace tilewright::sched
