#include "passes/schedule/Beam.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

const Placement kInDram, kInterleaved{Space::L1};

/// A tensor that later nodes read, unless it is in DRAM and nobody need wait for it.
struct Live {
  size_t tensor;
  const Placement *placement;
  int64_t bytes;
  /// Whether some worker may still be writing it, and whether not only its own share.
  bool isFresh, isScattered;
  /// Whether DRAM has it too, and else how often it has been written or read.
  bool isCopy = false;
  int64_t crossings = 1;
  /// The node that has kept it.
  std::optional<size_t> keeper;
};

/// A region that has further members to come.
struct OpenRegion {
  Load load;
  /// Of its channels and of the tensors that its members have been the last to read.
  int64_t bytes = 0, mostChannelBytes = 0, prefetchedBytes = 0, channels = 1;
  size_t members = 0;
};

/// What a plan for the nodes so far has cost, and leaves to the rest.
struct Account {
  double score() const { return cycles + rent + (open.members == 0 ? 0 : open.load.cycles()); }

  double cycles = 0, rent = 0;
  /// For how long copies of weights could have been running.
  double idle = 0;
  int64_t residentBytes = 0;
  OpenRegion open;
};

struct State : Account {
  const Live *find(size_t tensor) const {
    const Live *found = llvm::lower_bound(live, tensor, [](const Live &each, size_t key) { return each.tensor < key; });
    return found != live.end() && found->tensor == tensor ? found : nullptr;
  }

  /// By their numbers.
  SmallVector<Live, 4> live;
  int64_t liveBytes = 0;
  size_t trail = SIZE_MAX;
  /// Since the last decision.
  SmallVector<size_t, 0> evicted;
};

/// A state with an offer for the next node.
struct Move : Account {
  size_t from;
  const Offer *offer;
  ArrayRef<Offer> alternatives;
  uint32_t residentOperands = 0;
  bool waits = false, isBeside = false;
};

llvm::hash_code hashOf(const Placement &placement) {
  const Sharding &sharding = placement.sharding.value_or(Sharding{{}});
  return llvm::hash_combine(placement.space, placement.isOneRow, sharding.parts[0], sharding.parts[1],
                            sharding.parts[2], sharding.block[0], sharding.block[1], sharding.block[2],
                            sharding.strides[0], sharding.strides[1], sharding.strides[2]);
}

class Beam {
public:
  Beam(const Graph &graph, Catalog &catalog, const Budget &budget, size_t width)
      : graph_(graph), catalog_(catalog), chip_(catalog.chip), prices_(chip_.prices), budget_(budget), width_(width) {}

  std::vector<Path> run(size_t count) {
    states_.emplace_back();
    for (position_ = 0; position_ < graph_.nodes.size(); ++position_)
      node().work ? planGeneric() : planTransfer();
    llvm::stable_sort(states_, [](const State &a, const State &b) { return a.cycles < b.cycles; });
    std::vector<Path> paths;
    for (const State &state : ArrayRef(states_).take_front(count)) {
      Path &path = paths.emplace_back(Path{state.cycles, budget_});
      for (size_t link = state.trail; link != SIZE_MAX; link = trail_[link].second)
        path.decisions.push_back(trail_[link].first);
      std::ranges::reverse(path.decisions);
    }
    return paths;
  }

private:
  const Graph::Node &node() const { return graph_.nodes[position_]; }
  bool endsHere(size_t tensor) const { return graph_.tensors[tensor].lastNode == position_; }

  int64_t bytesOf(size_t tensor, const Placement &placement) const {
    const Graph::Tensor &facts = graph_.tensors[tensor];
    return placement.isInL1() ? placement.slotsFor(facts.tiles, chip_) * facts.tileBytes : 0;
  }

  void record(State &state, Decision decision) {
    decision.evicted = std::exchange(state.evicted, {});
    trail_.emplace_back(std::move(decision), std::exchange(state.trail, trail_.size()));
  }

  static void put(State &state, const Live &live) {
    Live *place = llvm::lower_bound(state.live, live, [](const Live &a, const Live &b) { return a.tensor < b.tensor; });
    if (place != state.live.end() && place->tensor == live.tensor)
      *place = live;
    else
      state.live.insert(place, live);
  }

  void forgetEnded(State &state) const {
    llvm::erase_if(state.live, [&](const Live &live) {
      return endsHere(live.tensor) || (!live.placement->isInL1() && !live.isFresh);
    });
    state.liveBytes = llvm::sum_of(llvm::map_range(state.live, std::mem_fn(&Live::bytes)));
  }

  static void passBarrier(State &state) {
    for (Live &live : state.live)
      live.isFresh = false;
  }

  /// An exchange or an update has one plan, and reads nothing in place.
  void planTransfer() {
    llvm::erase_if(states_, [](const State &state) { return state.open.members != 0; });
    for (State &state : states_) {
      if (llvm::any_of(node().operands,
                       [&](size_t tensor) { return state.find(tensor) && state.find(tensor)->isFresh; })) {
        state.cycles += prices_.barrier;
        passBarrier(state);
      }
      for (size_t result : node().results) {
        bool wantsL1 = graph_.tensors[result].destination != Destination::Dram;
        bool fits = state.liveBytes + bytesOf(result, kInterleaved) + kSmallChannelBytes <= budget_.tensorBytes;
        const Placement &placement = wantsL1 && fits ? kInterleaved : kInDram;
        if (wantsL1 && !fits)
          state.evicted.push_back(result);
        put(state, {result, &placement, bytesOf(result, placement), true, true});
      }
      forgetEnded(state);
      record(state, {});
    }
  }

  void planGeneric() {
    moves_.clear();
    for (size_t number = 0; number < states_.size(); ++number) {
      bool lacksSpace = addMoves(number, Destination::WithWorkers);
      if (node().canPassRows && states_[number].open.members + 1 < kMostMembers)
        addMoves(number, Destination::OneRow);
      if (canPush() && states_[number].open.members == 0)
        addMoves(number, Destination::Pushed);
      if (!lacksSpace)
        continue;
      // Its results can go to DRAM; or other tensors can, in a further state.
      bool stillLacksSpace = addMoves(number, Destination::Dram);
      if (State emptier = states_[number]; (stillLacksSpace || canFitResults()) && evictLargest(emptier))
        states_.push_back(std::move(emptier));
    }
    // A push pays only later, so it would lose to all others now.
    auto pushes = std::ranges::stable_partition(moves_, [](const Move &move) {
      const Step &step = move.offer->candidate.steps.back();
      return !isPushed(step.sharding, step.results[0]);
    });
    std::vector<State> kept = bestStatesAfter(ArrayRef(moves_).drop_back(pushes.size()), width_);
    llvm::append_range(kept, bestStatesAfter(ArrayRef(moves_).take_back(pushes.size()), width_ / 4));
    states_ = std::move(kept);
  }

  bool canPush() const {
    const Graph::Tensor &result = graph_.tensors[node().results[0]];
    return node().results.size() == 1 && result.isLeftOperand && result.destination == Destination::WithWorkers &&
           (node().work->kind == Workload::Kind::Map || node().work->contraction);
  }

  bool canFitResults() const {
    return llvm::all_of(node().results,
                        [&](size_t result) { return bytesOf(result, kInterleaved) < budget_.tensorBytes; });
  }

  /// Until half of what can go is gone. A tensor in DRAM has been there all along, and pays for that now.
  bool evictLargest(State &state) const {
    auto canGo = [](const Live &live) { return live.placement->isOneRow ? 0 : live.bytes; };
    int64_t wanted = divideUp(llvm::sum_of(llvm::map_range(state.live, canGo)), 2);
    for (int64_t freed = 0; freed < wanted;) {
      Live &largest = *llvm::max_element(state.live, [&](const Live &a, const Live &b) { return canGo(a) < canGo(b); });
      const Graph::Tensor &tensor = graph_.tensors[largest.tensor];
      state.cycles += largest.isCopy
                          ? 0
                          : static_cast<double>(largest.crossings * volumeOf(tensor.tiles) * tensor.tileBytes) *
                                prices_.dramWrittenByte;
      state.evicted.push_back(largest.tensor);
      state.liveBytes -= largest.bytes;
      freed += std::exchange(largest.bytes, 0);
      largest.placement = &kInDram;
    }
    return wanted > 0;
  }

  /// Nothing if the state's open region cannot go on so.
  std::optional<Situation> situationOf(const State &state, Destination wanted) const {
    Situation situation{node().work};
    for (auto [number, tensor] : llvm::enumerate(node().operands)) {
      const Live *live = state.find(tensor);
      bool isStored = tensor != Graph::kNoTensor;
      const Placement &placement = live ? *live->placement : kInDram;
      situation.operands.push_back(
          {placement,
           static_cast<unsigned>(isStored ? llvm::find(node().operands, tensor) - node().operands.begin() : number),
           isStored && !placement.isInL1() && !endsHere(tensor) && !node().condition});
    }
    for (size_t result : node().results)
      situation.results.push_back(wanted == Destination::WithWorkers ? graph_.tensors[result].destination : wanted);
    auto isStillPassed = [&](const Live &live) { return live.placement->isOneRow && !endsHere(live.tensor); };
    if ((state.open.members != 0) != situation.continuesRegion() ||
        (wanted != Destination::OneRow && llvm::any_of(state.live, isStillPassed)))
      return std::nullopt;
    return situation;
  }

  /// Returns whether L1 has ruled out an offer that is faster than all that it allows.
  bool addMoves(size_t from, Destination wanted) {
    const State &state = states_[from];
    std::optional<Situation> situation = situationOf(state, wanted);
    if (!situation)
      return false;
    ArrayRef<Offer> offers = catalog_.offersFor(*situation);
    bool lacksSpace = false, hasMove = false;
    for (const Offer &offer : offers) {
      Move move{state, from, &offer, offers};
      if (outrunsKeeper(state, offer.candidate) || !payForWeights(move))
        continue;
      if (!fits(state, offer)) {
        lacksSpace |= !hasMove;
        continue;
      }
      payForWork(move, state, wanted == Destination::OneRow);
      moves_.push_back(move);
      hasMove = true;
    }
    return lacksSpace;
  }

  /// Of a tensor that an earlier member of the open region keeps, only the worker's own row has arrived.
  bool outrunsKeeper(const State &state, const Candidate &candidate) const {
    for (auto [number, tensor] : llvm::enumerate(llvm::concat<const size_t>(node().operands, node().indices))) {
      const Live *live = state.open.members == 0 ? nullptr : state.find(tensor);
      if (live && live->placement->isInL1() && live->keeper >= position_ - state.open.members &&
          !(number < node().operands.size() && candidate.isInPlace(number) &&
            candidate.work->operands[number].alignment.takesOwnRow()))
        return true;
    }
    return false;
  }

  bool fits(const State &state, const Offer &offer) const {
    const Candidate &candidate = offer.candidate;
    const OpenRegion &open = state.open;
    int64_t bytes = offer.temporaryBytes;
    for (auto [result, placement] : llvm::zip_equal(node().results, candidate.steps.back().results)) {
      auto isOverwritten = [&, &placement = placement](size_t operand) {
        const Live *live = state.find(operand);
        return live && endsHere(operand) && *live->placement == placement && placement.sharding &&
               !candidate.steps.back().isMember;
      };
      bytes += llvm::any_of(node().overwritable, isOverwritten) ? 0 : bytesOf(result, placement);
    }
    for (auto [number, tensor] : llvm::enumerate(node().operands))
      bytes += isCopiedFromDram(state, candidate, number) ? bytesOf(tensor, candidate.supplyOf(number).placement) : 0;
    int64_t rowBytes = 0;
    for (const Live &live : open.members == 0 ? ArrayRef<Live>() : ArrayRef(state.live))
      rowBytes += live.placement->isOneRow ? live.bytes : 0;
    return state.liveBytes + open.bytes + offer.channelBytes + bytes <= budget_.tensorBytes &&
           open.mostChannelBytes + offer.mostChannelBytes + rowBytes +
                   (candidate.steps.back().results[0].isOneRow ? bytes : 0) <=
               budget_.tensorBytes &&
           open.channels + offer.mostChannels <= chip_.fifos;
  }

  bool isCopiedFromDram(const State &state, const Candidate &candidate, size_t operand) const {
    if (!candidate.mix[operand] || candidate.isCarriedBy(operand, Way::Carrier::Copy))
      return false;
    const Live *live = state.find(node().operands[operand]);
    return !live || !live->placement->isInL1();
  }

  /// Each of the weights that the offer holds is resident or prefetched, whichever is cheaper. False if neither can be.
  bool payForWeights(Move &move) const {
    for (auto [number, bytes, copying] : move.offer->copies) {
      // It can start only once earlier weights have left it the space.
      int64_t free = budget_.prefetchBytes - move.open.prefetchedBytes;
      double hidden = std::min(copying, move.idle);
      double prefetching =
          bytes > free ? INFINITY : prices_.copyCall + copying - hidden * (1 - prices_.copyInterference);
      double rent = move.residentBytes + bytes > budget_.weightBytes - budget_.prefetchBytes
                        ? INFINITY
                        : budget_.rent * static_cast<double>(bytes);
      if (std::isinf(std::min(rent, prefetching)))
        return false;
      if (rent <= prefetching) {
        move.rent += rent;
        move.residentBytes += bytes;
        move.residentOperands |= 1U << number;
      } else {
        move.cycles += prefetching;
        move.idle -= hidden;
        move.open.prefetchedBytes += bytes;
      }
    }
    return true;
  }

  void payForWork(Move &move, const State &state, bool staysOpen) const {
    const Offer &offer = *move.offer;
    for (auto [number, tensor] : llvm::enumerate(llvm::concat<const size_t>(node().operands, node().indices)))
      if (const Live *live = state.find(tensor); live && live->isFresh && !live->placement->isOneRow)
        move.waits |=
            live->isScattered || number >= node().operands.size() || (offer.remoteOperands >> number & 1) != 0;
    double waiting = offer.before + (move.waits ? prices_.barrier : 0);
    move.cycles += waiting;

    OpenRegion &open = move.open;
    Load load = open.members == 0 ? offer.load : open.load.then(offer.load);
    if (open.load.spare > 0 && open.members == node().besideDistance && offer.channelBytes == 0) {
      Load beside = open.load.beside(offer.load, offer.candidate.steps.back(), prices_);
      move.isBeside = beside.cycles() < load.cycles();
      load = move.isBeside ? beside : load;
    }
    open.load = load;
    if (staysOpen) {
      open.channels += offer.mostChannels;
      open.bytes += offer.channelBytes;
      open.mostChannelBytes += offer.mostChannelBytes;
      for (size_t tensor : node().operands) {
        const Live *live = state.find(tensor);
        open.bytes += live && endsHere(tensor) ? live->bytes : 0;
        open.mostChannelBytes += live && endsHere(tensor) && live->placement->isOneRow ? live->bytes : 0;
      }
      ++open.members;
      return;
    }
    // Later copies can fill only what this region's own weights leave.
    double filling = static_cast<double>(budget_.prefetchBytes - open.prefetchedBytes) *
                     (prices_.copiedByte + prices_.copiedTile / static_cast<double>(tileBytesOf(Format::BF16)));
    move.idle = std::min(move.idle + waiting + open.load.idle(), filling) + prices_.barrier;
    move.cycles += open.load.cycles();
    open = {};
  }

  State stateAfter(const Move &move) const {
    State state = states_[move.from];
    const Candidate &candidate = move.offer->candidate;
    const Step &step = candidate.steps.back();
    if (move.waits || move.offer->hasBarrier)
      passBarrier(state);
    for (auto [number, tensor] : llvm::enumerate(node().operands)) {
      const Placement &placement = candidate.supplyOf(number).placement;
      if (isCopiedFromDram(states_[move.from], candidate, number))
        put(state, {tensor, &placement, bytesOf(tensor, placement), !move.offer->hasBarrier, false, true, 1,
                    candidate.supplyOf(number).isKept ? std::optional(position_) : std::nullopt});
      else if (const Live *live = state.find(tensor))
        ++state.live[live - state.live.begin()].crossings;
    }
    for (auto [result, placement] : llvm::zip_equal(node().results, step.results))
      put(state,
          {result, &placement, bytesOf(result, placement), true, !isWrittenInPlace(step.sharding, false, placement)});
    forgetEnded(state);
    static_cast<Account &>(state) = move;
    return state;
  }

  /// Of states that leave the same to the rest, only the cheapest matters. Of the others, the cheapest of each kind
  /// goes first, since what a kind is good for shows only later.
  std::vector<State> bestStatesAfter(ArrayRef<Move> moves, size_t width) {
    std::vector<std::pair<double, const Move *>> sorted;
    for (const Move &move : moves)
      sorted.emplace_back(move.score(), &move);
    llvm::sort(sorted);
    bool isLast = position_ + 1 == graph_.nodes.size();
    std::vector<State> kept;
    DenseSet<llvm::hash_code> futures, kinds;
    DenseMap<llvm::hash_code, size_t> alike;
    for (bool wantsNewKinds : {true, false}) {
      for (auto &[score, move] : sorted) {
        if (kept.size() >= (wantsNewKinds ? width / 2 : width) && (!wantsNewKinds || hasClosed(kept)))
          break;
        if (!move)
          continue;
        const Placement &result = move->offer->candidate.steps.back().results[0];
        llvm::hash_code kind =
            llvm::hash_combine(result.space, move->open.members, result.sharding ? result.sharding->parts[kColumns] : 0,
                               move->offer->candidate.mix.empty() || !move->offer->candidate.mix[0]);
        if (wantsNewKinds ? kinds.contains(kind) : !isLast && alike[hashOf(result)] >= std::max<size_t>(width / 8, 2))
          continue;
        State state = stateAfter(*move);
        if (futures.insert(isLast ? llvm::hash_value(move->offer) : futureOf(state)).second) {
          kinds.insert(kind);
          ++alike[hashOf(result)];
          record(state, {move->offer, move->alternatives, move->residentOperands, move->isBeside});
          kept.push_back(std::move(state));
        }
        move = nullptr;
      }
    }
    return kept;
  }

  static bool hasClosed(ArrayRef<State> states) {
    return llvm::any_of(states, [](const State &state) { return state.open.members == 0; });
  }

  static llvm::hash_code futureOf(const State &state) {
    llvm::hash_code hash = llvm::hash_value(state.open.members);
    for (const Live &live : state.live)
      hash = llvm::hash_combine(hash, live.tensor, live.isFresh, hashOf(*live.placement));
    return hash;
  }

  const Graph &graph_;
  Catalog &catalog_;
  const Chip &chip_;
  const Prices &prices_;
  Budget budget_;
  size_t width_, position_ = 0;
  std::vector<State> states_;
  std::vector<Move> moves_;
  /// Each decision, and the number of the one before it.
  std::vector<std::pair<Decision, size_t>> trail_;
};

} // namespace

std::vector<Path> searchPaths(const Graph &graph, Catalog &catalog, const Budget &budget, size_t width, size_t count) {
  return Beam(graph, catalog, budget, width).run(count);
}

} // namespace tilewright::sched
