#include "passes/cost/Routes.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

class RouteBuilder {
public:
  RouteBuilder(const Step &step, const Chip &chip, Routes &routes)
      : step_(step), work_(*step.work), chip_(chip), routes_(routes) {}

  void addMap() {
    bool hasLines = step_.sharding && step_.sharding->block[lineAxisOf(step_)] > 1;
    auto isSteady = [&](const Operand &operand) { return !operand.variesAlong[lineAxisOf(step_)]; };
    addInputs(work_.resultTileBytes.size(), kSmallChannelBytes * 2 / 3,
              hasLines ? function_ref<bool(const Operand &)>(isSteady) : nullptr);
    addResults(kSmallChannelBytes / 3);
  }

  void addReduction() {
    addInputs(0, kSmallChannelBytes / 2, [](const Operand &operand) { return !operand.variesWithSteps; });
    addGroup(Cargo::EpilogueOperands, kSmallChannelBytes / 4, [&](size_t number) { return number >= work_.inputs; });
    addResults(kSmallChannelBytes / 4);
  }

  void addContraction() {
    const LoopNest &nest = routes_.nest.emplace(step_.loopNest());
    auto isShared = [&](unsigned input) {
      unsigned axis = input == 0 ? kColumns : kRows;
      return !routes_.operands[input].isInPlace &&
             (nest.forwards[input] ? nest.sharding.parts[axis] > 1
                                   : nest.sharding.formsRectangles(axis, chip_.workerColumns));
    };
    std::array pagings{nest.left(), nest.right()};
    for (unsigned input : {0, 1}) {
      std::optional<SharedRoute> route;
      if (isShared(input))
        route = routeOf(input, pagings, isShared(1 - input));
      // The next panel is all that has to be ahead.
      if (nest.stays && input == 1)
        pagings[input].turns = std::min(pagings[input].turns, pagings[input].held);
      if (addPaged(input == 0 ? Cargo::Left : Cargo::Right, pagings[input], route))
        routes_.operands[input].cargo = routes_.channels.back().cargo;
    }
    // Each has space for a whole subblock.
    constexpr int64_t kBudget = kSmallChannelBytes / 3;
    addGroup(Cargo::EpilogueOperands, kBudget,
             [&](size_t number) { return number >= 2 && !work_.operands[number].isAddend; });
    addResults(kBudget);
    addGroup(Cargo::Addends, kBudget, [&](size_t number) { return work_.operands[number].isAddend; }, nest.slots());
    addPaged(Cargo::LeftNorms, nest.leftNorms());
    addPaged(Cargo::RightNorms, nest.rightNorms());
    add(Cargo::PartialSums, nest.partialBytes(), 0);
  }

  void addResults(int64_t budget) {
    int64_t pageBytes = 0;
    for (auto [bytes, isInPlace] : llvm::zip_equal(work_.resultTileBytes, routes_.areResultsInPlace))
      pageBytes += isInPlace ? 0 : bytes;
    add(Cargo::Results, pageBytes, budget);
  }

private:
  void add(Cargo cargo, int64_t pageBytes, int64_t budget) {
    if (pageBytes > 0)
      routes_.channels.push_back({cargo, std::clamp<int64_t>(budget / pageBytes, 1, kMostPages), pageBytes});
  }

  /// One more page overlaps transfers with arithmetic, and further ones hide the latency of short ones, and of a
  /// multicast.
  bool addPaged(Cargo cargo, const Paging &paging, std::optional<SharedRoute> route = {}) {
    constexpr int64_t kAheadBytes = 64 << 10, kMostAhead = 6;
    if (paging.turns == 0)
      return false;
    int64_t ahead = std::clamp<int64_t>(kAheadBytes / paging.pageBytes + (route ? 1 : 0), 1, kMostAhead);
    routes_.channels.push_back(
        {cargo, std::min({paging.turns, paging.held + ahead, kMostPages}), paging.pageBytes, route});
    return true;
  }

  /// The operands that are needed together share a page.
  void addGroup(Cargo cargo, int64_t budget, function_ref<bool(size_t)> belongs, int64_t tilesInPage = 1) {
    int64_t pageBytes = 0;
    bool signals = false;
    for (auto [number, operand, supply, read] : llvm::enumerate(work_.operands, step_.operands, routes_.operands)) {
      if (!belongs(number) || !operand.isStored() || (read.isInPlace && !supply.isKept))
        continue;
      read.cargo = cargo;
      // A tile that is kept lands in its buffer, and its page only says so.
      signals |= supply.isKept;
      pageBytes += supply.isKept ? 0 : number == 0 && work_.halo ? work_.halo->patchFor(1, 1).bytes : operand.tileBytes;
    }
    add(cargo, pageBytes == 0 && signals ? kSignalPageBytes : pageBytes * tilesInPage, budget);
  }

  /// A steady input takes a slot of Dst past the first `results`.
  void addInputs(size_t results, int64_t budget, function_ref<bool(const Operand &)> canBeSteady) {
    ArrayRef<Operand> inputs = ArrayRef(work_.operands).take_front(work_.inputs);
    // Results overwrite the changing inputs; with none of those, all might not fit.
    if (canBeSteady && inputs.size() + results <= kValueSlots + 1 &&
        llvm::any_of(inputs, [&](const Operand &input) { return input.isStored() && !canBeSteady(input); }))
      for (auto [input, read] : llvm::zip(inputs, routes_.operands))
        read.isSteady = input.isStored() && canBeSteady(input);
    if (work_.halo && work_.halo->steps != 0)
      routes_.operands[0].isSteady = true;
    for (bool isSteady : {false, true})
      addGroup(isSteady ? Cargo::SteadyOperands : Cargo::Operands, canBeSteady ? budget / 2 : budget,
               [&](size_t number) { return number < inputs.size() && routes_.operands[number].isSteady == isSteady; });
  }

  SharedRoute routeOf(unsigned input, const std::array<Paging, 2> &pagings, bool isOtherShared) const {
    const Sharding &work = *step_.sharding;
    unsigned axis = input == 0 ? kColumns : kRows, otherAxis = input == 0 ? kRows : kColumns;
    int64_t width = chip_.workerColumns;
    // If both operands are shared, the groups of one are rows and those of the other columns, which cross. NoC 0 is the
    // slower, since it carries the reads too, so it gets the lighter load. A column's counts twice: all that its sender
    // reads comes down the same links.
    unsigned inRows = work.strides[kColumns] == 1 ? 0 : 1;
    auto bytesOf = [&](unsigned which) { return pagings[which].turns * pagings[which].pageBytes; };
    // A multicast there holds up its sender's reads, which forwarding does not.
    bool forwards = step_.blocking.forwards[input], isAlike = forwards == step_.blocking.forwards[1 - input];
    bool takesNoc0 =
        isOtherShared && (isAlike ? (input == inRows) == (bytesOf(inRows) <= 2 * bytesOf(1 - inRows)) : forwards);

    bool hasLineToItself = llvm::all_of(kAxes, [&](unsigned each) {
      return each == axis || work.parts[each] == 1 ||
             (work.strides[axis] == 1 ? work.strides[each] % width == 0 : work.strides[each] < width);
    });
    // From the middle of a group a multicast has half the rate. But the senders of rows lie on a diagonal where they
    // can, or what they read would share one column's links; unless each row holds its tiles itself. The members of a
    // region run at once, so they must agree on their senders.
    const std::optional<Sharding> &source = step_.operands[input].placement.sharding;
    bool holdsTiles = !step_.isMember && source && source->strides[otherAxis] == work.strides[otherAxis] &&
                      source->block[otherAxis] == work.block[otherAxis];
    bool isInRows = work.strides[axis] == 1 && (work.parts[axis] <= width ? hasLineToItself : forwards);
    return {takesNoc0 ? 0U : 1U, isInRows && !holdsTiles ? Senders::Diagonal : Senders::Edge,
            !forwards && isAlike && isOtherShared && hasLineToItself, forwards};
  }

  const Step &step_;
  const Workload &work_;
  const Chip &chip_;
  Routes &routes_;
};

/// Workers that all went through their rows in the same order could all be at the same DRAM channel.
bool touchesDram(const Step &step) {
  return !llvm::all_of(step.results, std::mem_fn(&Placement::isInL1)) ||
         !llvm::all_of_zip(step.work->operands, step.operands, [](const Operand &operand, const Supply &supply) {
           return !operand.isStored() || (supply.placement.isInL1() && !supply.isKept);
         });
}

/// How many subblocks later each part of the columns starts than the one before, so that together they read the right
/// operand from the most channels of DRAM.
int64_t subblockStaggerOf(const LoopNest &nest, const Chip &chip) {
  constexpr int64_t kRowsAtOnce = 3, kStaggers = 4;
  auto busiestChannel = [&](int64_t stagger) {
    SmallVector<int64_t, 16> loads(chip.dramChannels);
    for (int64_t part : llvm::seq(nest.sharding.partsUsed(kColumns, nest.shape.tiles()))) {
      int64_t first = part * nest.sharding.block[kColumns] + part * stagger % nest.wholeSubblocks() * nest.width;
      for (int64_t tile : llvm::seq(kRowsAtOnce * nest.width))
        ++loads[(tile / nest.width * nest.shape.columns + first + tile % nest.width) % chip.dramChannels];
    }
    return *llvm::max_element(loads);
  };
  int64_t best = 0;
  for (int64_t stagger = 1; stagger < std::min(kStaggers, nest.wholeSubblocks()); ++stagger)
    best = busiestChannel(stagger) < busiestChannel(best) ? stagger : best;
  return best;
}

} // namespace

LoopNest Step::loopNest() const {
  LoopNest nest(work->contraction->shape, *sharding, blocking);
  nest.isLeftInPlace = work->operands[0].alignment.isInPlace(sharding, operands[0].placement);
  nest.isRightInPlace = work->operands[1].alignment.isInPlace(sharding, operands[1].placement);
  nest.holdsNorms = nest.isRightInPlace && operands[1].placement.hasNorms;
  return nest;
}

Routes::Routes(const Step &step, const Chip &chip) {
  const Workload &work = *step.work;
  for (auto [operand, supply] : llvm::zip_equal(work.operands, step.operands))
    operands.push_back({operand.alignment.isInPlace(step.sharding, supply.placement)});
  for (const Placement &result : step.results)
    areResultsInPlace.push_back(isWrittenInPlace(step.sharding, work.writesParts(), result));
  RouteBuilder builder(step, chip, *this);
  switch (work.kind) {
  case Workload::Kind::Copy:
    builder.addResults(kSmallChannelBytes);
    break;
  case Workload::Kind::Map:
    builder.addMap();
    break;
  case Workload::Kind::Reduce:
    builder.addReduction();
    break;
  case Workload::Kind::Contract:
    builder.addContraction();
  }
}

const Channel *Routes::find(Cargo cargo) const {
  const Channel *found = llvm::find_if(channels, [&](const Channel &channel) { return channel.cargo == cargo; });
  return found == channels.end() ? nullptr : found;
}

int64_t Routes::bytes(const Chip &chip) const {
  return llvm::sum_of(llvm::map_range(channels, [&](const Channel &channel) { return channel.bytes(chip); }));
}

int64_t groupSizeOf(const Channel &channel, const Sharding &work, const Chip &chip) {
  Sharers sharers(*channel.sharing, work, channel.cargo == Cargo::Left, chip.workerColumns);
  return sharers.forwards ? Chains(sharers).longest : sharers.members;
}

unsigned lineAxisOf(const Step &step) { return step.isMember ? kColumns : step.sharding->fastestAxis(); }

bool copiesLines(const Step &step, const Routes &routes) {
  return step.work->kind == Workload::Kind::Copy && step.work->operands[0].assembly.kind == ReadKind::Runs &&
         routes.areResultsInPlace[0] && step.sharding;
}

bool staggersColumns(const Step &step, const Routes &routes) {
  // All would also ask the same worker for a row that all need.
  auto hasOwnRows = [](const Operand &operand, const Routes::Read &read) {
    return operand.assembly.kind != ReadKind::Whole || volumeOf(operand.tiles()) != operand.tiles()[kColumns] ||
           operand.tiles()[kColumns] == 1 || read.isInPlace;
  };
  return step.sharding && !step.work->contraction && !copiesLines(step, routes) &&
         (touchesDram(step) || !llvm::all_of_zip(step.work->operands, routes.operands, hasOwnRows));
}

// Equal rows must round alike, whichever worker has them.
bool staggersSteps(const Step &step) {
  return step.work->kind == Workload::Kind::Reduce && step.work->isOrderFree && touchesDram(step);
}

Numbering numberingOf(const Step &step, const Routes &routes, const Chip &chip) {
  if (step.blocking.hasAffinity)
    return Numbering::BankAffinity;
  if (step.sharding || llvm::any_of(routes.operands, std::mem_fn(&Routes::Read::isInPlace)) ||
      llvm::is_contained(routes.areResultsInPlace, true))
    return Numbering::Workers;
  // A constant result waits for nothing, so it keeps off the first worker, which finishes most small programs.
  const Workload &work = *step.work;
  return work.kind == Workload::Kind::Copy && work.operands[0].isWeights && !work.operands[0].isGathered &&
                 volumeOf(work.tiles) < chip.workerColumns
             ? Numbering::Shifted
             : Numbering::BankAffinity;
}

OrderAttr orderOf(const Step &step, const Routes &routes, const Chip &chip, MLIRContext *context) {
  if (!step.work->contraction)
    return OrderAttr::get(context, staggersColumns(step, routes), staggersSteps(step), false, 0,
                          numberingOf(step, routes, chip));
  // Were all at the same batch, the few workers that hold it would serve them all.
  const LoopNest &nest = *routes.nest;
  bool staggers = !step.operands[1].placement.isInL1() && !nest.hasAffinity;
  return OrderAttr::get(context, false, false, nest.spansBatches() && !step.isMember,
                        staggers ? subblockStaggerOf(nest, chip) : 0, numberingOf(step, routes, chip));
}

int64_t readsInFlightOf(const Step &step, const Routes &routes, const Chip &chip) {
  // More would only queue, and hold up other traffic.
  constexpr int64_t kReadsForEachChannel = 18, kMostForOneReader = 12;
  const Workload &work = *step.work;
  int64_t readers =
      step.sharding ? volumeOf(step.sharding->parts) : std::min(volumeOf(work.resultTiles), chip.workers());
  // A sender reads for its whole group, and must not be held back; unless most is what each worker reads for itself.
  int64_t group = 1, ownBytes = 0, sharedBytes = 0;
  for (const Channel &channel : routes.channels) {
    if (channel.cargo != Cargo::Left && channel.cargo != Cargo::Right)
      continue;
    Paging paging = channel.cargo == Cargo::Left ? routes.nest->left() : routes.nest->right();
    int64_t members = channel.sharing ? groupSizeOf(channel, *step.sharding, chip) : 1;
    bool isInDram = !step.operands[channel.cargo == Cargo::Left ? 0 : 1].placement.isInL1();
    (channel.sharing ? sharedBytes : ownBytes) +=
        channel.sharing || isInDram ? paging.turns * paging.pageBytes / members : 0;
    group = std::max(group, members);
  }
  group = ownBytes > sharedBytes ? 1 : group;
  return std::min(divideUp(kReadsForEachChannel * chip.dramChannels, readers / group), kMostForOneReader);
}

} // namespace tilewright::sched
