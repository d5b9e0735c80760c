#include "passes/cost/UnitPrices.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// Equal parts are worked out once. Dividing by other than a power of two takes several instructions.
int64_t arithmeticOf(const TileAccess &read) {
  constexpr int64_t kDivision = 4;
  SmallVector<AffineExpr> roots{read.place.tile, read.place.row, read.place.column};
  llvm::append_range(roots, read.access.guard);
  DenseSet<AffineExpr> seen;
  int64_t operations = 0;
  for (AffineExpr root : roots)
    root.walk([&](AffineExpr part) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(part);
      if (!binary || !seen.insert(part).second)
        return;
      bool divides = part.getKind() != AffineExprKind::Add && part.getKind() != AffineExprKind::Mul;
      operations += divides && !llvm::isPowerOf2_64(cast<AffineConstantExpr>(binary.getRHS()).getValue()) ? kDivision : 1;
    });
  return operations;
}

} // namespace

Assembly Assembly::of(const TileAccess &read) {
  const Access &access = read.access;
  auto extentIfUsed = [&](unsigned dimension, const Access &user) {
    return user.dependsOn(dimension) ? access.shape[dimension] : 1;
  };
  auto elementsOf = [&](const Access &user) {
    return extentIfUsed(read.rowDimension(), user) * extentIfUsed(read.halfDimension(), user) *
           extentIfUsed(read.laneDimension(), user);
  };
  Assembly tile{.kind = read.kind, .keptColumns = read.keptColumns};
  if (read.kind == ReadKind::Position)
    return tile;
  tile.arithmetic = read.place.tile ? arithmeticOf(read) : 0;
  if (read.kind == ReadKind::Runs) {
    tile.pieces = read.runsPerTile();
    // The halves of a row are found one by one if they lie apart.
    tile.arithmetic *= read.place.tile.isFunctionOfDim(read.halfDimension()) ? 2 : 1;
  }
  if (read.kind == ReadKind::Elements) {
    tile.pieces = elementsOf(access);
    tile.faces = read.place.tile && access.indices.empty() ? read.facesPerTile() : 0;
  }
  // Data leads anywhere, so each element waits for a read of its own. Indices mostly share theirs with the next.
  if (!access.indices.empty())
    tile.lookups = read.kind == ReadKind::Elements ? static_cast<double>(tile.pieces) / 2 : 1;
  return tile;
}

double readerCyclesOf(const Assembly &tile, const Prices &prices, double sideBySide, bool isStreamed) {
  auto pieces = static_cast<double>(tile.pieces);
  double cycles = tile.lookups * prices.lookup / sideBySide, arithmetic = static_cast<double>(tile.arithmetic);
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
    return cycles + prices.readTile / sideBySide + pieces * ((prices.findRun + arithmetic * prices.runOperation) / sideBySide + prices.readRun);
  case ReadKind::Elements:
    return cycles + static_cast<double>(tile.faces) * prices.fetchFace +
 pieces * (prices.readElement + arithmetic * prices.elementOperation);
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
  return tile.kind == ReadKind::Whole  ? 1
         : tile.kind == ReadKind::Row  ? kHalves
         : tile.kind == ReadKind::Transposed ? kFaces
         : tile.kind == ReadKind::Runs ? kHalves * static_cast<double>(tile.pieces)
                                       : std::max(static_cast<double>(tile.faces), 1.0) + tile.lookups;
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
