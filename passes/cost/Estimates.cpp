#include "passes/cost/Estimates.h"

using namespace mlir;

namespace tilewright::tt {

Estimates::Estimates(Operation *within) : chip(chipOf(within)), meter_(within) {
  const Prices &prices = chip.prices;
  latency = std::llround(prices.dramLatency);
  region = std::llround(prices.barrier + prices.mapKernel + prices.l1Latency + prices.writeLatency);
  tileMove = std::llround(prices.loadNarrow + prices.dstSection);
  tileReduction = std::llround(prices.startReduction + prices.packWide + prices.loadWide);
  auto productIn = [&](Format format, int64_t passes) {
    return std::llround(
        sched::productCyclesOf(passes, tileBytesOf(format), prices.unpackLeft, kDstSlots / 2, false, prices));
  };
  matrixProduct = productIn(Format::BF16, 2);
  narrowMatrixProduct = productIn(Format::BFP8, 1);
  vectorProduct = std::llround(prices.floatProduct);
}

int64_t Estimates::cyclesOf(mlir::Region &scalars) const {
  return llvm::sum_of(llvm::map_range(scalars.getOps(), [&](Operation &op) { return meter_.cyclesOf(&op); }));
}

int64_t Estimates::cyclesOf(const sched::Assembly &tile) const {
  return tile.kind <= ReadKind::Whole ? tileMove : tileMove + std::llround(sched::readerCyclesOf(tile, chip.prices));
}

int64_t Estimates::cyclesOf(ReadKind kind) const {
  constexpr double kTypicalRuns = 5, kTypicalArithmetic = 20;
  return cyclesOf(sched::Assembly{kind, kind == ReadKind::Elements ? kTileElements : kTypicalRuns, kTypicalRuns,
                                  kTypicalArithmetic});
}

int64_t Estimates::cyclesOf(const Halo &halo, bool isMultiplied) const {
  auto forEachTile = [&](int64_t height, int64_t depth) {
    return std::llround(sched::readerCyclesOf(halo.patchFor(height, depth), chip.prices)) / (height * depth);
  };
  constexpr int64_t kTypicalHeight = 2, kTypicalDepth = 16;
  return !isMultiplied ? forEachTile(1, 1)
                       : std::min(forEachTile(kTypicalHeight, halo.depthUpTo(kTypicalDepth / 2)),
                                  forEachTile(kTypicalHeight, halo.depthUpTo(kTypicalDepth)));
}

int64_t Estimates::transferCycles(const Mesh &mesh, Route route, MeshAxes axes, int64_t bytes) const {
  return std::llround(sched::transferCyclesOf(mesh, route, axes, bytes, chip.prices));
}

int64_t Estimates::crossingCycles(int64_t bytes) const {
  return std::llround(static_cast<double>(bytes) * chip.prices.dramReadByte);
}

} // namespace tilewright::tt
