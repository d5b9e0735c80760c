#include "passes/mapping/Work.h"

#include "passes/mapping/Costs.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {

Work::Work(GenericOp generic)
    : tiles(workOf(generic)), foldedAxis(foldedAxisOf(generic)), workers(workersOf(generic)),
      accumulators(generic.isReduction() ? static_cast<int64_t>(generic.getIdentities()->size()) : 0) {
  auto moving = [](size_t count) { return kTileMoveCycles * static_cast<int64_t>(count); };
  int64_t reading = 0;
  for (OpOperand &input : generic.getInputsMutable())
    reading += cyclesOf(tileAccessOf(input).kind);
  int64_t combining = cyclesOf(generic.getCombiner()) + moving(accumulators);
  tileCycles = std::max(reading, cyclesOf(generic.getBody()) + moving(generic.getInputs().size()) + combining);
  finishCycles = cyclesOf(generic.getEpilogue()) + moving(generic.getEpilogueInputs().size() + generic.getNumResults());
  if (foldedAxis)
    finishCycles += kFoldCycles + 2 * combining;
  else
    tileCycles *= llvm::product_of(generic.getReducedShape());
}

int64_t Work::cyclesUnder(const std::optional<Deal> &deal) const {
  if (!deal) {
    int64_t steps = foldedAxis ? tiles[*foldedAxis] : 1;
    return divideCeilSigned(llvm::product_of(tiles) / steps, workers) * (steps * tileCycles + finishCycles);
  }
  Triple share = deal->shareOf(tiles);
  int64_t results = llvm::product_of(share) / (foldedAxis ? share[*foldedAxis] : 1);
  int64_t cycles = llvm::product_of(share) * tileCycles + results * finishCycles;
  int64_t splits = foldedAxis ? deal->partsUsed(*foldedAxis, tiles) : 1;
  if (splits == 1)
    return cycles;
  // A column of partial results takes a write for each row, and those of all parts meet at one worker.
  constexpr int64_t kColumnArrivalCycles = 100;
  int64_t writing =
      foldedAxis == kColumns ? std::max(cyclesOf(ReadKind::Runs), splits * kColumnArrivalCycles) : kTileMoveCycles;
  return cycles + kBarrierCycles + kKernelCycles + kLatencyCycles +
         results * (accumulators * (writing + tilesAlong(splits) * 4 * kTileMoveCycles) + finishCycles);
}

std::vector<Deal> dealsOver(Triple tiles, int64_t workers) {
  std::vector<Deal> deals;
  auto fewest = [&](unsigned axis, int64_t parts) {
    return divideCeilSigned(tiles[axis], divideCeilSigned(tiles[axis], parts));
  };
  for (int64_t columns = 1; columns <= std::min(tiles[kColumns], workers); ++columns)
    for (int64_t rows = 1; rows <= std::min(tiles[kRows], workers / columns); ++rows)
      if (fewest(kColumns, columns) == columns && fewest(kRows, rows) == rows)
        deals.push_back(Deal::cutting(tiles, {fewest(kBatches, workers / (rows * columns)), rows, columns},
                                      {rows * columns, columns, 1}));
  return deals;
}

Followers::Followers(GenericOp leader) {
  constexpr size_t kMostFollowers = 6;
  SetVector<Operation *> found;
  found.insert(leader);
  for (size_t next = 0; next < found.size(); ++next)
    for (Value result : found[next]->getResults())
      for (OpOperand *read : readersOf(result))
        if (auto reader = cast<GenericOp>(read->getOwner()); works_.size() < kMostFollowers &&
                                                             reader.getTiling() != Tiling::Contract &&
                                                             !found.contains(reader) && Alignment(*read).isParallel()) {
          found.insert(reader);
          works_.emplace_back(reader);
        }
  if (works_.empty())
    return;

  const Work &largest = *llvm::max_element(
      works_, [](const Work &a, const Work &b) { return llvm::product_of(a.tiles) < llvm::product_of(b.tiles); });
  changingCycles_ = cyclesKeeping(std::nullopt);
  for (const Deal &deal : dealsOver(largest.tiles, largest.workers))
    changingCycles_ = std::min(changingCycles_, cyclesKeeping(deal));
  Value result = leader.getResult(0);
  changingCycles_ += kBarrierCycles + kLatencyCycles +
                     tileCountOf(shapeOf(result)) * tileBytesOf(tilesOf(result).getFormat()) / kChipBytesPerCycle;
}

int64_t Followers::cyclesKeeping(const std::optional<Deal> &deal) const {
  return llvm::sum_of(llvm::map_range(works_, [&](const Work &work) {
    if (deal)
      return work.cyclesUnder(deal->adaptedTo(work.tiles));
    // Taking tiles in turn keeps neighbours together only while they have one shape.
    return work.cyclesUnder(deal) +
           (work.foldedAxis ? 2 * (kBarrierCycles + kLatencyCycles) +
                                  llvm::product_of(work.tiles) * tileBytesOf(Format::BF16) / kChipBytesPerCycle
                            : 0);
  }));
}

int64_t Followers::cyclesAfter(const std::optional<Deal> &deal) const {
  return std::min(cyclesKeeping(deal), changingCycles_);
}

} // namespace tilewright::tt
