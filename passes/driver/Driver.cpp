#include "tilewright/passes/Driver.h"

#include "passes/driver/Probe.h"
#include "passes/driver/Silence.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Control.h"
#include "tilewright/passes/Extents.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/IR/Threading.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;

namespace tilewright {
namespace {

class ShowPasses : public PassInstrumentation {
public:
  ShowPasses(Console &console, StringRef path) : console_(console), path_(path) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (!pass->getArgument().empty())
      console_.show((pass->getArgument() + " on " + path_).str());
  }

private:
  Console &console_;
  StringRef path_;
};

/// Works on each entry point in turn, and then on all further schedules at once. Those would only repeat what has been
/// said of their entry points, which have also loaded all that the threads need.
LogicalResult forEachEntry(ArrayRef<Entry> entries, Console &console, function_ref<LogicalResult(size_t)> work) {
  SmallVector<size_t> schedules;
  for (auto [number, entry] : llvm::enumerate(entries)) {
    if (isSchedule(*entry.module)) {
      schedules.push_back(number);
      continue;
    }
    console.turnTo(entry.path);
    if (failed(work(number)))
      return failure();
  }
  MLIRContext *context = entries[0].module.get().getContext();
  std::string problem;
  {
    Silence silence(context);
    if (succeeded(failableParallelForEach(context, schedules, work)))
      return success();
    problem = silence.firstError();
  }
  return emitError(UnknownLoc::get(context))
         << "a schedule for a part of the ranges fails, which --schedules=1 avoids: " << problem;
}

FailureOr<Binary> emitEntryPoint(const Entry &entry, Console &console, std::optional<uint32_t> *outgrown) {
  ModuleOp module = *entry.module;
  console.show("generating the code of " + entry.path);
  FailureOr<Image> image = emitImage(module, outgrown);
  if (failed(image))
    return failure();
  Binary binary = readManifest(module);
  binary.name = entry.name;
  Target target = tt::targetOf(module);
  binary.target = target.name;
  binary.architecture = target.chip.architecture;
  binary.gridColumns = target.chip.workerColumns;
  image->moveInto(binary);
  return binary;
}

/// Each entry point has packed the weights that no earlier one has.
void poolWeights(MutableArrayRef<Binary> entryPoints) {
  Binary pooled;
  for (const Binary &entry : entryPoints) {
    if (entry.weightBytesPerChannel() > 0)
      pooled.weights = entry.weights;
    llvm::append_range(pooled.chipWeights, entry.chipWeights);
  }
  for (Binary &entry : entryPoints)
    entry.shareWeightsOf(pooled);
}

/// State may be read in one segment of an entry point, and fed by another.
LogicalResult agreeAmongEntryPoints(const Compilation &compilation, Console &console) {
  if (compilation.entries.size() == 1)
    return success();
  SmallVector<ModuleOp> parts;
  for (const Entry &entry : compilation.entries) {
    console.turnTo(entry.path);
    PassManager manager(compilation.context());
    manager.addPass(createOutlineSegments());
    if (failed(manager.run(*entry.module)))
      return failure();
    parts.append(flatPartsOf(*entry.module));
  }
  return agreeOnState(parts, compilation.state.precision);
}

/// Entry points are partitioned one by one, and may disagree.
LogicalResult checkSplitsOfState(const Binary &feeder, const Binary &fed, Console &console) {
  for (const Binding &output : feeder.outputs)
    for (const Binding &input : fed.inputs)
      if (!output.feeds.empty() && input.name == output.feeds && input.type == output.type &&
          input.shape == output.shape && !input.isStoredLike(output))
        return console.fail("output '" + output.name + "' of '" + feeder.name + "' and input '" + input.name +
                            "' of '" + fed.name + "' lie differently on the mesh; give both the same --shard");
  return success();
}

} // namespace

Compilation Compilation::clone() const {
  Compilation copy{{}, state, isResumed, pool};
  for (const Entry &entry : entries)
    copy.entries.push_back(entry.clone());
  return copy;
}

LogicalResult lower(Compilation &compilation, Stage last, Console &console, TimingScope &timing) {
  Stage first = compilation.state.stage;
  if (last < first)
    return emitError(UnknownLoc::get(compilation.context()))
           << "this is the stage '" << nameOf(first) << "', which comes after '" << nameOf(last) << "'";
  auto passes = [&](Stage stage) { return first < stage && stage <= last; };
  if (passes(Stage::Primitives) && failed(agreeAmongEntryPoints(compilation, console)))
    return failure();
  if (compilation.entries.size() > 1 && !compilation.pool)
    compilation.pool.emplace();
  auto run = [&](Stage from, Stage to) {
    return forEachEntry(compilation.entries, console, [&](size_t number) {
      const Entry &entry = compilation.entries[number];
      PassManager manager(compilation.context());
      manager.enableTiming(timing);
      manager.addInstrumentation(std::make_unique<ShowPasses>(console, entry.path));
      addPipeline(manager, {compilation.state.precision, entry.plan, compilation.explains}, std::min(to, last),
                  std::max(from, first));
      return manager.empty() ? success() : manager.run(*entry.module);
    });
  };
  if (failed(run(Stage::Composites, Stage::Planned)))
    return failure();
  for (const Entry &entry : compilation.entries)
    if (compilation.pool && passes(Stage::Planned))
      for (ModuleOp part : flatPartsOf(*entry.module))
        compilation.pool->place(*part.getOps<func::FuncOp>().begin());
  if (failed(run(Stage::Planned, Stage::Llvm)))
    return failure();
  compilation.state.stage = last;
  return success();
}

namespace {

FailureOr<std::vector<Binary>> compileEach(Compilation &compilation, Console &console, TimingScope &timing);

/// Compiles anew those whose code has outgrown its reserve. `unplanned` has their primitives with a larger one.
LogicalResult compileOutgrown(Compilation &compilation, ArrayRef<size_t> numbers, MutableArrayRef<Entry> unplanned,
                              MutableArrayRef<Binary> entryPoints, Console &console, TimingScope &timing) {
  Compilation again{{}, compilation.state, compilation.isResumed, compilation.pool, compilation.explains};
  again.state.stage = Stage::Primitives;
  for (size_t number : numbers)
    again.entries.push_back(std::move(unplanned[number]));
  FailureOr<std::vector<Binary>> binaries = compileEach(again, console, timing);
  if (failed(binaries))
    return failure();
  for (auto [number, entry, binary] : llvm::zip_equal(numbers, again.entries, *binaries)) {
    // The others may count on the weights that the first plan has added to the pool.
    if (Binary first = readManifest(*compilation.entries[number].module); compilation.pool) {
      binary.weights = first.weightBytesPerChannel() > 0 ? first.weights : binary.weights;
      llvm::append_range(binary.chipWeights, first.chipWeights);
    }
    entryPoints[number] = std::move(binary);
    compilation.entries[number] = std::move(entry);
  }
  compilation.pool = std::move(again.pool);
  return success();
}

/// Each has only the weights that it adds to the pool.
FailureOr<std::vector<Binary>> compileEach(Compilation &compilation, Console &console, TimingScope &timing) {
  bool canPlan = compilation.state.stage <= Stage::Primitives;
  if (canPlan && failed(lower(compilation, Stage::Primitives, console, timing)))
    return failure();
  std::vector<Entry> unplanned;
  for (const Entry &entry : canPlan ? ArrayRef(compilation.entries) : ArrayRef<Entry>())
    unplanned.push_back(entry.clone());
  if (failed(lower(compilation, Stage::Llvm, console, timing)))
    return failure();

  TimingScope linking = timing.nest("Generate code");
  std::vector<Binary> entryPoints(compilation.entries.size());
  std::vector<std::optional<uint32_t>> reserves(entryPoints.size());
  auto emit = [&](size_t number) {
    FailureOr<Binary> binary =
        emitEntryPoint(compilation.entries[number], console, canPlan ? &reserves[number] : nullptr);
    if (succeeded(binary))
      entryPoints[number] = std::move(*binary);
    return success(reserves[number] || succeeded(binary));
  };
  if (failed(forEachEntry(compilation.entries, console, emit)))
    return failure();
  linking.stop();
  SmallVector<size_t> outgrown;
  for (auto [number, reserve] : llvm::enumerate(reserves)) {
    if (!reserve)
      continue;
    ModuleOp module = *unplanned[number].module;
    module->setAttr(tt::kCodeReserveAttribute, Builder(module).getI64IntegerAttr(*reserve));
    outgrown.push_back(number);
  }
  if (!outgrown.empty() && failed(compileOutgrown(compilation, outgrown, unplanned, entryPoints, console, timing)))
    return failure();
  for (const Binary &feeder : entryPoints)
    for (const Binary &fed : entryPoints)
      if (failed(checkSplitsOfState(feeder, fed, console)))
        return failure();
  return entryPoints;
}

} // namespace

std::optional<Probe> compileProbe(Entry model, Checkpoint state, std::optional<WeightPool> &pool, Console &console,
                                  TimingScope &timing) {
  Compilation compilation{.state = std::move(state), .pool = pool};
  const Entry &entry = compilation.entries.emplace_back(std::move(model));
  // What each chip sees there is its own, and has no place in one output.
  if (entry.function()->hasAttr(tt::kPerChipAttribute))
    return std::nullopt;
  entry.module.get()->removeAttr(tensix::kWatchAttribute);
  MLIRContext *context = compilation.context();
  std::string name = entry.name, problem;
  {
    Silence silence(context);
    std::vector<Lookout> lookouts =
        turnIntoProbe(*entry.module, compilation.state.precision).value_or(std::vector<Lookout>());
    FailureOr<std::vector<Binary>> binaries = failure();
    if (!lookouts.empty())
      binaries = compileEach(compilation, console, timing);
    if (succeeded(binaries)) {
      pool = std::move(compilation.pool);
      return Probe{std::move(binaries->front()), std::move(lookouts)};
    }
    problem = silence.firstError();
  }
  if (!problem.empty())
    emitWarning(UnknownLoc::get(context))
        << "values that are not finite will go unnoticed in '" << name << "', as its probe fails: " << problem;
  return std::nullopt;
}

FailureOr<std::vector<Binary>> compileBinaries(Compilation &compilation, Console &console, TimingScope &timing) {
  FailureOr<std::vector<Binary>> entryPoints = compileEach(compilation, console, timing);
  if (succeeded(entryPoints))
    poolWeights(*entryPoints);
  return entryPoints;
}

FailureOr<std::vector<Binary>> compileWithProbes(Compilation &compilation, Console &console, TimingScope &timing) {
  Checkpoint start = compilation.state;
  if (start.stage != Stage::Composites || !compilation.entries[0].module.get()->hasAttr(tensix::kWatchAttribute))
    return compileBinaries(compilation, console, timing);
  std::vector<Entry> models = compilation.clone().entries;
  compilation.pool.emplace();
  FailureOr<std::vector<Binary>> binaries = compileEach(compilation, console, timing);
  if (failed(binaries))
    return failure();

  std::vector<size_t> owners;
  for (auto [number, model] : llvm::enumerate(models)) {
    if (std::optional<Probe> probe = compileProbe(std::move(model), start, compilation.pool, console, timing)) {
      (*binaries)[number].lookouts = std::move(probe->lookouts);
      binaries->push_back(std::move(probe->binary));
      owners.push_back(number);
    }
  }
  poolWeights(*binaries);
  for (size_t owner : llvm::reverse(owners)) {
    (*binaries)[owner].probe = std::make_shared<Binary>(std::move(binaries->back()));
    binaries->pop_back();
  }
  return binaries;
}

} // namespace tilewright
