// The price of a contraction.

#include "passes/cost/ProductCycles.h"
#include "passes/cost/Transfers.h"

namespace tilewright::sched {
namespace {

/// What bringing one page of the left or right operand to all workers takes of each resource.
struct Feed {
  double issuing = 0, sending = 0, receiving = 0, links = 0, dram = 0, latency = 0;
  /// From the head of a chain to its end.
  double travelling = 0;
  bool isMulticast = false;
  Paging paging;
  /// Of the channel, beyond those that are held.
  double sparePages = 0;
};

/// A part of a worker's job.
struct Portion {
  /// Removes as much of `wanted` as there is, and returns that.
  Portion take(Portion wanted) {
    for (double Portion::*part : {&Portion::lefts, &Portion::rights, &Portion::compute, &Portion::subblocks})
      this->*part -= wanted.*part = std::clamp(wanted.*part, 0.0, this->*part);
    return wanted;
  }

  /// Pages that arrive, cycles of the coprocessor, and subblocks that are written.
  double lefts = 0, rights = 0, compute = 0, subblocks = 0;
};

class ContractionPrice {
public:
  ContractionPrice(const Step &step, const Routes &routes, const Chip &chip)
      : step_(step), routes_(routes), chip_(chip), prices_(chip.prices), work_(*step.work),
        shape_(work_.contraction->shape), nest_(*routes.nest), products_(step, nest_, prices_), left_(feedOf(0)),
        right_(feedOf(1)) {}

  /// The job has four phases. The first pages arrive; the first band goes as fast as its panel arrives; all units work
  /// side by side; and what the last pages bring is multiplied and written.
  Load run() const {
    double chunks = real(nest_.chunks()), inPanel = real(nest_.subblocks);
    double subblocks = real(nest_.batchesEach() * nest_.panelsEach() * nest_.bandsEach() * nest_.subblocks);
    double multiplying = products_.multiplying(), measuring = products_.measuring();
    double band = multiplying / subblocks * inPanel;
    Load each = resultLoadOf(subblocks);
    auto loadOf = [&](const Portion &portion) {
      Load load = feeding(portion.lefts, portion.rights);
      for (double Load::*unit : {&Load::reader, &Load::writer, &Load::network, &Load::dram})
        load.*unit += portion.subblocks * each.*unit;
      load.compute = portion.compute;
      load.overlap = prices_.contractOverlap;
      return load;
    };
    auto stallIn = [&](const Portion &portion) { return loadOf(portion).cycles() - portion.compute; };

    Portion whole{real(left_.paging.turns), real(right_.paging.turns), multiplying + measuring, subblocks - 1};
    Portion rest = whole, head = rest.take(headOf());
    Portion last = rest.take(tailOf(band));
    double squaring = products_.measuringBand();
    bool awaitsPanel = nest_.keepsRight() && !nest_.isRightInPlace;
    double afterPanel = band / inPanel / real(shape_.measuresRight ? nest_.segments() : nest_.chunks());
    Portion first = rest.take(!awaitsPanel ? Portion()
                                           : Portion{chunks - head.lefts, inPanel * chunks - head.rights,
                                                     squaring + band - afterPanel - head.compute, inPanel - 1});
    // If the left operand stays, all of it arrives and is measured beside the first panel.
    double panels = real(nest_.panelsEach()), lefts = real(nest_.pagedBandsEach()) * chunks;
    Portion firstPanel = rest.take(
        !nest_.stays
            ? Portion()
            : Portion{lefts - head.lefts - first.lefts, chunks,
                      (multiplying / panels + measuring) / real(nest_.batchesEach()) - head.compute - first.compute,
                      real(nest_.bandsEach())});
    // A later panel replaces the one before it while that one's last band and its own first are multiplied.
    double waiting =
        real(nest_.panelsFetched() - 1) * prices_.panelWait *
            std::max(slowestOf(feeding(chunks, inPanel * chunks - right_.sparePages)) - squaring - 2 * band, 0.0) *
            (awaitsPanel && !nest_.stays ? 1 : 0) +
        (real(left_.paging.turns) / chunks - 1) * bandWaitOf(band);

    Load load = loadOf(step_.isMember ? whole : rest);
    load.compute += waiting;
    load.start =
        prices_.contractKernel + std::max(left_.latency, right_.latency) + left_.travelling + right_.travelling;
    load.finish = each.finish + slowestOf(each) + products_.draining();
    load.spare = products_.spare();
    if (step_.isMember) {
      load.start += stallIn(head);
      load.compute += stallIn(first);
      return load;
    }
    // Only the senders' readers have anything to do while the left operand arrives.
    if (nest_.lead != 0)
      load.idleAtStart = load.start + loadOf(head).cycles() - loadOf(head).dram;
    load.start += loadOf(head).cycles() + loadOf(first).cycles() + loadOf(firstPanel).cycles();
    load.finish += loadOf(last).cycles();
    return load;
  }

private:
  static double slowestOf(const Load &load) { return std::max({load.reader, load.writer, load.network, load.dram}); }

  /// No product starts before a whole segment has been measured.
  Portion headOf() const {
    double segment = real(nest_.chunksPerSegment());
    double lefts = shape_.measuresLeft ? segment : 1;
    // The reader asks for both in turn, unless the right channel could not take a whole segment.
    bool takesTurns = !nest_.isLeftInPlace && real(right_.paging.held) + right_.sparePages >= lefts;
    double rights = (shape_.measuresRight || takesTurns ? lefts : 1) - real(nest_.lead);
    return {lefts, rights, shape_.measuresLeft ? real(nest_.depth * nest_.height) * (segment - 1) * prices_.square : 0};
  }

  Portion tailOf(double band) const {
    double subblocks = real(nest_.subblocks), subblock = band / subblocks;
    auto after = [&](bool isMeasured) { return subblock / real(isMeasured ? nest_.segments() : nest_.chunks()); };
    if (!nest_.isRightInPlace && !nest_.keepsRight())
      return {.compute =
                  after(shape_.measuresRight || (shape_.measuresLeft && !nest_.isLeftInPlace && !nest_.keepsLeft()))};
    double later = subblocks * real(nest_.bands) - 1;
    return {.compute = later * subblock + after(shape_.measuresLeft), .subblocks = later};
  }

  /// The next band's left pages take the space that a band's last subblock frees, and must all be there to be measured.
  double bandWaitOf(double band) const {
    if (nest_.isLeftInPlace || !nest_.keepsLeft() || nest_.stays)
      return 0;
    double missing = real(nest_.chunks()) - left_.sparePages, subblock = band / real(nest_.subblocks);
    double meanwhile = subblock * (1 - 1 / real(nest_.chunks())) +
                       (shape_.measuresLeft ? real(nest_.height * shape_.depth) * prices_.square : subblock);
    return prices_.bandWait * std::max(slowestOf(feeding(missing, 0)) - meanwhile, 0.0);
  }

  /// Of the reads for one subblock's epilogue, and of writing it.
  Load resultLoadOf(double subblocks) const {
    double tiles = real(volumeOf(nest_.sharding.block)), workers = real(volumeOf(shape_.tiles())) / tiles;
    Load load;
    addEpilogueReads(load, tiles, workers);
    addWrites(load, step_, routes_, tiles, workers, chip_);
    for (double Load::*unit : {&Load::reader, &Load::writer, &Load::network, &Load::dram})
      load.*unit /= subblocks;
    return load;
  }

  Feed feedOf(unsigned input) const {
    const Channel *channel = routes_.find(input == 0 ? Cargo::Left : Cargo::Right);
    if (!channel)
      return {};
    const Operand &operand = work_.operands[input];
    const Supply &supply = step_.operands[input];
    const Sharding &sharding = nest_.sharding;
    const std::optional<SharedRoute> &route = channel->sharing;
    Feed feed{.isMulticast = route && !route->forwards, .paging = input == 0 ? nest_.left() : nest_.right()};
    feed.sparePages = real(channel->pages - feed.paging.held);
    unsigned own = input == 0 ? kRows : kColumns, shared = input == 0 ? kColumns : kRows;
    // Tiles past the end are not read.
    int64_t asked = input == 0 ? nest_.pagedBandsEach() * nest_.bands * nest_.height
                               : nest_.panelsEach() * nest_.subblocks * nest_.width;
    double filled = real(sharding.block[own] * shape_.depth) / real(asked * nest_.chunks() * nest_.depth);
    double batches = input == 1 && nest_.spansBatches() ? real(sharding.partsUsed(kBatches, shape_.tiles()))
                                                        : real(shape_.batches) / real(nest_.batchesEach());
    double readers = batches * real(shape_.tiles()[own]) / real(sharding.block[own]) *
                     real(route ? divideUp(sharding.parts[shared], groupSizeOf(*channel, sharding, chip_))
                                : sharding.partsUsed(shared, shape_.tiles()));

    double bytes = real(channel->pageBytes), tiles = filled * bytes / real(operand.tileBytes);
    Transfer transfer{filled * bytes, tiles * requestsOf(operand.assembly), readers, volumeOf(operand.tiles()),
                      route ? &Prices::dramToSendersByte : &Prices::dramReadByte};
    if (input == 1 && !route && operand.isWeights)
      transfer.dramByte = nest_.hasAffinity ? &Prices::affineStreamedByte : &Prices::streamedByte;
    if (input == 0 && shape_.halo) {
      const Halo::Patch &patch = nest_.patch();
      transfer.requests = requestsOf(patch);
      feed.issuing = readerCyclesOf(patch, prices_);
    } else {
      int64_t sideBySide = std::min(input == 0 ? nest_.depth : nest_.width, operand.tiles()[kColumns]);
      if (supply.placement.sharding)
        sideBySide = std::min(sideBySide, supply.placement.sharding->shareOf(operand.tiles())[kColumns]);
      feed.issuing = tiles * readerCyclesOf(operand.assembly, prices_, real(sideBySide), /*isStreamed=*/true);
      // The right operand's padding is whole rows.
      feed.issuing += tiles / real(shape_.depth) *
                      (input == 0 || operand.assembly.keptColumns == 0
                           ? clearingCyclesOf(operand.assembly, operand.tileBytes, prices_)
                           : prices_.clearPadding);
    }
    feed.issuing += prices_.page + (supply.takesBothNocs ? transfer.requests * prices_.readOnBothNocs : 0);
    TransferCycles cycles = cyclesOf(transfer, supply, chip_);
    std::tie(feed.receiving, feed.links, feed.dram, feed.latency) =
        std::tuple(cycles.own, cycles.shared, cycles.dram, cycles.latency);
    if (route && route->forwards) {
      Chains chains(Sharers(*route, sharding, input == 0, chip_.workerColumns));
      double crossing = bytes * prices_.forwardedByte * real(chains.onOneLink());
      feed.sending = prices_.forwardedPage + crossing;
      feed.receiving = std::max(feed.receiving, bytes * prices_.receivedByte);
      feed.travelling = prices_.chainStart * real(chains.longest - 1) * (prices_.forwardingHop + crossing);
    } else if (route) {
      bool isBlock = sharding.parts[shared] > std::max(chip_.workerColumns, chip_.workerRows);
      feed.sending =
          prices_.multicast + (isBlock ? prices_.multicastToBlock + bytes * prices_.blockMulticastByte : 0) +
          bytes * (route->senders == Senders::Diagonal ? prices_.diagonalMulticastByte : prices_.multicastByte);
      // On NoC 0 the reader sends, and reads nothing meanwhile.
      feed.sending += route->noc == 0 ? bytes * prices_.multicastBesideReadsByte : 0;
      feed.receiving = bytes * prices_.receivedByte;
      feed.latency += prices_.multicastLatency;
    }
    return feed;
  }

  /// Of so many pages of each operand.
  Load feeding(double lefts, double rights) const {
    // Two multicasts have different senders, and NoCs.
    auto both = [&](double Feed::*part, bool areApart) {
      return areApart ? std::max(lefts * left_.*part, rights * right_.*part)
                      : lefts * left_.*part + rights * right_.*part;
    };
    bool areApart = left_.isMulticast && right_.isMulticast;
    return {.reader = both(&Feed::issuing, areApart),
            .writer = both(&Feed::sending, true),
            .network = std::max(both(&Feed::receiving, areApart), both(&Feed::links, false)),
            .dram = both(&Feed::dram, false)};
  }

  void addEpilogueReads(Load &load, double tiles, double workers) const {
    for (size_t number = 2; number < work_.operands.size(); ++number) {
      const Operand &operand = work_.operands[number];
      if (!routes_.operands[number].cargo)
        continue;
      TransferCycles cycles = cyclesOf(
          {tiles * real(operand.movedBytes), tiles * requestsOf(operand.assembly), workers, volumeOf(operand.tiles())},
          step_.operands[number], chip_);
      load.reader += tiles * readerCyclesOf(operand.assembly, prices_);
      load.network += std::max(cycles.own, cycles.shared);
      load.dram += cycles.dram;
    }
    if (shape_.measuresRight || !routes_.find(Cargo::RightNorms))
      return;
    double norms = real(nest_.keepsRightNorms() ? nest_.panelsFetched() * nest_.subblocks * nest_.width : 0);
    norms = norms != 0 ? norms : tiles / real(nest_.height);
    load.reader += norms * prices_.readTile;
    load.dram +=
        cyclesOf({norms * real(shape_.rightTileBytes) / 2, norms, workers, shape_.columns}, Supply(), chip_).dram;
  }

  const Step &step_;
  const Routes &routes_;
  const Chip &chip_;
  const Prices &prices_;
  const Workload &work_;
  const ContractionShape &shape_;
  const LoopNest &nest_;
  ProductCycles products_;
  Feed left_, right_;
};

} // namespace

Load priceContraction(const Step &step, const Routes &routes, const Chip &chip) {
  return ContractionPrice(step, routes, chip).run();
}

} // namespace tilewright::sched
