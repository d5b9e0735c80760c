#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/passes/Pipeline.h"
#include "tilewright/passes/Registration.h"
#include "tilewright/passes/State.h"
#include "tilewright/support/Suggest.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tt/Precision.h"
#include "tools/tt-compile/Entries.h"

#include "mlir/Support/Timing.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace tilewright {
namespace {

LogicalResult fail(const Twine &message) {
  llvm::WithColor::error(llvm::errs(), "tt-compile") << message << "\n";
  return failure();
}

LogicalResult check(const absl::Status &status) {
  return status.ok() ? success() : fail(std::string(status.message()));
}

LogicalResult checkOptions(const Options &options, ArrayRef<Model> models) {
  SmallVector<StringRef> precisions{options.precision};
  for (StringRef choice : options.nodePrecisions)
    precisions.push_back(choice.rsplit('=').second);
  for (StringRef precision : precisions)
    if (!tt::parsePrecision(precision))
      return fail("unknown precision '" + precision + "'; use f32, bf16, bfp8 or bfp4");
  if (options.output.empty())
    return options.emit ? success() : fail("no output file; pass -o OUT.ttb");
  if (options.output == "-")
    return success();
  if (llvm::any_of(models, [&](const Model &model) { return isSameFile(options.output, model.path); }))
    return fail(options.output + ": writing it would overwrite the model");
  return check(checkWritable(options.output));
}

std::string outputPathOf(const Options &options) {
  return options.output.empty() || options.output == "-" ? std::string("/dev/stdout") : options.output;
}

void suggestPrecision(const Options &options, ArrayRef<Entry> entries) {
  // With fewer than one for each worker, the products take no longer than the launch.
  constexpr int64_t kNoticeableProducts = 72;
  const Entry *slow =
      llvm::find_if(entries, [](const Entry &entry) { return slowProductsOf(*entry.module) >= kNoticeableProducts; });
  if (!options.choosesPrecision && slow != entries.end())
    llvm::WithColor::note(llvm::errs(), slow->path)
        << "matrix products run in true f32, on the vector unit. --precision=bf16 or bfp8 moves them to the far faster "
           "matrix unit; --precision=f32 silences this note\n";
}

FailureOr<Binary> emitEntryPoint(const Target &target, const Entry &entry) {
  ModuleOp module = *entry.module;
  FailureOr<Image> image = emitImage(module);
  if (failed(image))
    return failure();
  Binary binary = readManifest(module);
  binary.name = entry.name;
  binary.target = target.name;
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
LogicalResult checkSplitsOfState(const Binary &feeder, const Binary &fed) {
  for (const Binding &output : feeder.outputs)
    for (const Binding &input : fed.inputs)
      if (!output.feeds.empty() && input.name == output.feeds && input.type == output.type &&
          input.shape == output.shape && !input.isStoredLike(output))
        return fail("output '" + output.name + "' of '" + feeder.name + "' and input '" + input.name + "' of '" +
                    fed.name + "' lie differently on the mesh; give both the same --shard");
  return success();
}

LogicalResult writeProgram(const Options &options, const Target &target, ArrayRef<Entry> entries, Source &source) {
  std::vector<Binary> entryPoints;
  for (const Entry &entry : entries) {
    source.turnTo(entry.path);
    FailureOr<Binary> binary = emitEntryPoint(target, entry);
    if (failed(binary))
      return failure();
    entryPoints.push_back(std::move(*binary));
  }
  for (const Binary &feeder : entryPoints)
    for (const Binary &fed : entryPoints)
      if (failed(checkSplitsOfState(feeder, fed)))
        return failure();
  poolWeights(entryPoints);
  if (failed(check(writeBinary(outputPathOf(options), entryPoints))))
    return failure();
  suggestPrecision(options, entries);
  return success();
}

/// A name on the command line need be known to one entry point only.
LogicalResult annotate(const Options &options, ArrayRef<Entry> entries) {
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

LogicalResult addNodePrecisions(const Options &options, ArrayRef<Entry> entries) {
  if (options.nodePrecisions.empty())
    return success();
  std::vector<std::string> nodes;
  for (const Entry &entry : entries)
    for (Operation &op : entry.function().getOps())
      llvm::append_range(nodes, llvm::to_vector_of<std::string>(tt::nodeNamesOf(&op)));
  Builder builder(entries[0].module.get());
  SmallVector<Attribute> choices;
  for (StringRef choice : options.nodePrecisions) {
    auto [pattern, precision] = choice.rsplit('=');
    if (llvm::none_of(nodes, [&](StringRef node) { return tt::matchesNode(pattern, node); }))
      return fail("--precision: the model has no node '" + pattern + "'" + suggest(pattern, nodes));
    choices.push_back(builder.getStrArrayAttr({pattern, precision}));
  }
  for (const Entry &entry : entries)
    entry.module.get()->setAttr(tt::kNodePrecisionsAttribute, builder.getArrayAttr(choices));
  return success();
}

LogicalResult lower(const Options &options, ArrayRef<Entry> entries, Source &source, TimingScope &timing) {
  Stage last = options.emit.value_or(Stage::Llvm);
  WeightPool pool;
  for (const Entry &entry : entries) {
    auto run = [&](Stage from, Stage to) {
      PassManager passes(entry.module.get().getContext());
      passes.enableTiming(timing);
      addPipeline(passes, options.precision, to, from);
      return passes.run(*entry.module);
    };
    source.turnTo(entry.path);
    if (failed(run(Stage::Composites, std::min(last, Stage::Planned))))
      return failure();
    if (entries.size() > 1 && last >= Stage::Planned)
      pool.place(entry.function());
    if (failed(run(Stage::Planned, last)))
      return failure();
  }
  return success();
}

LogicalResult compile(const Options &options) {
  absl::StatusOr<std::vector<Model>> models = listModels(options);
  absl::StatusOr<Target> target = findTarget(options.target);
  if (failed(check(models.status())) || failed(check(target.status())) || failed(checkOptions(options, *models)))
    return failure();
  DialectRegistry registry;
  registerTilewright(registry);
  MLIRContext context(registry);
  DefaultTimingManager clock;
  clock.setEnabled(options.timing);
  TimingScope timing = clock.getRootScope();

  Source source(context);
  FailureOr<std::vector<Entry>> entries = [&] {
    TimingScope reading = timing.nest("Read");
    return readEntries(*models, source);
  }();
  if (failed(entries))
    return failure();
  for (const Entry &entry : *entries) {
    setTarget(*entry.module, *target);
    if (options.watch)
      entry.module.get()->setAttr(kWatchAttribute, UnitAttr::get(&context));
    if (options.unchecked)
      entry.module.get()->setAttr(kUncheckedAttribute, UnitAttr::get(&context));
  }
  if (failed(annotate(options, *entries)) || failed(addNodePrecisions(options, *entries)) ||
      failed(lower(options, *entries, source, timing)))
    return failure();
  TimingScope writing = timing.nest("Generate code and write");
  if (!options.emit)
    return writeProgram(options, *target, *entries, source);
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleave(*entries, stream, [&](const Entry &entry) { entry.module.get().print(stream); }, "\n// -----\n");
  return check(writeFile(outputPathOf(options), std::as_bytes(std::span(text))));
}

} // namespace
} // namespace tilewright

int main(int argc, char **argv) {
  llvm::InitLLVM initialized(argc, argv);
  llvm::setBugReportMsg("tt-compile has crashed; please report this with the model and the command line.\n");
  return mlir::failed(tilewright::compile(tilewright::parseOptions(argc, argv))) ? 1 : 0;
}
