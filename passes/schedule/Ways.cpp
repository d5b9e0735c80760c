// The ways in which an operand can be put elsewhere before it is read. The search tries each where it suits, with each
// sharding, and the cost model says whether it pays.

#include "passes/schedule/Candidate.h"

namespace tilewright::sched {
namespace {

bool isInDram(const Situation &situation, unsigned operand) { return !situation.operands[operand].placement.isInL1(); }

std::optional<Placement> inPlace(const Operand &operand, const std::optional<Sharding> &work, const Chip &chip) {
  std::optional<Sharding> sharding = work ? operand.alignment.shardingToBeInPlace(*work, chip.workers()) : std::nullopt;
  return sharding ? std::optional(Placement{Space::L1, sharding}) : std::nullopt;
}

// Each worker has its share of some weights before it needs them.

bool canBeHeld(const Situation &situation, unsigned number, const Chip &) {
  const Operand &operand = situation.work->operands[number];
  return operand.isWeights && isInDram(situation, number) && operand.alignment.isParallel();
}

std::optional<Placement> held(const Operand &operand, const std::optional<Sharding> &work, const Chip &chip) {
  std::optional<Placement> placement = inPlace(operand, work, chip);
  if (!placement)
    return std::nullopt;
  placement->hasNorms = operand.canHoldNorms;
  // A copy takes one block, with one pitch.
  Triple share = placement->sharding->shareOf(operand.tiles());
  bool isOneBlock = (share[kBatches] == 1 && !operand.canHoldNorms) || share[kRows] == operand.tiles()[kRows];
  return isOneBlock ? placement : std::nullopt;
}

// The first reader of a tensor in DRAM leaves it in L1 for the later ones. It must go through every tile just once.

bool canBeKept(const Situation &situation, unsigned number, const Chip &) {
  const Workload &work = *situation.work;
  const Operand &operand = work.operands[number];
  bool takesEachTileOnce = work.kind == Workload::Kind::Map || work.reducedAxis;
  return isInDram(situation, number) && situation.operands[number].isReadLater && !operand.isWeights &&
         number < work.inputs && takesEachTileOnce && operand.assembly.kind == ReadKind::Whole &&
         operand.alignment.isParallel() && operand.tiles() == work.tiles &&
         llvm::count_if(situation.operands, [&](const Source &source) { return source.first == number; }) == 1;
}

std::optional<Placement> kept(const Operand &operand, const std::optional<Sharding> &work, const Chip &chip) {
  return work && work->copies() == 1 ? inPlace(operand, work, chip) : std::nullopt;
}

// A tensor that would cross DRAM more than once is copied to L1 first. A gather reads little of its table, and a row
// of weights is as near in DRAM as in another worker.

bool canBeStaged(const Situation &situation, unsigned number, const Chip &chip) {
  const Workload &work = *situation.work;
  const Operand &operand = work.operands[number];
  bool isReadOnce = !work.contraction && operand.assembly.kind <= ReadKind::Transposed &&
                    volumeOf(operand.tiles()) >= volumeOf(work.tiles) * work.steps;
  return isInDram(situation, number) && !operand.isGathered && operand.assembly.kind != ReadKind::Row &&
         (situation.operands[number].isReadLater || !isReadOnce) &&
         volumeOf(operand.tiles()) * operand.tileBytes < chip.workers() * chip.l1Bytes;
}

std::optional<Placement> interleaved(const Operand &, const std::optional<Sharding> &, const Chip &) {
  return Placement{Space::L1};
}

// The same, with each row near the worker that needs it.

bool canBeStagedByRows(const Situation &situation, unsigned number, const Chip &chip) {
  return number == 0 && !situation.work->operands[0].isWeights && canBeStaged(situation, number, chip);
}

std::optional<Placement> byRows(const Operand &operand, const std::optional<Sharding> &work, const Chip &) {
  if (!work || work->parts[kColumns] != 1)
    return std::nullopt;
  return Placement{Space::L1, Sharding::cutting(operand.tiles(), work->parts, work->strides)};
}

// The few workers that hold a statistic would serve it to all others, so a worker in each row of the grid takes a copy.

bool isSmallAndShared(const Workload &work, const Operand &operand, const Chip &chip) {
  return !operand.isGathered && operand.assembly.kind != ReadKind::Row && operand.assembly.kind != ReadKind::Elements &&
         llvm::is_contained(operand.tiles(), 1) &&
         2 * volumeOf(operand.tiles()) <= std::min(chip.workers(), volumeOf(work.tiles));
}

bool canBeRelayed(const Situation &situation, unsigned number, const Chip &chip) {
  return !isInDram(situation, number) && isSmallAndShared(*situation.work, situation.work->operands[number], chip);
}

std::optional<Placement> relayed(const Operand &operand, const std::optional<Sharding> &, const Chip &chip) {
  const Triple &tiles = operand.tiles();
  Sharding sharding = Sharding::cutting(tiles, tiles, {tiles[kRows] * tiles[kColumns], tiles[kColumns], 1});
  size_t single = llvm::find(tiles, 1) - tiles.begin();
  sharding.strides[single] = std::max(volumeOf(tiles), chip.workerColumns);
  sharding.parts[single] = std::min(chip.workers() / sharding.strides[single], chip.workerColumns);
  sharding.block[single] = 0;
  return Placement{Space::L1, sharding};
}

// One DRAM channel would serve a small input to all workers, so it is staged as a statistic is relayed.

bool canBeStagedInCopies(const Situation &situation, unsigned number, const Chip &chip) {
  const Workload &work = *situation.work;
  const Operand &operand = work.operands[number];
  return isInDram(situation, number) && !operand.isWeights && isSmallAndShared(work, operand, chip);
}

// A tensor that is broadcast would travel again for each tile of the work, so each worker first takes what it needs.

bool canBeSpread(const Situation &situation, unsigned number, const Chip &chip) {
  const Workload &work = *situation.work;
  const Operand &operand = work.operands[number];
  return !work.contraction && !operand.isWeights && operand.assembly.kind == ReadKind::Whole && !operand.isGathered &&
         operand.alignment.isParallel() && !isSmallAndShared(work, operand, chip) &&
         2 * std::max(volumeOf(operand.tiles()), chip.workers()) <= volumeOf(work.tiles);
}

constexpr Way kWays[] = {
    {"held", Way::Carrier::Copy, canBeHeld, held},
    {"kept", Way::Carrier::Reader, canBeKept, kept},
    {"staged", Way::Carrier::Region, canBeStaged, interleaved},
    {"staged by rows", Way::Carrier::Region, canBeStagedByRows, byRows},
    {"relayed", Way::Carrier::Region, canBeRelayed, relayed},
    {"staged in copies", Way::Carrier::Region, canBeStagedInCopies, relayed},
    {"spread", Way::Carrier::Region, canBeSpread, inPlace},
};

} // namespace

llvm::ArrayRef<Way> allWays() { return kWays; }

} // namespace tilewright::sched
