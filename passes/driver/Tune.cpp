// The scheduler ranks plans by their predicted cycles. Tuning measures the first few, and overrules it.

#include "passes/driver/Silence.h"
#include "tilewright/passes/Driver.h"

#include <fmt/format.h>

using namespace mlir;

namespace tilewright {
namespace {

constexpr unsigned kTunedPlans = 4;

/// One plan of one entry point.
struct Trial {
  unsigned plan = 0;
  std::vector<Segment> code;
  int64_t predictedCycles = 0;
  absl::StatusOr<uint64_t> cycles;
};

/// Says in its progress which plan is being tried, and keeps that plan's errors from the user.
class TrialConsole : public Console {
public:
  TrialConsole(Console &console, unsigned plan) : console_(console), plan_(plan) {}

  void turnTo(const std::string &path) override { console_.turnTo(path); }
  void show(const std::string &activity) override { console_.show(fmt::format("trying plan {}: {}", plan_, activity)); }
  LogicalResult fail(const Twine &message) override {
    problem = message.str();
    return failure();
  }

  std::string problem;

private:
  Console &console_;
  unsigned plan_;
};

/// Adds a trial to each entry point's list, unless an earlier one has the same code.
void tryPlan(unsigned plan, Compilation compilation, MutableArrayRef<std::vector<Trial>> trials, Measure measure,
             Console &console, TimingScope &timing) {
  TrialConsole quiet(console, plan);
  Silence silence(compilation.context());
  for (Entry &entry : compilation.entries)
    entry.plan = plan;
  FailureOr<std::vector<Binary>> binaries = compileBinaries(compilation, quiet, timing);
  if (failed(binaries)) {
    for (std::vector<Trial> &own : trials)
      own.push_back({.plan = plan, .cycles = absl::InternalError(silence.firstError() + quiet.problem)});
    return;
  }
  for (auto &&[binary, own] : llvm::zip_equal(*binaries, trials)) {
    if (llvm::is_contained(llvm::map_range(own, std::mem_fn(&Trial::code)), binary.segments))
      continue;
    quiet.show("simulating " + binary.name);
    TimingScope simulating = timing.nest("Simulate");
    own.push_back({plan, binary.segments, binary.predictedCycles, measure(binary)});
  }
}

/// Of equally fast ones, the first.
void chooseFastest(Entry &entry, ArrayRef<Trial> trials) {
  Location nowhere = UnknownLoc::get(entry.module.get().getContext());
  const Trial *fastest = nullptr;
  for (const Trial &trial : trials)
    if (trial.cycles.ok() && (!fastest || *trial.cycles < *fastest->cycles))
      fastest = &trial;
  for (const Trial &trial : trials) {
    std::string outcome = trial.cycles.ok() ? fmt::format("predicted {}, simulated {} modelled cycles",
                                                          trial.predictedCycles, *trial.cycles)
                                            : "skipped: " + std::string(trial.cycles.status().message());
    emitRemark(nowhere) << fmt::format("plan {} of '{}': {}{}", trial.plan, entry.name, outcome,
                                       &trial == fastest ? "; kept" : "");
  }
  if (fastest)
    entry.plan = fastest->plan;
  // If it cannot even be compiled, the real attempt says why.
  else if (!trials[0].code.empty())
    emitWarning(nowhere) << "'" << entry.name << "' is not tuned, as its call with inputs of zeros fails: "
                         << std::string(trials[0].cycles.status().message());
}

} // namespace

LogicalResult tunePlans(Compilation &compilation, Measure measure, Console &console, TimingScope &timing) {
  if (compilation.state.stage >= Stage::Planned)
    return emitError(UnknownLoc::get(compilation.context()))
           << "--tune comes too late: this is the stage '" << nameOf(compilation.state.stage) << "'";
  TimingScope tuning = timing.nest("Tune");
  Compilation unplanned = compilation.clone();
  {
    // Compiling the model itself will say all this again, errors included.
    TrialConsole quiet(console, 0);
    Silence silence(compilation.context());
    if (failed(lower(unplanned, Stage::Primitives, quiet, tuning)))
      return success();
  }
  std::vector<std::vector<Trial>> trials(compilation.entries.size());
  for (unsigned plan = 0; plan < kTunedPlans; ++plan)
    tryPlan(plan, unplanned.clone(), trials, measure, console, tuning);
  for (auto [entry, own] : llvm::zip_equal(compilation.entries, trials)) {
    console.turnTo(entry.path);
    chooseFastest(entry, own);
  }
  return success();
}

} // namespace tilewright
