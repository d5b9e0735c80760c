#include "tools/tt-compile/Driver.h"

#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/passes/State.h"
#include "tilewright/support/Suggest.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"
#include "tools/tt-compile/Leases.h"
#include "tools/tt-compile/Probe.h"

#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;

namespace tilewright {
namespace {

/// A name on the command line need be known to one entry point only.
LogicalResult markTensors(const ModelOptions &options, ArrayRef<Entry> entries) {
  auto functions = llvm::map_to_vector(entries, [](const Entry &entry) { return entry.function(); });
  OwningOpRef<ModuleOp> all = ModuleOp::create(entries[0].module.get().getLoc());
  for (func::FuncOp function : functions)
    function->moveBefore(all->getBody(), all->getBody()->end());
  if (failed(addPins(*all, options.pins)) || failed(addFeeds(functions, options.feeds)))
    return failure();
  for (auto [entry, function] : llvm::zip_equal(entries, functions))
    function->moveBefore(entry.module.get().getBody(), entry.module.get().getBody()->end());
  return success();
}

LogicalResult checkPrecision(StringRef precision, Source &source) {
  if (!tt::parsePrecision(precision))
    return source.fail("unknown precision '" + precision + "'; use f32, bf16, bfp8 or bfp4");
  return success();
}

LogicalResult checkFidelity(StringRef fidelity, Source &source) {
  if (!tt::symbolizeFidelity(fidelity))
    return source.fail("unknown fidelity '" + fidelity + "'; use lofi, hifi2, hifi3 or hifi4");
  return success();
}

/// An option that single nodes may be given, and the module attribute that lists those.
struct NodeOption {
  StringRef flag, attribute;
  LogicalResult (*check)(StringRef, Source &);
};

LogicalResult addNodeChoices(const NodeOption &option, ArrayRef<std::string> given, ArrayRef<Entry> entries,
                             Source &source) {
  if (given.empty())
    return success();
  std::vector<std::string> nodes;
  for (const Entry &entry : entries)
    for (Operation &op : entry.function().getOps())
      llvm::append_range(nodes, llvm::to_vector_of<std::string>(tt::nodeNamesOf(&op)));
  Builder builder(entries[0].module.get());
  SmallVector<Attribute> choices;
  for (StringRef choice : given) {
    auto [pattern, name] = choice.rsplit('=');
    if (failed(option.check(name, source)))
      return failure();
    if (llvm::none_of(nodes, [&](StringRef node) { return tt::matchesNode(pattern, node); }))
      return source.fail(option.flag + ": the model has no node '" + pattern + "'" + suggest(pattern, nodes));
    choices.push_back(builder.getStrArrayAttr({pattern, name}));
  }
  for (const Entry &entry : entries)
    entry.module.get()->setAttr(option.attribute, builder.getArrayAttr(choices));
  return success();
}

LogicalResult addArithmetic(const ModelOptions &options, ArrayRef<Entry> entries, Source &source) {
  if (options.fidelity) {
    if (failed(checkFidelity(*options.fidelity, source)))
      return failure();
    for (const Entry &entry : entries)
      entry.module.get()->setAttr(tt::kFidelityAttribute, Builder(entry.module.get()).getStringAttr(*options.fidelity));
  }
  return failure(failed(addNodeChoices({"--precision", tt::kNodePrecisionsAttribute, checkPrecision},
                                       options.nodePrecisions, entries, source)) ||
                 failed(addNodeChoices({"--fidelity", tt::kNodeFidelitiesAttribute, checkFidelity},
                                       options.nodeFidelities, entries, source)));
}

/// A model keeps the target and precision that --emit wrote it with, unless the options give others.
LogicalResult annotate(const ModelOptions &options, const Target &target, Compilation &compilation, Source &source) {
  if (options.target || !compilation.isResumed) {
    compilation.state.target = target.name;
    for (const Entry &entry : compilation.entries)
      tt::setTarget(*entry.module, target);
  }
  compilation.state.precision = options.precision.value_or(compilation.state.precision);
  return failure(failed(markTensors(options, compilation.entries)) ||
                 failed(addArithmetic(options, compilation.entries, source)));
}

/// Past the first stage, an option that would have changed the earlier ones comes too late.
LogicalResult checkResumable(const ModelOptions &options, const Target &target, const Checkpoint &state,
                             Source &source) {
  std::pair<StringRef, bool> late[] = {{"--target", options.target && target.name != state.target},
                                       {"--precision", options.precision.value_or(state.precision) != state.precision ||
                                                           !options.nodePrecisions.empty()},
                                       {"--fidelity", options.fidelity || !options.nodeFidelities.empty()},
                                       {"--shard", !options.pins.empty()},
                                       {"--feed", !options.feeds.empty()},
                                       {"--watch", options.watch && state.stage == Stage::Llvm}};
  for (auto [option, isLate] : late)
    if (isLate)
      return source.error() << option << " comes too late: this is the stage '" << nameOf(state.stage) << "', for "
                            << state.target << " in " << state.precision;
  return success();
}

class ShowPasses : public PassInstrumentation {
public:
  ShowPasses(Progress &progress, StringRef path) : progress_(progress), path_(path) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (!pass->getArgument().empty())
      progress_.show((pass->getArgument() + " on " + path_).str());
  }

private:
  Progress &progress_;
  StringRef path_;
};

FailureOr<Binary> emitEntryPoint(const Checkpoint &state, const Entry &entry, Source &source,
                                 std::optional<uint32_t> *outgrown) {
  ModuleOp module = *entry.module;
  source.turnTo(entry.path);
  source.progress().show("generating the code of " + entry.path);
  FailureOr<Image> image = emitImage(module, outgrown);
  if (failed(image))
    return failure();
  Binary binary = readManifest(module);
  binary.name = entry.name;
  binary.target = state.target;
  binary.architecture = tt::chipOf(module).architecture;
  binary.leases = readLeases(module);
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

/// Entry points are partitioned one by one, and may disagree.
LogicalResult checkSplitsOfState(const Binary &feeder, const Binary &fed, Source &source) {
  for (const Binding &output : feeder.outputs)
    for (const Binding &input : fed.inputs)
      if (!output.feeds.empty() && input.name == output.feeds && input.type == output.type &&
          input.shape == output.shape && !input.isStoredLike(output))
        return source.fail("output '" + output.name + "' of '" + feeder.name + "' and input '" + input.name + "' of '" +
                           fed.name + "' lie differently on the mesh; give both the same --shard");
  return success();
}

} // namespace

FailureOr<Compilation> startCompilation(const ModelOptions &options, ArrayRef<Model> models, Source &source,
                                        std::optional<Stage> from) {
  absl::StatusOr<Target> target = findTarget(options.target.value_or(Checkpoint().target));
  if (failed(source.check(target.status())) ||
      (options.precision && failed(checkPrecision(*options.precision, source))))
    return failure();
  FailureOr<Compilation> compilation = readEntries(models, from, source);
  if (failed(compilation) || failed(checkPrecision(compilation->state.precision, source)) ||
      failed(compilation->state.stage == Stage::Composites
                 ? annotate(options, *target, *compilation, source)
                 : checkResumable(options, *target, compilation->state, source)))
    return failure();
  for (const Entry &entry : compilation->entries) {
    ModuleOp module = *entry.module;
    if (options.watch)
      module->setAttr(kWatchAttribute, UnitAttr::get(module.getContext()));
    if (options.throttled)
      module->setAttr(kThrottledAttribute, UnitAttr::get(module.getContext()));
    if (options.unchecked)
      module->setAttr(kUncheckedAttribute, UnitAttr::get(module.getContext()));
  }
  return compilation;
}

LogicalResult lower(Compilation &compilation, Stage last, Source &source, TimingScope &timing) {
  Stage first = compilation.state.stage;
  if (last < first)
    return source.error() << "this is the stage '" << nameOf(first) << "', which comes after '" << nameOf(last) << "'";
  auto passes = [&](Stage stage) { return first < stage && stage <= last; };
  auto modules = llvm::map_to_vector(compilation.entries, [](const Entry &entry) { return entry.module.get(); });
  if (passes(Stage::Primitives) && failed(agreeOnState(modules, compilation.state.precision)))
    return failure();
  if (compilation.entries.size() > 1 && !compilation.pool)
    compilation.pool.emplace();
  for (const Entry &entry : compilation.entries) {
    auto run = [&](Stage from, Stage to) {
      PassManager manager(entry.module.get().getContext());
      manager.enableTiming(timing);
      manager.addInstrumentation(std::make_unique<ShowPasses>(source.progress(), entry.path));
      addPipeline(manager, compilation.state.precision, std::min(to, last), std::max(from, first));
      return manager.empty() ? success() : manager.run(*entry.module);
    };
    source.turnTo(entry.path);
    if (failed(run(Stage::Composites, Stage::Planned)))
      return failure();
    if (compilation.pool && passes(Stage::Planned))
      compilation.pool->place(entry.function());
    if (failed(run(Stage::Planned, Stage::Tensix)))
      return failure();
    if (passes(Stage::Llvm))
      noteLeases(*entry.module);
    if (failed(run(Stage::Tensix, Stage::Llvm)))
      return failure();
  }
  compilation.state.stage = last;
  return success();
}

namespace {

/// Each has only the weights that it adds to the pool.
FailureOr<std::vector<Binary>> compileEach(Compilation &compilation, Source &source, TimingScope &timing) {
  std::optional<WeightPool> poolBefore = compilation.pool;
  bool canPlan = compilation.state.stage <= Stage::Primitives;
  if (canPlan && failed(lower(compilation, Stage::Primitives, source, timing)))
    return failure();
  std::vector<Entry> unplanned;
  for (const Entry &entry : canPlan ? ArrayRef(compilation.entries) : ArrayRef<Entry>())
    unplanned.push_back({entry.name, entry.path, entry.module.get().clone()});
  if (failed(lower(compilation, Stage::Llvm, source, timing)))
    return failure();

  TimingScope linking = timing.nest("Generate code");
  std::vector<Binary> entryPoints;
  for (auto [number, entry] : llvm::enumerate(compilation.entries)) {
    std::optional<uint32_t> room;
    FailureOr<Binary> binary = emitEntryPoint(compilation.state, entry, source, canPlan ? &room : nullptr);
    if (room) {
      func::FuncOp function = unplanned[number].function();
      function->setAttr(tt::kCodeRoomAttribute, Builder(function).getI64IntegerAttr(*room));
      compilation.entries = std::move(unplanned);
      compilation.state.stage = Stage::Primitives;
      compilation.pool = poolBefore;
      linking.stop();
      return compileEach(compilation, source, timing);
    }
    if (failed(binary))
      return failure();
    entryPoints.push_back(std::move(*binary));
  }
  for (const Binary &feeder : entryPoints)
    for (const Binary &fed : entryPoints)
      if (failed(checkSplitsOfState(feeder, fed, source)))
        return failure();
  return entryPoints;
}

} // namespace

std::optional<Probe> compileProbe(Entry model, Checkpoint state, std::optional<WeightPool> &pool, Source &source,
                                  TimingScope &timing) {
  Compilation compilation{.state = std::move(state), .pool = pool};
  const Entry &entry = compilation.entries.emplace_back(std::move(model));
  // What each chip sees there is its own, and has no place in one output.
  if (entry.function()->hasAttr(tt::kPerChipAttribute))
    return std::nullopt;
  entry.module.get()->removeAttr(kWatchAttribute);
  std::string name = entry.name, problem;
  {
    ScopedDiagnosticHandler handler(entry.module.get().getContext(), [&](Diagnostic &diagnostic) {
      if (problem.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
        problem = diagnostic.str();
      return success();
    });
    std::vector<Lookout> lookouts =
        turnIntoProbe(*entry.module, compilation.state.precision).value_or(std::vector<Lookout>());
    FailureOr<std::vector<Binary>> binaries = failure();
    if (!lookouts.empty())
      binaries = compileEach(compilation, source, timing);
    if (succeeded(binaries)) {
      pool = std::move(compilation.pool);
      return Probe{std::move(binaries->front()), std::move(lookouts)};
    }
  }
  if (!problem.empty())
    source.warning() << "values that are not finite will go unnoticed in '" << name
                     << "', as its probe fails: " << problem;
  return std::nullopt;
}

FailureOr<std::vector<Binary>> compileBinaries(Compilation &compilation, Source &source, TimingScope &timing) {
  FailureOr<std::vector<Binary>> entryPoints = compileEach(compilation, source, timing);
  if (succeeded(entryPoints))
    poolWeights(*entryPoints);
  return entryPoints;
}

FailureOr<std::vector<Binary>> compileWithProbes(Compilation &compilation, Source &source, TimingScope &timing) {
  Checkpoint start = compilation.state;
  if (start.stage != Stage::Composites || !compilation.entries[0].module.get()->hasAttr(kWatchAttribute))
    return compileBinaries(compilation, source, timing);
  std::vector<Entry> models;
  for (const Entry &entry : compilation.entries)
    models.push_back({entry.name, entry.path, entry.module.get().clone()});
  compilation.pool.emplace();
  FailureOr<std::vector<Binary>> binaries = compileEach(compilation, source, timing);
  if (failed(binaries))
    return failure();

  std::vector<size_t> owners;
  for (auto [number, model] : llvm::enumerate(models)) {
    if (std::optional<Probe> probe = compileProbe(std::move(model), start, compilation.pool, source, timing)) {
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
