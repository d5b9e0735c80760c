// The price of copies, element-wise work and reductions.

#include "passes/cost/Transfers.h"

namespace tilewright::sched {
namespace {

/// What the busiest worker goes through: so many tiles of results in lines, each from so many steps.
struct Counts {
  Counts(const Step &step, const Chip &chip) {
    const Workload &work = *step.work;
    Triple share = step.sharding ? step.sharding->shareOf(work.tiles) : work.tiles;
    int64_t stepsEach = work.reducedAxis ? share[*work.reducedAxis] : divideUp(work.steps, work.splits);
    int64_t results = volumeOf(share) / (work.reducedAxis ? stepsEach : 1);
    steps = static_cast<double>(stepsEach);
    if (step.sharding) {
      tiles = static_cast<double>(results);
      lines = tiles / static_cast<double>(work.kind == Workload::Kind::Reduce ? 1 : share[lineAxisOf(step)]);
      workers =
          static_cast<double>(volumeOf(work.tiles) * step.sharding->copies()) / static_cast<double>(volumeOf(share));
    } else {
      lines = tiles = static_cast<double>(divideUp(results * work.splits, chip.workers()));
      workers = static_cast<double>(results * work.splits) / tiles;
    }
  }

  double tiles, lines, steps;
  /// How many as busy as that would do all the work.
  double workers;
};

/// Over how many columns of tiles the work of one worker spreads.
int64_t columnsEach(const Step &step, const Chip &chip) {
  const Triple &tiles = step.work->tiles;
  return step.sharding ? step.sharding->shareOf(tiles)[kColumns]
                       : tiles[kColumns] / std::gcd(tiles[kColumns], chip.workers());
}

/// Whether Dst is two sections, so that the packer empties one while the other fills.
bool overlapsPacking(const Step &step, const Routes &routes) {
  const Workload &work = *step.work;
  auto storedAmong = [](llvm::ArrayRef<Operand> operands) {
    return static_cast<int64_t>(llvm::count_if(operands, std::mem_fn(&Operand::isStored)));
  };
  llvm::ArrayRef<Operand> operands = work.operands;
  int64_t steady = llvm::count_if(routes.operands, std::mem_fn(&Routes::Read::isSteady));
  int64_t changing = storedAmong(operands.take_front(work.inputs)) - steady;
  int64_t slots = work.kind == Workload::Kind::Map
                      ? std::max(changing, std::ssize(work.resultTileBytes)) + steady
                      : work.accumulators + std::max(changing + steady, storedAmong(operands.drop_front(work.inputs)));
  return !work.spills && slots <= kDstSlots / 2;
}

} // namespace

Load priceVectorWork(const Step &step, const Routes &routes, const Chip &chip) {
  using enum Workload::Kind;
  const Prices &prices = chip.prices;
  const Workload &work = *step.work;
  Numbering numbering = numberingOf(step, routes, chip);
  if (numbering == Numbering::Shifted)
    return {};
  Counts counts(step, chip);
  Load load{.overlap = prices.vectorOverlap};
  double loading = 0, latency = 0, ownLink = 0, sharedLinks = 0;

  for (auto [number, operand, supply, read] : llvm::enumerate(work.operands, step.operands, routes.operands)) {
    if (!operand.isStored())
      continue;
    const Halo *halo = number == 0 && work.halo ? &*work.halo : nullptr;
    double uses = number < work.inputs ? counts.tiles * counts.steps : counts.tiles;
    double reads = read.isSteady ? counts.lines : uses;
    loading += halo ? uses * prices.loadWindow : reads * loadCyclesOf(operand.tileBytes, prices);
    if (read.isInPlace && !supply.isKept && work.kind != Copy)
      continue;
    Transfer transfer{reads * static_cast<double>(operand.movedBytes), reads * requestsOf(operand.assembly),
                      counts.workers, volumeOf(operand.tiles())};
    if (numbering == Numbering::BankAffinity && operand.alignment.interleavesAlike)
      transfer.dramByte = &Prices::affineReadByte;
    if (halo) {
      Halo::Patch patch = halo->patchFor(1, 1);
      transfer = {reads * static_cast<double>(patch.bytes), reads * requestsOf(patch), counts.workers,
                  transfer.sourceTiles};
      load.reader += reads * readerCyclesOf(patch, prices);
    } else {
      int64_t sideBySide = copiesLines(step, routes) ? step.sharding->shareOf(work.tiles)[kColumns] : 1;
      if (supply.placement.sharding)
        sideBySide = std::min(sideBySide, supply.placement.sharding->shareOf(operand.tiles())[kColumns]);
      load.reader += reads * readerCyclesOf(operand.assembly, prices, static_cast<double>(sideBySide));
      loading += operand.assembly.keptColumns != 0
                     ? uses * prices.maskColumns / static_cast<double>(columnsEach(step, chip))
                     : 0;
    }
    load.reader += supply.takesBothNocs ? transfer.requests * prices.readOnBothNocs : 0;
    if (read.isInPlace && !supply.isKept)
      transfer.readers = 0;
    TransferCycles cycles = cyclesOf(transfer, supply, chip);
    ownLink += cycles.own;
    sharedLinks += cycles.shared;
    load.dram += cycles.dram;
    latency = std::max(latency, cycles.latency);
  }
  double turns = counts.tiles * counts.steps;
  load.reader += routes.find(Cargo::Operands) || work.kind == Copy ? turns * prices.page : 0;
  load.network = std::max(ownLink, sharedLinks);
  double arriving = std::max({load.reader, load.network, load.dram}) / turns;
  addWrites(load, step, routes, counts.tiles, counts.workers, chip);
  if (work.kind == Copy) {
    load.start = prices.copyKernel + latency;
    return load;
  }

  double stepping = vectorCyclesOf(static_cast<double>(work.stepCycles), prices);
  if (work.isTopK)
    stepping += sortCyclesOf(work.accumulators, work.isSorted, work.sortedColumns, prices) *
                (work.isSorted ? 1 - 1 / counts.steps : 1);
  if (work.combinesColumns)
    stepping += static_cast<double>(work.combinerCycles) / 2;
  double reducing = vectorCyclesOf(static_cast<double>(work.reductionCycles), prices);
  if (work.matrixSteps != MatrixSteps::None) {
    double onMatrix = work.matrixSteps == MatrixSteps::Sums ? prices.addend : prices.maxima;
    stepping += (1 - work.paddedSteps) * (onMatrix - prices.loadNarrow - stepping);
  }
  if (work.matrixSteps == MatrixSteps::Maxima)
    reducing = prices.spreadMaxima + (work.paddedSteps == 0 && work.splits == 1 ? 0 : reducing);
  double finishing = prices.dstSection + reducing + vectorCyclesOf(static_cast<double>(work.epilogueCycles), prices) +
                     static_cast<double>(work.accumulators) * prices.startReduction;
  double packing = 0;
  for (int64_t tileBytes : work.resultTileBytes)
    packing += packCyclesOf(tileBytes, prices);
  double math = loading + turns * stepping + counts.tiles * finishing;
  load.compute =
      overlapsPacking(step, routes) ? std::max(math, counts.tiles * packing) + packing : math + counts.tiles * packing;
  // Whichever of the two is the less busy still has its first or last tile to do alone.
  load.start =
      (work.kind == Map ? prices.mapKernel : prices.reduceKernel) + latency + std::min(arriving, load.compute / turns);
  return load;
}

} // namespace tilewright::sched
