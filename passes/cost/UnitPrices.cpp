#include "passes/cost/UnitPrices.h"

namespace tilewright::sched {

Assembly Assembly::of(const TileAccess &read) {
  const Access &access = read.access;
  auto extentIfUsed = [&](unsigned dimension, const Access &user) {
    return user.dependsOn(dimension) ? access.shape[dimension] : 1;
  };
  auto elementsOf = [&](const Access &user) {
    return extentIfUsed(read.rowDimension(), user) * extentIfUsed(read.halfDimension(), user) *
           extentIfUsed(read.laneDimension(), user);
  };
  Assembly tile{read.kind};
  if (read.kind == ReadKind::Runs)
    tile.pieces = read.runsPerTile();
  if (read.kind == ReadKind::Elements)
    tile.pieces = elementsOf(access);
  // Data leads anywhere, so each element waits for a read of its own. Indices mostly share theirs with the next.
  if (!access.indices.empty())
    tile.lookups = read.kind == ReadKind::Elements ? static_cast<double>(tile.pieces) / 2 : 1;
  if (read.keptColumns != 0)
    tile.cleared = 1.0 / static_cast<double>(tilesAlong(shapeOf(access.source).back()));
  return tile;
}

double readerCyclesOf(const Assembly &tile, const Prices &prices, double sideBySide, bool isStreamed) {
  auto pieces = static_cast<double>(tile.pieces);
  double cycles = tile.lookups * prices.lookup / sideBySide + tile.cleared * prices.clearPadding;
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
    return cycles + prices.readTile / sideBySide + pieces * (prices.findRun / sideBySide + prices.readRun);
  case ReadKind::Elements:
    return cycles + prices.l1Latency + pieces * prices.readElement;
  }
  llvm_unreachable("every kind is listed");
}

double readerCyclesOf(const Halo::Patch &patch, const Prices &prices) {
  return prices.readPatch + requestsOf(patch) / 2 * prices.readFacePair;
}

double requestsOf(const Assembly &tile) {
  constexpr double kHalves = 2, kFaces = 4;
  return tile.kind == ReadKind::Whole  ? 1
         : tile.kind == ReadKind::Row  ? kHalves
         : tile.kind == ReadKind::Runs ? kHalves * static_cast<double>(tile.pieces)
                                       : kFaces + tile.lookups;
}

double loadCyclesOf(int64_t tileBytes, const Prices &prices) {
  return tileBytes == tileBytesOf(Format::F32) ? prices.loadWide : prices.loadNarrow;
}

double packCyclesOf(int64_t tileBytes, const Prices &prices) {
  return tileBytes == tileBytesOf(Format::F32) ? prices.packWide : prices.packNarrow;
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
  int64_t steps = halo->sweeps[0].x == 0 ? 1 : halo->sweeps[0].count;
  return prices.matmulCall + prices.aimWindows +
         static_cast<double>((halo->window.stretches() - 1) * (1 + steps)) / 2 * prices.aimStretch;
}

double productCyclesOf(int64_t passes, int64_t rightTileBytes, double leftTileCycles, int64_t width, bool isPaired,
                       const Prices &prices) {
  return std::max(static_cast<double>(passes) * prices.phase + prices.productBesidePhases,
                  (prices.unpackRight + static_cast<double>(rightTileBytes) * prices.unpackRightByte) * (isPaired ? prices.pairedRight : 1) +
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
