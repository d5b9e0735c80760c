#include "passes/mapping/Work.h"

#include "passes/mapping/Blocking.h"
#include "passes/mapping/Costs.h"
#include "passes/mapping/Halo.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {

constexpr int64_t kRankingCycles = 860, kSortedRankingCycles = 540;

Work::Work(GenericOp generic)
    : ranks(generic.getRanks()), tiles(workOf(generic)), foldedAxis(foldedAxisOf(generic)),
      isSpread(llvm::any_of(generic.getResults(),
                            [](Value result) {
                              return llvm::any_of(readersOf(result), [&](OpOperand *read) {
                                return typeOf(read->get()).getNumElements() > typeOf(result).getNumElements();
                              });
                            })),
      workers(workersOf(generic)),
      accumulators(generic.isReduction() ? static_cast<int64_t>(generic.getIdentities()->size()) : 0) {
  auto moving = [](size_t count) { return kTileMoveCycles * static_cast<int64_t>(count); };
  int64_t reading = 0;
  for (OpOperand &input : generic.getInputsMutable()) {
    std::optional<Halo> halo = Halo::of(input);
    reading += halo
                   ? halo->tileCycles(/*isFactor=*/false) / llvm::product_of(generic.getDomain().take_back(halo->steps))
                   : cyclesOf(tileAccessOf(input));
  }
  if (isPlainCopy(generic) && tileAccessOf(generic->getOpOperand(0)).kind == ReadKind::Runs) {
    findingCycles = reading * 2 / 3;
    reading -= findingCycles;
  }
  int64_t combining = cyclesOf(generic.getCombiner()) + moving(accumulators);
  if (ranks)
    combining = ranksSortedTiles(generic) ? kSortedRankingCycles : kRankingCycles;
  tileCycles = std::max(reading, cyclesOf(generic.getBody()) + moving(generic.getInputs().size()) + combining);
  // After a fold, the epilogue runs once for each line.
  finishCycles = cyclesOf(generic.getEpilogue()) / (foldedAxis ? 4 : 1) +
                 moving(generic.getEpilogueInputs().size() + generic.getNumResults());
  if (foldedAxis)
    finishCycles += ranks ? 0 : kFoldCycles + 2 * combining;
  else
    tileCycles *= llvm::product_of(generic.getReducedShape());
}

int64_t Work::cyclesUnder(const std::optional<Deal> &deal) const {
  if (!deal) {
    int64_t steps = foldedAxis ? tiles[*foldedAxis] : 1;
    return divideCeilSigned(llvm::product_of(tiles) / steps, workers) *
           (steps * (tileCycles + findingCycles) + finishCycles);
  }
  Triple share = deal->shareOf(tiles);
  int64_t results = llvm::product_of(share) / (foldedAxis ? share[*foldedAxis] : 1);
  int64_t cycles =
      llvm::product_of(share) * tileCycles + results * finishCycles + share[kBatches] * share[kRows] * findingCycles;
  int64_t splits = foldedAxis ? deal->partsUsed(*foldedAxis, tiles) : 1;
  if (splits == 1)
    return cycles;
  // What is left is split again, if it is long.
  if (ranks) {
    auto twice = static_cast<int64_t>(2 * std::sqrt(splits)) + kStageCycles / kSortedRankingCycles;
    return cycles + kStageCycles + results * std::min(splits, twice) * (kSortedRankingCycles + 2 * kTileMoveCycles);
  }
  // All parts of columns must be in Dst at once.
  constexpr int64_t kPartsPerTile = 16, kWriteCycles = 50, kTooMany = int64_t{1} << 40;
  int64_t partTiles = divideCeilSigned(splits, kPartsPerTile);
  if (foldedAxis == kColumns && partTiles * accumulators > kValueSlots)
    return kTooMany;
  bool repeats = isSpread && splits <= kMostRepeats;
  int64_t sharing = isSpread && !repeats ? kBarrierCycles + kLatencyCycles +
                                               results * splits * tileBytesOf(Format::F32) / kLinkBytesPerCycle
                                         : 0;
  return cycles + kBarrierCycles + kKernelCycles + sharing +
         results *
             (accumulators * ((repeats ? splits : 1) * kWriteCycles + partTiles * 3 * kTileMoveCycles) + finishCycles);
}

int64_t servingLinksOf(const Alignment &operand) {
  Triple tiles = tilesIn(shapeOf(operand.read.access.source));
  int64_t holders = llvm::product_of(tiles), span = holders;
  if (const std::optional<Deal> &deal = operand.sourceDeal) {
    holders = span = 1;
    for (unsigned axis : kAxes) {
      int64_t parts = deal->each[axis] == 0 ? deal->parts[axis] : deal->partsUsed(axis, tiles);
      holders *= parts;
      span += (parts - 1) * deal->steps[axis];
    }
  }
  // An answer first goes half way round its holder's row.
  return std::min(holders, 2 * divideCeilSigned(span, kGridWidth));
}

int64_t servedBytesPerCycleOf(const Alignment &operand) {
  return std::min(kChipBytesPerCycle, servingLinksOf(operand) * kLinkBytesPerCycle);
}

int64_t tilesRead(const Work &work, const Alignment &operand, const std::optional<Deal> &deal) {
  unsigned axis = deal ? work.foldedAxis.value_or(fastestAxisOf(*deal)) : kColumns;
  bool isSteady = deal && tilesIn(shapeOf(operand.read.access.source))[axis] == 1 && operand.isParallel();
  return llvm::product_of(work.tiles) / (isSteady ? deal->shareOf(work.tiles)[axis] : 1);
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

namespace {

/// What the products that take `rows` on the left lose if each row lies on several workers. A product that adds it to
/// its own result will want to lie alike.
int64_t gatheringCyclesOf(Value rows, bool looksOn) {
  int64_t cycles = 0;
  for (OpOperand *read : readersOf(rows)) {
    auto reader = cast<GenericOp>(read->getOwner());
    if (!usesMatrixUnit(reader) || read->getOperandNumber() == 1)
      continue;
    if (read->getOperandNumber() > 1) {
      cycles = std::max(cycles, looksOn ? gatheringCyclesOf(reader.getResult(0), false) : 0);
    } else if (ContractionShape shape(reader);
               (shape.batches == 1 || shape.halo) && shape.depth >= tilesIn(shapeOf(rows))[kColumns]) {
      int64_t moving = tileCountOf(shapeOf(rows)) * shape.leftTileBytes / kScatteredBytesPerCycle;
      int64_t multiplying = llvm::product_of(shape.tiles()) * shape.depth * kMatrixProductCycles / workersOf(reader);
      cycles += std::max<int64_t>(moving - multiplying, 0) + moving / 4;
    }
  }
  return cycles;
}

} // namespace

Followers::Followers(GenericOp leader) {
  if (leader.getTiling() == Tiling::Contract || leader.getInputs().size() == 1)
    gatheringCycles_ = gatheringCyclesOf(leader.getResult(0), /*looksOn=*/true);
  constexpr size_t kMostFollowers = 6;
  for (OpOperand *read : readersOf(leader.getResult(0))) {
    auto reader = cast<GenericOp>(read->getOwner());
    if (reader.getTiling() != Tiling::Contract || read->getOperandNumber() >= 2)
      continue;
    if (TileAccess factor = tileAccessOf(*read);
        factor.kind == ReadKind::Runs && factor.access.indices.empty() && !Halo::of(*read)) {
      Shape tiles(ArrayRef(factor.access.shape).drop_back(3));
      tiles.end()[read->getOperandNumber() == 0 ? -2 : -3] = 1;
      findingCycles_ += llvm::product_of(tiles) * cyclesOf(factor) / workersOf(leader);
    }
  }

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
  if (leader.getInputs().size() == 1 && isa<BlockArgument>(leader.getInputs()[0]) &&
      llvm::any_of(works_, [](const Work &work) { return work.foldedAxis == kColumns; }))
    gatheringCycles_ += tileCountOf(shapeOf(leader.getResult(0))) *
                        tileBytesOf(tilesOf(leader.getResult(0)).getFormat()) / kChipBytesPerCycle;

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
  constexpr int64_t kMostSharing = 4;
  return std::min(cyclesKeeping(deal), changingCycles_) + (deal && deal->parts[kColumns] == 1 ? 0 : gatheringCycles_) +
         findingCycles_ / (deal ? std::clamp<int64_t>(deal->each[kColumns], 1, kMostSharing) : 1);
}

} // namespace tilewright::tt
