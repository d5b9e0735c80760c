#include "passes/cost/UnitPrices.h"

namespace tilewright::sched {

double readerCyclesOf(const Assembly &tile, const Prices &prices, double sideBySide, bool isStreamed) {
  sideBySide = std::min(sideBySide, tile.alike);
  double cycles = tile.lookups * prices.lookup / sideBySide;
  switch (tile.kind) {
  case ReadKind::Position:
    return 0;
  case ReadKind::Row:
    return cycles + prices.readRow;
  case ReadKind::Whole:
    return cycles + (isStreamed ? prices.readStreamedTile : prices.readTile);
  case ReadKind::Transposed:
    return cycles + prices.readTransposed;
  case ReadKind::Runs:
    return cycles +
           (prices.readTile + tile.finds * (prices.findRun + tile.arithmetic * prices.runOperation)) / sideBySide +
           tile.pieces * prices.readRun;
  case ReadKind::Elements:
    return cycles + tile.faces * prices.fetchFace + tile.repeats * prices.repeatElement +
           tile.pieces * (prices.readElement + tile.arithmetic * prices.elementOperation);
  }
  llvm_unreachable("every kind is listed");
}

double readerCyclesOf(const Halo::Patch &patch, const Prices &prices) {
  return prices.readPatch + requestsOf(patch) / 2 * prices.readFacePair;
}

double clearingCyclesOf(const Assembly &tile, int64_t tileBytes, const Prices &prices) {
  if (tile.keptColumns == 0)
    return 0;
  // The NoC clears whole faces, and the reader what is left of a face's rows.
  int64_t bytes = llvm::offsetToAlignment(tile.keptColumns, llvm::Align(kFaceSide)) * tileBytes / kTileSide;
  return prices.clearPadding + (bytes == 0 ? 0 : prices.clearRows + static_cast<double>(bytes) * prices.clearedByte);
}

double requestsOf(const Assembly &tile) {
  constexpr double kHalves = 2, kFaces = 4;
  return tile.kind == ReadKind::Whole        ? 1
         : tile.kind == ReadKind::Row        ? kHalves
         : tile.kind == ReadKind::Transposed ? kFaces
         : tile.kind == ReadKind::Runs       ? kHalves * tile.pieces
                                             : std::max(tile.faces, 1.0) + tile.lookups;
}

double loadCyclesOf(int64_t tileBytes, const Prices &prices) {
  return tileBytes == tileBytesOf(Format::F32) ? prices.loadWide : prices.loadNarrow;
}

double packCyclesOf(int64_t tileBytes, const Prices &prices) {
  return tileBytes == tileBytesOf(Format::F32) ? prices.packWide : prices.packNarrow;
}

double sortCyclesOf(int64_t accumulators, bool isSorted, int64_t columns, const Prices &prices) {
  auto count = static_cast<double>(accumulators);
  // The network takes a quarter of the columns at a time, and must repeat a lone one.
  double share = columns == 1 ? 0.3 : columns <= kFaceSide ? 0.5 : 1;
  return share * (isSorted ? count * (count + 1) / 2 * prices.mergeSortedTile
                           : prices.sortTile + (count - 1) * prices.mergeSortedTile);
}

double leftTileCyclesOf(const Halo *halo, const Prices &prices) {
  if (!halo)
    return prices.unpackLeft;
  // Each half of a window is one stretch, and one more for each jump in it.
  double stretches = 2 + static_cast<double>(kTileSide) / halo->window.jumps[0].period;
  return prices.unpackWindow + stretches * prices.unpackStretch + (halo->window.stride == 1 ? 0 : prices.unpackSpaced);
}

double matmulCallCyclesOf(const Halo *halo, const Prices &prices) {
  if (!halo)
    return prices.matmulCall;
  // Each stretch is aimed at once, and one at the end of a line again at each step along it.
  int64_t steps = halo->sweeps[0].x == 0 ? 0 : halo->sweeps[0].count;
  double again = static_cast<double>(steps * kTileSide) / halo->window.jumps[0].period;
  return prices.matmulCall + prices.aimWindows + (halo->window.stretches() - 1 + again) / 2 * prices.aimStretch;
}

double productCyclesOf(int64_t passes, int64_t rightTileBytes, double leftTileCycles, int64_t width, bool isPaired,
                       const Prices &prices) {
  return std::max(static_cast<double>(passes) * prices.phase + prices.productBesidePhases,
                  (prices.unpackRight + static_cast<double>(rightTileBytes) * prices.unpackRightByte) *
                          (isPaired ? prices.pairedRight : 1) +
                      leftTileCycles / static_cast<double>(width));
}

double transferCyclesOf(const Mesh &mesh, Route route, MeshAxes axes, int64_t bytes, const Prices &prices) {
  int64_t chips = mesh.size(axes);
  bool isRing = axes == MeshAxes::Both || mesh.rings[static_cast<unsigned>(axes)];
  int64_t hops = isRing ? chips / 2 : chips - 1;
  int64_t blocksOnBusiestLink = route == Route::Scatter ? divideUp(chips * chips, isRing ? 8 : 4) : hops;
  return prices.exchange + static_cast<double>(hops) * prices.ethernetHop +
         static_cast<double>(blocksOnBusiestLink * bytes) * prices.ethernetByte / mesh.links;
}

} // namespace tilewright::sched
