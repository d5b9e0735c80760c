#include "passes/schedule/Scheduler.h"

#include "passes/cost/Timeline.h"
#include "passes/schedule/Allocate.h"
#include "passes/schedule/Budget.h"
#include "passes/schedule/CodeReserve.h"
#include "passes/schedule/Emit.h"
#include "passes/schedule/Meetings.h"
#include "passes/schedule/MemoryMap.h"
#include "passes/schedule/Positions.h"
#include "passes/schedule/Rewrites.h"
#include "passes/schedule/Synchronize.h"
#include "passes/tiling/LegalizeLayout.h"
#include "tilewright/tt/Mesh.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace tilewright::sched {
namespace {

/// How many partial plans the search keeps.
constexpr size_t kBeamWidth = 24;

bool isTiled(func::FuncOp function) {
  return llvm::any_of(function.getOps<GenericOp>(), [](GenericOp generic) { return generic.getTiling().has_value(); });
}

std::string remarkOn(const Decision &decision) {
  const Offer &chosen = *decision.offer;
  std::string own = chosen.candidate.describe();
  const Step &step = chosen.candidate.steps.back();
  std::string text = llvm::formatv("{0}{1}{2}{3}: {4:F0} cycles", own, decision.residentOperands ? " for good" : "",
                                   decision.isBeside ? ", beside the next product" : "",
                                   step.results[0].isOneRow                   ? ", passing rows on"
                                   : isPushed(step.sharding, step.results[0]) ? ", pushed"
                                   : step.results[0].isInL1()                 ? ""
                                                                              : ", to DRAM",
                                   chosen.cycles());
  const Offer *second =
      llvm::find_if(decision.alternatives, [&](const Offer &offer) { return offer.candidate.describe() != own; });
  if (second != decision.alternatives.end())
    text += llvm::formatv("; second: {0}: {1:F0} cycles", second->candidate.describe(), second->cycles());
  return text;
}

/// The search sees only how much of L1 is taken. Where allocation then finds no gap, the buffer gives way.
FailureOr<ProgramOp> emitAllocated(func::FuncOp function, Plan plan, const Budget &budget, Workloads &workloads) {
  const Chip &chip = chipOf(function);
  for (;;) {
    auto [program, tensors] = emitProgram(function, plan, workloads);
    synchronize(program);
    SmallVector<Value> homeless = allocate(program, budget.prefetchBytes);
    if (homeless.empty()) {
      synchronize(program);
      adoptProgram(program);
      return failed(checkFitsDevice(program)) ? FailureOr<ProgramOp>() : program;
    }
    for (Value buffer : homeless) {
      // An uneven sharding may not fit where equal shares do.
      Triple tiles = tilesIn(shapeIn(buffer));
      Placement &placement = plan.placements[tensors.at(buffer)], interleaved{Space::L1};
      placement = interleaved.slotsFor(tiles, chip) < placement.slotsFor(tiles, chip) ? interleaved : Placement();
    }
    program.erase();
  }
}

} // namespace

Scheduler::Scheduler(func::FuncOp function, const Chip &chip, ArrayRef<std::string> assumptions)
    : function_(function), assumptions_(assumptions), estimates_(function), catalog_(function, chip),
      positions_(markPositions(function)) {}

Scheduler::~Scheduler() { unmarkPositions(function_); }

FailureOr<Schedule> Scheduler::schedule(const Options &options) {
  Schedule made{ModuleOp::create(function_.getLoc())};
  made.module.get()->setAttrs(function_->getParentOp()->getAttrDictionary());
  if (codeReserve_ > 0)
    made.module.get()->setAttr(tt::kCodeReserveAttribute, Builder(function_).getI64IntegerAttr(codeReserve_));
  made.module->push_back(function_.clone());
  func::FuncOp function = made.function();

  Choices choices(estimates_, options.answers, assumptions_);
  choices.leaning = options.leaning;
  if (!isTiled(function)) {
    if (failed(checkPrimitives(function)))
      return failure();
    applyRewrites(function, choices);
    if (failed(legalizeLayout(function, choices)))
      return failure();
  }
  if (failed(checkLaidOut(function)))
    return failure();
  made.questions = choices.questions();
  made.answers = choices.answers();

  Graph graph(function, catalog_.workloads);
  int64_t dataBytes = dataEndOf(function) - catalog_.chip.dataStart;
  std::vector<Path> paths;
  auto searchUnder = [&](Budget budget) {
    budget.tensorBytes = dataBytes - budget.weightBytes;
    paths = searchPaths(graph, catalog_, budget, kBeamWidth, options.place + 1);
    return !paths.empty();
  };
  if (!(options.budget && searchUnder(*options.budget)) &&
      llvm::none_of(bestBudgetsFor(graph, catalog_, dataBytes), searchUnder))
    return function.emitError("the model is too large for the device: its code leaves too little of L1 for any plan");
  const Path &path = paths.back();
  for (auto [node, decision] : llvm::zip_equal(graph.nodes, path.decisions))
    if (decision.offer)
      made.remarks.emplace_back(node.op->getLoc(), remarkOn(decision));

  FailureOr<ProgramOp> program =
      emitAllocated(function, applyPath(graph, path), made.budget = path.budget, catalog_.workloads);
  if (failed(program))
    return failure();
  made.cycles = predictCycles(*program, catalog_.workloads).cycles;
  tried_.try_emplace(made.cycles, Options{made.answers, made.budget, options.place});
  return made;
}

std::optional<Schedule> Scheduler::attempt(const Options &options) {
  ScopedDiagnosticHandler silence(function_.getContext(), [](Diagnostic &) { return success(); });
  FailureOr<Schedule> made = schedule(options);
  return succeeded(made) ? std::optional(std::move(*made)) : std::nullopt;
}

std::vector<double> Scheduler::cyclesAlong(const Schedule &schedule) const {
  std::vector<double> cycles(positions_ + 1);
  size_t position = 0;
  for (RegionOp region : programOf(schedule.function()).getOps<RegionOp>()) {
    auto members = llvm::to_vector(region.getOps<ComputeOp>());
    for (ComputeOp member : members) {
      position = positionIn(member.getLoc()).value_or(position);
      cycles[position] += static_cast<double>(*region.getPredictedCycles()) / static_cast<double>(members.size());
    }
  }
  return cycles;
}

// All questions on a topic change their answers at once, even those that come up only then. Each is then credited with
// what the ops nearest to it have gained, and a second trial changes only those that have.
void Scheduler::tryAlternatives(StringRef topic, size_t alternative, Schedule &best) {
  std::multimap<size_t, std::pair<Choices::Key, std::string>> changes;
  Options all{best.answers, best.budget}, some = all;
  all.leaning = {topic, alternative};
  for (const Choices::Question &question : best.questions) {
    if (question.key.topic != topic || alternative >= question.options.size() ||
        question.options[alternative] == question.answer)
      continue;
    all.answers[question.key] = question.options[alternative];
    changes.emplace(positionIn(question.location).value_or(0), std::pair(question.key, question.options[alternative]));
  }
  std::optional<Schedule> trial = changes.empty() ? std::nullopt : attempt(all);
  if (!trial)
    return;

  std::map<size_t, double> losses;
  std::vector<double> before = cyclesAlong(best), after = cyclesAlong(*trial);
  for (size_t position = 0; position < before.size(); ++position) {
    auto nearest = changes.lower_bound(position);
    if (nearest == changes.end() ||
        (nearest != changes.begin() && position - std::prev(nearest)->first < nearest->first - position))
      --nearest;
    losses[nearest->first] += after[position] - before[position];
  }
  for (const auto &[position, change] : changes) {
    losses_[change.first][change.second] = losses[position];
    if (losses[position] < 0)
      some.answers[change.first] = change.second;
  }
  std::optional<Schedule> mixed =
      some.answers != all.answers && some.answers != best.answers ? attempt(some) : std::nullopt;
  for (std::optional<Schedule> *other : {&trial, &mixed})
    if (*other && (*other)->cycles < best.cycles)
      best = std::move(**other);
}

FailureOr<Schedule> Scheduler::withRoomForCode(FailureOr<Schedule> made) {
  if (failed(made) || function_->getParentOp()->hasAttr(tt::kCodeReserveAttribute))
    return made;
  int64_t needed = codeReserveFor(programOf(made->function()));
  if (needed <= codeReserve_)
    return made;
  codeReserve_ = needed;
  tried_.clear();
  return schedule({made->answers, made->budget});
}

FailureOr<Schedule> Scheduler::run(unsigned place) {
  FailureOr<Schedule> best = withRoomForCode(schedule({}));
  if (failed(best))
    return failure();
  // An answer may bring up further questions.
  std::set<std::pair<StringRef, size_t>> asked;
  for (bool hasAsked = true; std::exchange(hasAsked, false);)
    for (const Choices::Question &question : std::vector(best->questions))
      for (size_t alternative = 1; alternative < question.options.size(); ++alternative)
        if (asked.emplace(question.key.topic, alternative).second) {
          tryAlternatives(question.key.topic, alternative, *best);
          hasAsked = true;
        }
  if (std::optional<Schedule> other = best->answers.empty() ? std::nullopt : attempt({best->answers});
      other && other->cycles < best->cycles)
    best = std::move(*other);
  best = withRoomForCode(std::move(best));

  if (succeeded(best) && place > 0) {
    for (size_t behind = 1; behind <= place; ++behind)
      attempt({best->answers, best->budget, behind});
    best = schedule(Options(std::next(tried_.begin(), std::min<ptrdiff_t>(place, std::ssize(tried_) - 1))->second));
  }
  if (failed(best))
    return failure();
  narrowWaits(programOf(best->function()), catalog_.chip);
  best->cycles = predictCycles(programOf(best->function()), catalog_.workloads).cycles;
  for (const Choices::Question &question : best->questions) {
    std::map<std::string, double> &losses = losses_[question.key];
    losses.try_emplace(question.options.front(), 0);
    std::string text = (question.key.topic + ": " + question.answer).str();
    double own = losses[question.answer];
    losses.erase(question.answer);
    if (auto second = llvm::min_element(losses, llvm::less_second()); second != losses.end())
      text += llvm::formatv("; second: {0}: {1:F0} cycles {2}", second->first, std::abs(second->second - own),
                            second->second < own ? "fewer nearby" : "more");
    best->remarks.emplace_back(question.location, text);
  }
  unmarkPositions(best->function());
  for (Location &location : llvm::make_first_range(best->remarks))
    location = withoutPosition(location);
  return best;
}

} // namespace tilewright::sched
