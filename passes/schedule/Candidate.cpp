#include "passes/schedule/Candidate.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::sched {
namespace {

/// The step that reads one of the generic's own operands, and its number there.
std::pair<const Step &, size_t> readerOf(const Candidate &candidate, size_t operand) {
  if (operand < candidate.work->inputs)
    return {candidate.steps.front(), operand};
  return {candidate.steps.back(), operand - candidate.work->inputs + candidate.steps.back().work->inputs};
}

std::string describeStep(const Step &step) {
  std::string text = step.sharding ? step.sharding->describe() : "interleaved";
  if (step.work->splits > 1)
    text += llvm::formatv(" in {0} parts", step.work->splits);
  if (const Blocking &blocking = step.blocking; step.work->contraction)
    text += llvm::formatv(", subblocks of {0}x{1}, {2} to a panel{3}, pages {4} deep", blocking.height, blocking.width,
                          blocking.subblocks,
                          blocking.streams ? " that streams"
                          : blocking.stays ? " past rows that stay"
                                           : "",
                          blocking.depth);
  if (step.blocking.hasAffinity)
    text += ", with bank affinity";
  if (step.blocking.lead != 0)
    text += llvm::formatv(", a lead of {0}", step.blocking.lead);
  return text;
}

} // namespace

bool Situation::continuesRegion() const {
  return llvm::any_of(operands, [](const Source &source) { return source.placement.isOneRow; });
}

Placement placementFor(Destination destination, const Workload &work, const std::optional<Sharding> &sharding) {
  if (destination == Destination::Dram)
    return {};
  if (destination == Destination::Interleaved || !sharding)
    return {Space::L1};
  std::optional<unsigned> axis = work.reducedAxis;
  return {Space::L1, axis && !sharding->replicates(*axis) ? sharding->uncut(*axis, work.resultTiles[*axis]) : *sharding,
          destination == Destination::OneRow};
}

std::vector<Mix> mixesFor(const Situation &situation, const Chip &chip) {
  const Workload &work = *situation.work;
  std::vector<Mix> mixes{Mix(work.operands.size())};
  for (const Way &way : allWays()) {
    if (way.carrier == Way::Carrier::Region && situation.continuesRegion())
      continue;
    // A contraction's left and right operands each go their own way, and all others go together.
    std::vector<llvm::SmallVector<unsigned>> groups(3);
    for (auto [number, operand, source] : llvm::enumerate(work.operands, situation.operands))
      if (operand.isStored() && (source.first == number || way.carrier == Way::Carrier::Copy) &&
          way.suits(situation, number, chip))
        groups[operand.alignment.contractedAxis ? number : 2].push_back(number);
    for (llvm::ArrayRef<unsigned> group : groups) {
      for (size_t earlier : llvm::seq(mixes.size())) {
        Mix mix = mixes[earlier];
        for (unsigned number : group)
          mix[number] = mix[number] ? mix[number] : &way;
        if (!llvm::is_contained(mixes, mix))
          mixes.push_back(std::move(mix));
      }
    }
  }
  return mixes;
}

std::optional<Candidate> Candidate::of(const Situation &situation, const Mix &mix,
                                       const std::optional<Sharding> &sharding, const Chip &chip) {
  const Workload &work = *situation.work;
  Step step{.work = &work, .sharding = sharding, .isMember = situation.isMember()};
  if (step.isMember && (!sharding || sharding->parts[kColumns] != 1 || sharding->copies() != 1))
    return std::nullopt;
  for (auto [operand, source, way] : llvm::zip_equal(work.operands, situation.operands, mix)) {
    // Later readers of a tensor take it from where an earlier one has brought it.
    bool followsFirst = !way && mix[source.first] && mix[source.first]->carrier == Way::Carrier::Region;
    std::optional<Placement> placement = way            ? way->place(operand, sharding, chip)
                                         : followsFirst ? step.operands[source.first].placement
                                                        : source.placement;
    if (!placement || (placement->isOneRow && !operand.alignment.isInPlace(sharding, *placement)))
      return std::nullopt;
    step.operands.push_back({*placement, way && way->carrier == Way::Carrier::Reader});
  }
  for (Destination destination : situation.results)
    step.results.push_back(placementFor(destination, work, sharding));
  return Candidate{&work, mix, {std::move(step)}};
}

const Supply &Candidate::supplyOf(size_t operand) const {
  auto [step, number] = readerOf(*this, operand);
  return step.operands[number];
}

bool Candidate::isInPlace(size_t operand) const {
  auto [step, number] = readerOf(*this, operand);
  return step.work->operands[number].alignment.isInPlace(step.sharding, step.operands[number].placement);
}

llvm::SmallVector<Candidate::Copy, 2> Candidate::copies(const Chip &chip) const {
  llvm::SmallVector<Copy, 2> all;
  for (auto [number, operand] : llvm::enumerate(work->operands)) {
    if (!isCarriedBy(number, Way::Carrier::Copy))
      continue;
    int64_t moved = operand.assembly.kind == ReadKind::Row ? firstRowBytesOf(operand.tileBytes) : operand.tileBytes;
    auto copy = WeightsCopy::of(supplyOf(number).placement, operand.tiles(), moved, chip);
    all.push_back({number, copy.tilesEach * operand.tileBytes, copy.cycles(chip.prices)});
  }
  if (steps.back().blocking.lead != 0) {
    LoopNest nest = steps.back().loopNest();
    all.push_back({1, nest.lead * nest.right().pageBytes, WeightsCopy::ofLead(nest).cycles(chip.prices)});
  }
  return all;
}

int64_t Candidate::heldBytes(const Chip &chip) const {
  return llvm::sum_of(llvm::map_range(copies(chip), std::mem_fn(&Copy::bytes)));
}

std::optional<int64_t> Candidate::mostChannelBytes(const Chip &chip) const {
  Step spilled = steps.back();
  for (auto [number, supply] : llvm::enumerate(spilled.operands))
    if (!supply.placement.isOneRow && (steps.size() > 1 || !isCarriedBy(number, Way::Carrier::Copy)))
      supply = {};
  for (Placement &result : spilled.results)
    result = result.isOneRow ? result : Placement();
  Routes routes(spilled, chip);
  if (routes.nest && !routes.nest->isPossible(work->contraction->largestSubblock))
    return std::nullopt;
  return routes.bytes(chip);
}

std::string Candidate::describe() const {
  std::string text = llvm::join(llvm::map_range(steps, describeStep), ", then ");
  for (auto [number, way] : llvm::enumerate(mix)) {
    if (way)
      text += llvm::formatv(", operand {0} {1}", number, way->name);
    if (number < 2 && steps.back().blocking.forwards[number] && !isInPlace(number))
      text += llvm::formatv(", operand {0} forwarded", number);
    if (supplyOf(number).takesBothNocs)
      text += llvm::formatv(", operand {0} over both NoCs", number);
  }
  return text;
}

} // namespace tilewright::sched
