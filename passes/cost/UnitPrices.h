#pragma once

// What one tile takes of a unit. Both the price of a step and the estimates before there are steps build on these.

#include "passes/cost/Assembly.h"
#include "tilewright/tt/Halo.h"

namespace tilewright::sched {

/// So many tiles `sideBySide` share the work of finding their runs. One that is `streamed` is of a stretch of them.
double readerCyclesOf(const Assembly &tile, const Prices &prices, double sideBySide = 1, bool isStreamed = false);
double readerCyclesOf(const Halo::Patch &patch, const Prices &prices);
/// More for the last tile of a row.
double clearingCyclesOf(const Assembly &tile, int64_t tileBytes, const Prices &prices);
/// How many reads that is.
double requestsOf(const Assembly &tile);
inline double requestsOf(const Halo::Patch &patch) {
  return static_cast<double>(2 * (patch.faces - 1) * patch.columns);
}

double loadCyclesOf(int64_t tileBytes, const Prices &prices);
double packCyclesOf(int64_t tileBytes, const Prices &prices);
/// Of a map or reduction for which the code generator counts so many cycles.
inline double vectorCyclesOf(double counted, const Prices &prices) {
  return counted == 0 ? 0 : prices.vectorCall + counted * prices.vectorCycle;
}

/// One step of a top-k of so many columns and accumulators: it takes in one tile, or else as many that are in order.
double sortCyclesOf(int64_t accumulators, bool isSorted, int64_t columns, const Prices &prices);

/// What the unpack thread spends on each left tile, and on each call before the first. `halo` may be null.
double leftTileCyclesOf(const Halo *halo, const Prices &prices);
double matmulCallCyclesOf(const Halo *halo, const Prices &prices);
/// One tile product on the matrix unit, in a subblock of `width` whose rows may go in pairs.
double productCyclesOf(int64_t passes, int64_t rightTileBytes, double leftTileCycles, int64_t width, bool isPaired,
                       const Prices &prices);

/// How long it takes each chip to send each other one of its group a block of `bytes`.
double transferCyclesOf(const Mesh &mesh, Route route, MeshAxes axes, int64_t bytes, const Prices &prices);

} // namespace tilewright::sched
