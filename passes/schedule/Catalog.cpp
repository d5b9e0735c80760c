#include "passes/schedule/Catalog.h"

#include "passes/schedule/Shardings.h"

#include <bit>

using namespace mlir;

namespace tilewright::sched {
namespace {

/// How many are kept of those that need no more L1 than one another. These bound the search's time, not its choices.
constexpr size_t kShardingsKept = 10, kOffersKept = 8;

/// Later generics mostly care for how the rows are cut. Interleaved work is a kind of its own.
int64_t kindOf(const std::optional<Sharding> &sharding) {
  return !sharding ? 0 : sharding->replicates(kColumns) ? -sharding->parts[kColumns] : sharding->parts[kColumns];
}

bool isAmongFirstFew(size_t better, bool isNewKind, int64_t kind, size_t few) {
  return better < few || (isNewKind && (better < 2 * few || kind == 1));
}

/// Keeps the first few of `sorted` among those that `rival` each other, and then as many of other kinds.
template <typename Entry, typename Rivals, typename Kind>
void keepFirstFew(std::vector<Entry> &sorted, size_t few, Rivals rivals, Kind kindOfEntry) {
  std::vector<Entry> kept;
  for (Entry &entry : sorted) {
    size_t better = 0;
    bool isNewKind = true;
    for (const Entry &earlier : kept) {
      if (!rivals(earlier, entry))
        continue;
      ++better;
      isNewKind &= kindOfEntry(earlier) != kindOfEntry(entry);
    }
    if (isAmongFirstFew(better, isNewKind, kindOfEntry(entry), few))
      kept.push_back(std::move(entry));
  }
  sorted = std::move(kept);
}

/// As `situation`, but with nothing known of how its operands are sharded.
Situation typicalOf(Situation situation) {
  for (Source &source : situation.operands)
    source = {{source.placement.space}, source.first};
  if (situation.isMember())
    llvm::fill(situation.results, Destination::OneRow);
  return situation;
}

/// The ways of a contraction's epilogue have no bearing on its blocking.
Mix ofInputsAlone(Mix mix, const Workload &work) {
  std::fill(mix.begin() + static_cast<ptrdiff_t>(work.inputs), mix.end(), nullptr);
  return mix;
}

/// Whether it is a contraction that reads whole columns of weights from DRAM.
bool streamsWeights(const Situation &situation, const Mix &mix) {
  const Workload &work = *situation.work;
  return work.contraction && work.operands[1].isWeights && !mix[1] && !situation.operands[1].placement.isInL1() &&
         work.operands[1].alignment.hasColumns(work.tiles[kColumns]);
}

/// Whether the operands of both lie alike afterwards, for later generics.
bool leaveOperandsAlike(const Situation &situation, const Candidate &a, const Candidate &b) {
  return llvm::all_of(llvm::seq(a.mix.size()), [&](size_t number) {
    auto stays = [&](const Candidate &candidate) {
      return candidate.isCarriedBy(number, Way::Carrier::Copy) ? nullptr : candidate.mix[number];
    };
    return !situation.operands[number].isReadLater || stays(a) == stays(b);
  });
}

void keepBest(const Situation &situation, std::vector<Offer> &offers, size_t few) {
  std::vector<const Offer *> sorted(llvm::make_pointer_range(offers).begin(), llvm::make_pointer_range(offers).end());
  llvm::stable_sort(sorted, [](const Offer *a, const Offer *b) { return a->cycles() < b->cycles(); });
  auto needsNoMore = [&](const Offer *a, const Offer *b) {
    return a->heldBytes <= b->heldBytes &&
           a->mostChannelBytes / kChannelBytesStep <= b->mostChannelBytes / kChannelBytesStep &&
           a->temporaryBytes / kChannelBytesStep <= b->temporaryBytes / kChannelBytesStep &&
           divideUp(a->copiedBytes, kChannelBytesStep) <= divideUp(b->copiedBytes, kChannelBytesStep) &&
           leaveOperandsAlike(situation, a->candidate, b->candidate);
  };
  // One that follows an operand may spare a barrier, and a second that leaves the same behind is needed only for
  // remarks.
  keepFirstFew(
      sorted, 2,
      [&](const Offer *a, const Offer *b) {
        return needsNoMore(a, b) && a->candidate.steps.back().results == b->candidate.steps.back().results &&
               (a->remoteOperands & ~b->remoteOperands) == 0;
      },
      [](const Offer *) { return 0; });
  keepFirstFew(
      sorted, few,
      [&](const Offer *a, const Offer *b) { return needsNoMore(a, b) && a->isLikeOperand == b->isLikeOperand; },
      [](const Offer *offer) { return kindOf(offer->candidate.steps.back().sharding); });
  std::vector<Offer> kept;
  for (const Offer *offer : sorted)
    kept.push_back(*offer);
  offers = std::move(kept);
}

} // namespace

const std::vector<PricedBlocking> &Catalog::blockingsFor(const Situation &situation, const Mix &mix,
                                                         const Sharding &sharding, bool hasAffinity) {
  Situation typical = typicalOf(situation);
  for (unsigned input : {0, 1})
    if (situation.work->operands[input].alignment.isInPlace(sharding, situation.operands[input].placement))
      typical.operands[input].placement = situation.operands[input].placement;
  if (situation.isMember() && !typical.isMember())
    llvm::fill(typical.results, Destination::OneRow);
  auto [entry, isNew] = blockings_.try_emplace({typical, ofInputsAlone(mix, *situation.work), sharding, hasAffinity});
  if (std::optional<Candidate> candidate =
          isNew ? Candidate::of(typical, std::get<Mix>(entry->first), sharding, chip) : std::nullopt) {
    candidate->steps.back().blocking.hasAffinity = hasAffinity;
    entry->second = bestBlockingsOf(std::move(*candidate), /*isThorough=*/true, chip);
  }
  return entry->second;
}

const Catalog::Shortlist &Catalog::shortlistFor(const Situation &typical, const Mix &mix) {
  auto [entry, isNew] = shortlists_.try_emplace({typical, mix});
  if (!isNew)
    return entry->second;
  const Workload &work = *typical.work;
  struct Entry {
    std::optional<Sharding> sharding;
    double cycles = 0;
    int64_t heldBytes = 0;
  };
  std::vector<Entry> entries;
  for (const Sharding &sharding : shardingsFor(work, chip))
    if (std::optional<Candidate> candidate = Candidate::of(typical, mix, sharding, chip))
      if (int64_t heldBytes = candidate->heldBytes(chip); heldBytes <= chip.l1Bytes)
        entries.push_back({sharding, work.contraction ? leastCyclesOf(candidate->steps.back(), chip) : 0, heldBytes});
  auto isFaster = [](const Entry &a, const Entry &b) { return a.cycles < b.cycles; };
  llvm::stable_sort(entries, isFaster);

  std::vector<Entry> priced;
  for (Entry &each : entries) {
    size_t better = 0;
    bool isNewKind = true;
    for (const Entry &other : priced) {
      bool beats = other.cycles < each.cycles && other.heldBytes <= each.heldBytes;
      better += beats ? 1 : 0;
      isNewKind &= !beats || kindOf(other.sharding) != kindOf(each.sharding);
    }
    if (!isAmongFirstFew(better, isNewKind, kindOf(each.sharding), kShardingsKept / 2))
      continue;
    each.cycles = INFINITY;
    if (work.contraction) {
      for (const PricedBlocking &blocking :
           bestBlockingsOf(*Candidate::of(typical, mix, each.sharding, chip), /*isThorough=*/false, chip))
        each.cycles = blocking.cycles;
    } else {
      std::vector<Offer> offers;
      addOffers(typical, mix, each.sharding, offers);
      for (const Offer &offer : offers)
        each.cycles = std::min(each.cycles, offer.cycles());
    }
    if (std::isfinite(each.cycles))
      priced.push_back(each);
  }
  llvm::stable_sort(priced, isFaster);
  keepFirstFew(
      priced, work.contraction ? kShardingsKept / 2 : 2 * kShardingsKept,
      [](const Entry &a, const Entry &b) { return a.heldBytes <= b.heldBytes; },
      [](const Entry &each) { return kindOf(each.sharding); });
  llvm::append_range(entry->second, llvm::map_range(priced, std::mem_fn(&Entry::sharding)));
  if (!work.contraction)
    entry->second.emplace_back();
  return entry->second;
}

void Catalog::addOffers(const Situation &situation, const Mix &mix, const std::optional<Sharding> &sharding,
                        std::vector<Offer> &offers, bool hasAffinity) {
  const Workload &work = *situation.work;
  std::optional<Candidate> candidate = Candidate::of(situation, mix, sharding, chip);
  auto isInPlace = [&](size_t operand) { return candidate->isInPlace(operand); };
  if (!candidate || (hasAffinity && llvm::any_of(llvm::seq<size_t>(1, mix.size()), isInPlace)))
    return;
  if (work.contraction) {
    for (const PricedBlocking &priced : blockingsFor(situation, mix, *sharding, hasAffinity)) {
      candidate->steps.back().blocking = priced.blocking;
      if (candidate->mostChannelBytes(chip))
        offers.push_back(offerOf(situation, *candidate));
    }
    return;
  }
  if (int64_t parts = sharding && work.reducedAxis ? sharding->partsUsed(*work.reducedAxis, work.tiles) : 1; parts > 1)
    return addSplits(situation, *candidate, parts, offers);
  offers.push_back(offerOf(situation, *candidate));
  // A reduction across tiles can be cut too, if its results leave workers idle.
  for (int64_t splits = 2; !sharding && !work.reducedAxis && splits <= std::min(work.steps, chip.workers());
       splits += 1 + splits / 4)
    if ((splits - 1) * divideUp(work.steps, splits) < work.steps && volumeOf(work.tiles) < splits * chip.workers())
      addSplits(situation, *candidate, splits, offers);
}

// A column of tiles lies in one channel if the channels divide the columns, and a worker keeps to that channel if they
// divide the workers.
void Catalog::addAffineOffers(Situation situation, const Mix &mix, std::vector<Offer> &offers) {
  const Workload &work = *situation.work;
  if (!streamsWeights(situation, mix) || situation.isMember() || work.tiles[kColumns] % chip.dramChannels != 0 ||
      chip.workers() % chip.dramChannels != 0)
    return;
  std::ranges::replace(situation.results, Destination::WithWorkers, Destination::Interleaved);
  addOffers(situation, mix, Sharding::cutting(work.tiles, {1, 1, chip.workers()}, {0, 0, 1}), offers,
            /*hasAffinity=*/true);
}

void Catalog::addLeads(const Situation &situation, std::vector<Offer> &offers) {
  constexpr size_t kLengths = 3, kMostLed = kOffersKept * kLengths / 2;
  std::vector<Offer> led;
  for (const Offer &offer : offers) {
    if (!streamsWeights(situation, offer.candidate.mix) || led.size() >= kMostLed)
      continue;
    Candidate candidate = offer.candidate;
    LoopNest nest = candidate.steps.back().loopNest();
    int64_t &lead = candidate.steps.back().blocking.lead;
    lead = nest.longestLead();
    while (lead * nest.right().pageBytes > chip.l1Bytes / 2)
      lead /= 2;
    for (size_t length = 0; length < kLengths && lead > 0; ++length, lead /= 2)
      led.emplace_back(offerOf(situation, candidate)).isLikeOperand = offer.isLikeOperand;
  }
  llvm::append_range(offers, led);
  llvm::stable_sort(offers, [](const Offer &a, const Offer &b) { return a.cycles() < b.cycles(); });
}

void Catalog::addSplits(const Situation &situation, const Candidate &whole, int64_t splits,
                        std::vector<Offer> &offers) {
  const Workload &work = *situation.work;
  const auto &[partialWork, totalWork] = workloads.ofSplit(work, splits);
  // All parts of columns must be in Dst at once, and sorted tiles must get fewer.
  if (situation.isMember() || llvm::any_of(llvm::drop_begin(whole.mix, work.inputs), std::identity()) ||
      (totalWork.combinesColumns && totalWork.tiles[kColumns] * work.accumulators > kValueSlots) ||
      (work.isSorted && 2 * splits > work.tiles[kRows]))
    return;
  Step partial = whole.steps.front();
  partial.work = &partialWork;
  partial.operands.truncate(work.inputs);

  auto addWith = [&](const Placement &parts, const std::optional<Sharding> &combining) {
    Situation rest{&totalWork, {}, situation.results};
    for (unsigned number : llvm::seq<unsigned>(totalWork.operands.size()))
      rest.operands.push_back(
          {number < totalWork.inputs ? parts : whole.supplyOf(number - totalWork.inputs + work.inputs).placement,
           number});
    partial.results.assign(work.accumulators, parts);
    Candidate both{&work, whole.mix, {partial}};
    if (work.isTopK) {
      auto isPlain = [](const Offer &offer) { return !offer.candidate.mix[0]; };
      both.steps.append(llvm::find_if(offersFor(rest), isPlain)->candidate.steps);
    } else {
      both.steps.append(Candidate::of(rest, Mix(rest.operands.size()), combining, chip)->steps);
    }
    offers.push_back(offerOf(situation, std::move(both)));
  };
  if (!work.reducedAxis || work.isTopK)
    return addWith({Space::L1}, std::nullopt);
  unsigned axis = *work.reducedAxis;
  addWith(placementFor(Destination::WithWorkers, partialWork, partial.sharding),
          partial.sharding->uncut(axis, totalWork.tiles[axis]));
  // If each part's worker combines all parts for itself, what follows needs no second barrier.
  Sharding everywhere = *partial.sharding;
  everywhere.block[axis] = 0;
  if (llvm::is_contained(situation.results, Destination::WithWorkers))
    addWith({Space::L1, everywhere}, everywhere);
}

Offer Catalog::offerOf(const Situation &situation, Candidate candidate) {
  const Workload &work = *situation.work;
  Offer offer{std::move(candidate)};
  const Candidate &own = offer.candidate;
  uint32_t readAfterCopies = 0;
  for (auto [number, operand, source] : llvm::enumerate(work.operands, situation.operands)) {
    const Placement &placement = own.supplyOf(number).placement;
    if (own.isCarriedBy(number, Way::Carrier::Region)) {
      Step copy{&workloads.ofCopy(operand.tiles(), operand.tileBytes),
                placement.sharding,
                {},
                {{source.placement}},
                {placement}};
      offer.before += price(copy, chip).cycles();
      offer.remoteOperands |= 1U << number;
      offer.hasBarrier |= !own.isInPlace(number);
    } else if (operand.isStored() && (!own.isInPlace(number) || own.supplyOf(number).isKept)) {
      readAfterCopies |= 1U << number;
    }
    if (own.mix[number] && !own.isCarriedBy(number, Way::Carrier::Copy))
      (source.placement.isInL1() ? offer.temporaryBytes : offer.copiedBytes) +=
          placement.slotsFor(operand.tiles(), chip) * operand.tileBytes;
  }
  offer.remoteOperands |= offer.hasBarrier ? 0 : readAfterCopies;
  offer.before += offer.hasBarrier ? chip.prices.barrier : 0;
  for (const Step &step : llvm::drop_end(own.steps)) {
    offer.before += price(step, chip).cycles() + chip.prices.barrier;
    offer.hasBarrier = true;
    offer.temporaryBytes +=
        step.results[0].slotsFor(step.work->resultTiles, chip) * llvm::sum_of(step.work->resultTileBytes);
  }
  Routes routes(own.steps.back(), chip);
  offer.load = price(own.steps.back(), routes, chip);
  offer.channelBytes = own.steps.size() > 1 ? kSmallChannelBytes : routes.bytes(chip);
  offer.mostChannelBytes = work.contraction || situation.isMember() ? *own.mostChannelBytes(chip) : kSmallChannelBytes;
  offer.copies = own.copies(chip);
  offer.heldBytes = llvm::sum_of(llvm::map_range(offer.copies, std::mem_fn(&Candidate::Copy::bytes)));
  auto mayNeedChannel = [&](size_t number) {
    return own.isInPlace(number) && !own.supplyOf(number).placement.isOneRow && !own.mix[number];
  };
  offer.mostChannels = std::ssize(routes.channels) + llvm::count_if(llvm::seq(own.mix.size()), mayNeedChannel) +
                       (routes.areResultsInPlace[0] && !own.steps.back().results[0].isOneRow ? 1 : 0);
  return offer;
}

void Catalog::followTraffic(const Situation &situation, Offer &offer) {
  for (Step &step : offer.candidate.steps) {
    Routes routes(step, chip);
    // The sender's own multicasts crowd the links of NoC 0.
    for (auto [supply, read] : llvm::zip_equal(step.operands, routes.operands))
      if (const Channel *channel = read.cargo ? routes.find(*read.cargo) : nullptr; channel && channel->sharing)
        supply.takesBothNocs = channel->sharing->noc == 0;
    traffic_.sample(step, routes);
    for (auto [number, supply, read] : llvm::enumerate(step.operands, routes.operands)) {
      if (read.isInPlace || supply.takesBothNocs || supply.linkLoad <= 1 ||
          (number == 0 && (step.work->halo || (step.work->contraction && step.work->contraction->shape.halo))))
        continue;
      Step other = step;
      other.operands[number].takesBothNocs = true;
      traffic_.sample(other, routes);
      if (price(other, routes, chip).cycles() < price(step, routes, chip).cycles())
        supply = other.operands[number];
    }
  }
  bool isLikeOperand = offer.isLikeOperand;
  offer = offerOf(situation, std::move(offer.candidate));
  offer.isLikeOperand = isLikeOperand;
}

std::vector<Offer> Catalog::pushingOffersFor(Situation situation) {
  situation.results = {Destination::WithWorkers};
  std::vector<Offer> offers;
  for (const Offer &plain : offersFor(situation)) {
    Candidate candidate = plain.candidate;
    Step &step = candidate.steps.back();
    if (!step.results[0].sharding || step.sharding->parts[kColumns] == 1 || step.sharding->copies() != 1)
      continue;
    step.results[0].sharding->block[kColumns] = 0;
    offers.push_back(offerOf(situation, std::move(candidate)));
  }
  llvm::stable_sort(offers, [](const Offer &a, const Offer &b) { return a.cycles() < b.cycles(); });
  return offers;
}

ArrayRef<Offer> Catalog::offersFor(const Situation &situation) {
  if (auto known = offers_.find(situation); known != offers_.end())
    return known->second;
  if (situation.results[0] == Destination::Pushed)
    return offers_.emplace(situation, pushingOffersFor(situation)).first->second;
  const Workload &work = *situation.work;
  std::vector<Sharding> alike = shardingsLikeOperands(situation, chip);
  std::vector<Offer> offers;
  for (const Mix &mix : mixesFor(situation, chip)) {
    size_t first = offers.size();
    for (const Sharding &sharding : alike)
      addOffers(situation, mix, sharding, offers);
    for (Offer &offer : llvm::drop_begin(offers, first))
      offer.isLikeOperand = true;
    if (situation.continuesRegion())
      continue;
    addAffineOffers(situation, mix, offers);
    for (const std::optional<Sharding> &sharding :
         shortlistFor(typicalOf(situation), work.contraction ? ofInputsAlone(mix, work) : mix))
      if (!sharding || !llvm::is_contained(alike, *sharding))
        addOffers(situation, mix, sharding, offers);
  }
  // Following tiles over the links takes long, so only the likeliest get that far.
  keepBest(situation, offers, 2 * kOffersKept);
  for (Offer &offer : offers)
    followTraffic(situation, offer);
  keepBest(situation, offers, kOffersKept);
  addLeads(situation, offers);
  return offers_.emplace(situation, std::move(offers)).first->second;
}

} // namespace tilewright::sched
