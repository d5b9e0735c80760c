#include "passes/cost/Transfers.h"

namespace tilewright::sched {

Load Load::then(const Load &later) const {
  return {start,
          later.finish,
          compute + later.compute,
          reader + later.reader,
          writer + later.writer,
          network + later.network,
          dram + later.dram,
          std::max(overlap, later.overlap),
          idleAtStart,
          spare};
}

// The last row has no product beside it.
Load Load::beside(const Load &later, const Step &map, const Prices &prices) const {
  const Triple &block = map.sharding->block;
  auto rows = static_cast<double>(block[kBatches] * block[kRows]), tiles = static_cast<double>(volumeOf(block));
  double hidden = std::min(spare, tiles * vectorCyclesOf(static_cast<double>(map.work->stepCycles), prices)) -
                  tiles * (packCyclesOf(map.work->resultTileBytes[0], prices) - prices.loadNarrow);
  Load load = then(later);
  load.compute += rows * prices.dstSection - hidden * (rows - 1) / rows;
  return load;
}

double Load::cycles() const {
  double busiest = std::max({compute, reader, writer, network, dram, 1.0});
  double squares = compute * compute + reader * reader + writer * writer + network * network + dram * dram;
  return start + finish + busiest + overlap * std::max(squares / busiest - busiest, 0.0);
}

TransferCycles cyclesOf(const Transfer &transfer, const Supply &supply, const Chip &chip) {
  const Prices &prices = chip.prices;
  bool isSampled = supply.holderLoad != 0;
  if (supply.placement.isInL1() && !supply.isKept) {
    // Spread evenly, a tile crosses half a row and half a column.
    double evenLoad = transfer.readers / static_cast<double>(2 * chip.workerColumns) * (supply.takesBothNocs ? 0.5 : 1);
    return {transfer.bytes * prices.receivedByte,
            std::max(transfer.bytes * (isSampled ? supply.linkLoad : evenLoad) * prices.sharedLinkByte,
                     supply.holderLoad * (transfer.bytes * prices.sentByte + transfer.requests * prices.servedRequest)),
            0, prices.l1Latency};
  }
  auto channels = static_cast<double>(chip.dramChannels);
  double spread = std::max(transfer.readers * channels / std::min(static_cast<double>(transfer.sourceTiles), channels) *
                               prices.fewChannels,
                           transfer.readers);
  double readers = spread + prices.channelImbalance * std::max(supply.holderLoad * channels - spread, 0.0);
  double inColumn = isSampled ? supply.linkLoad : transfer.readers / static_cast<double>(chip.workerColumns);
  return {transfer.bytes * prices.dramToWorkerByte, transfer.bytes * inColumn * prices.columnByte,
          readers * (transfer.bytes * prices.*transfer.dramByte + transfer.requests * prices.dramRequest),
          prices.dramLatency};
}

void addWrites(Load &load, const Step &step, const Routes &routes, double tiles, double writers, const Chip &chip) {
  const Prices &prices = chip.prices;
  const Workload &work = *step.work;
  if (!routes.find(Cargo::Results))
    return;
  load.finish += prices.writeLatency;
  bool isAffine = numberingOf(step, routes, chip) == Numbering::BankAffinity;
  double dramByte = isAffine ? prices.affineWrittenByte : prices.dramWrittenByte;
  for (auto [tileBytes, result, isInPlace] :
       llvm::zip_equal(work.resultTileBytes, step.results, routes.areResultsInPlace)) {
    if (isInPlace)
      continue;
    auto bytes = static_cast<double>(work.rows <= kFaceSide ? tileBytes * work.rows / kTileSide : tileBytes);
    if (work.writesParts() && !work.isTopK) {
      double owners = result.sharding && result.sharding->replicates(*work.reducedAxis)
                          ? static_cast<double>(result.sharding->parts[*work.reducedAxis])
                          : 1;
      load.writer += tiles * owners * prices.writePart;
      load.finish += owners * prices.writePart;
      bytes = owners * static_cast<double>(tileBytes) / kFaceSide;
    }
    if (!work.writesParts() && isPushed(step.sharding, result)) {
      auto owners = static_cast<double>(result.sharding->parts[kColumns]);
      load.writer += tiles * owners * std::max(prices.pushTile, bytes * prices.sentByte);
      // The writer's NoC runs one way, so the two pushes between any two owners go once round the torus.
      int64_t around =
          result.sharding->strides[kColumns] % chip.workerColumns == 0 ? chip.workerRows : chip.workerColumns;
      load.network += tiles * bytes * (owners - 1) * static_cast<double>(around) / 2 * prices.pushedByte;
      continue;
    }
    load.writer += tiles * std::max(prices.writeTile, bytes * prices.sentByte);
    (result.isInL1() ? load.network : load.dram) +=
        tiles * writers * bytes * (result.isInL1() ? prices.l1WrittenByte : dramByte);
  }
}

Load price(const Step &step, const Routes &routes, const Chip &chip) {
  Load load = step.work->contraction ? priceContraction(step, routes, chip) : priceVectorWork(step, routes, chip);
  if (step.isMember)
    load.compute +=
        static_cast<double>(step.sharding->block[kBatches] * step.sharding->block[kRows]) * chip.prices.handover;
  return load;
}

WeightsCopy WeightsCopy::of(const Placement &target, Triple tiles, int64_t bytesOfEachTile, const Chip &chip) {
  return {target.slotsFor(tiles, chip), volumeOf(tiles) * target.sharding->copies(), bytesOfEachTile};
}

WeightsCopy WeightsCopy::ofLead(const LoopNest &nest) {
  const ContractionShape &shape = nest.shape;
  int64_t rows = std::min(nest.lead * nest.depth, shape.depth);
  int64_t columns = nest.sharding.partsUsed(kBatches, shape.tiles()) *
                    std::min(nest.sharding.parts[kColumns] * nest.width, shape.columns);
  return {rows * nest.width, rows * columns, shape.rightTileBytes};
}

double WeightsCopy::cycles(const Prices &prices) const {
  auto bytes = static_cast<double>(bytesOfEachTile);
  return std::max(static_cast<double>(tilesEach) * (prices.copiedTile + bytes * prices.copiedByte),
                  static_cast<double>(tilesInAll) * bytes * prices.streamedByte);
}

double meetingCyclesOf(const Peers &peers, const Prices &prices) {
  return prices.meeting + static_cast<double>(mostPeersOf(peers)) * prices.meetingPeer;
}

} // namespace tilewright::sched
