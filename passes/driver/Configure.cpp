// Brings the user's options into the models, as attributes.

#include "tilewright/passes/Driver.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/support/Suggest.h"
#include "tilewright/target/Lookup.h"
#include "tilewright/tensix/Marks.h"
#include "tilewright/tt/Precision.h"

using namespace mlir;

namespace tilewright {
namespace {

/// A name on the command line need be known to one entry point only.
LogicalResult markTensors(const CompileOptions &options, ArrayRef<Entry> entries) {
  auto functions = llvm::map_to_vector(entries, [](const Entry &entry) { return entry.function(); });
  OwningOpRef<ModuleOp> all = ModuleOp::create(entries[0].module.get().getLoc());
  for (func::FuncOp function : functions)
    function->moveBefore(all->getBody(), all->getBody()->end());
  if (failed(addPins(*all, options.pins)))
    return failure();
  for (auto [entry, function] : llvm::zip_equal(entries, functions))
    function->moveBefore(entry.module.get().getBody(), entry.module.get().getBody()->end());
  return addFeeds(functions, options.feeds);
}

LogicalResult checkPrecision(StringRef precision, Console &console) {
  if (!tt::parsePrecision(precision))
    return console.fail("unknown precision '" + precision + "'; use f32, bf16, bfp8 or bfp4");
  return success();
}

LogicalResult checkFidelity(StringRef fidelity, Console &console) {
  if (!tt::symbolizeFidelity(fidelity))
    return console.fail("unknown fidelity '" + fidelity + "'; use lofi, hifi2, hifi3 or hifi4");
  return success();
}

/// An option that single nodes may be given, and the module attribute that lists those.
struct NodeOption {
  StringRef flag, attribute;
  LogicalResult (*check)(StringRef, Console &);
};

LogicalResult addNodeChoices(const NodeOption &option, ArrayRef<std::string> given, ArrayRef<Entry> entries,
                             Console &console) {
  if (given.empty())
    return success();
  std::vector<std::string> nodes;
  for (const Entry &entry : entries)
    entry.function().getBody().walk(
        [&](Operation *op) { llvm::append_range(nodes, llvm::to_vector_of<std::string>(tt::nodeNamesOf(op))); });
  Builder builder(entries[0].module.get());
  SmallVector<Attribute> choices;
  for (StringRef choice : given) {
    auto [pattern, name] = choice.rsplit('=');
    if (failed(option.check(name, console)))
      return failure();
    if (llvm::none_of(nodes, [&](StringRef node) { return tt::matchesNode(pattern, node); }))
      return console.fail(option.flag + ": the model has no node '" + pattern + "'" + suggest(pattern, nodes));
    choices.push_back(builder.getStrArrayAttr({pattern, name}));
  }
  for (const Entry &entry : entries)
    entry.module.get()->setAttr(option.attribute, builder.getArrayAttr(choices));
  return success();
}

LogicalResult addArithmetic(const CompileOptions &options, ArrayRef<Entry> entries, Console &console) {
  if (options.fidelity) {
    if (failed(checkFidelity(*options.fidelity, console)))
      return failure();
    for (const Entry &entry : entries)
      entry.module.get()->setAttr(tt::kFidelityAttribute, Builder(entry.module.get()).getStringAttr(*options.fidelity));
  }
  return failure(failed(addNodeChoices({"--precision", tt::kNodePrecisionsAttribute, checkPrecision},
                                       options.nodePrecisions, entries, console)) ||
                 failed(addNodeChoices({"--fidelity", tt::kNodeFidelitiesAttribute, checkFidelity},
                                       options.nodeFidelities, entries, console)));
}

LogicalResult annotate(const CompileOptions &options, const Target &target, Compilation &compilation,
                       Console &console) {
  if (options.target || !compilation.isResumed)
    for (const Entry &entry : compilation.entries)
      tt::setTarget(*entry.module, target);
  compilation.state.precision = options.precision.value_or(compilation.state.precision);
  return failure(failed(markTensors(options, compilation.entries)) ||
                 failed(addArithmetic(options, compilation.entries, console)));
}

/// Past the first stage, an option that would have changed the earlier ones comes too late.
LogicalResult checkResumable(const CompileOptions &options, const Target &target, const Compilation &compilation) {
  const Checkpoint &state = compilation.state;
  std::string planned = tt::targetOf(*compilation.entries[0].module).name;
  std::pair<StringRef, bool> late[] = {{"--target", options.target && target.name != planned},
                                       {"--precision", options.precision.value_or(state.precision) != state.precision ||
                                                           !options.nodePrecisions.empty()},
                                       {"--fidelity", options.fidelity || !options.nodeFidelities.empty()},
                                       {"--shard", !options.pins.empty()},
                                       {"--feed", !options.feeds.empty()},
                                       {"--watch", options.watch && state.stage == Stage::Llvm}};
  for (auto [option, isLate] : late)
    if (isLate)
      return emitError(UnknownLoc::get(compilation.context()))
             << option << " comes too late: this is the stage '" << nameOf(state.stage) << "', for " << planned
             << " in " << state.precision;
  return success();
}

} // namespace

FailureOr<Compilation> startCompilation(const CompileOptions &options, function_ref<FailureOr<Compilation>()> read,
                                        Console &console) {
  absl::StatusOr<Target> target = findTarget(options.target.value_or(Target().name));
  if (failed(console.check(target.status())) ||
      (options.precision && failed(checkPrecision(*options.precision, console))))
    return failure();
  FailureOr<Compilation> compilation = read();
  if (failed(compilation) || failed(checkPrecision(compilation->state.precision, console)) ||
      failed(compilation->state.stage == Stage::Composites ? annotate(options, *target, *compilation, console)
                                                           : checkResumable(options, *target, *compilation)))
    return failure();
  for (const Entry &entry : compilation->entries) {
    ModuleOp module = *entry.module;
    if (options.watch)
      module->setAttr(tensix::kWatchAttribute, UnitAttr::get(module.getContext()));
    if (options.throttled)
      module->setAttr(tensix::kThrottledAttribute, UnitAttr::get(module.getContext()));
    if (options.unchecked)
      module->setAttr(tensix::kUncheckedAttribute, UnitAttr::get(module.getContext()));
  }
  compilation->explains = options.explains;
  return compilation;
}

} // namespace tilewright
