#include "tilewright/passes/Manifest.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tt/SharedWeights.h"
#include "tools/common/Dialects.h"
#include "tools/common/Tool.h"
#include "tools/tt-compile/Depfile.h"
#include "tools/tt-compile/Entries.h"
#include "tools/tt-compile/Simulate.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

namespace tilewright {
namespace {

bool writesFile(const Options &options) { return !options.output.empty() && options.output != "-"; }

std::string outputPathOf(const Options &options) { return writesFile(options) ? options.output : "/dev/stdout"; }

LogicalResult checkOutputs(const Options &options, Source &source) {
  if (options.output.empty() && !options.emit)
    return source.fail("no output file; pass -o OUT.ttb");
  if (options.tunes && options.emit && *options.emit < Stage::Planned)
    return source.fail("--tune chooses a plan, but the stage '" + nameOf(*options.emit) + "' has none yet");
  if (!writesFile(options))
    return options.depfile.empty() ? success() : source.fail("--depfile needs an output file; pass -o OUT.ttb");
  if (failed(source.check(checkWritable(options.output))))
    return failure();
  if (options.depfile.empty())
    return success();
  if (isSameFile(options.depfile, options.output))
    return source.fail(options.depfile + ": it would be written twice");
  return source.check(checkWritable(options.depfile));
}

LogicalResult protectInputs(const Options &options, const std::set<std::string> &inputs, Source &source) {
  for (const std::string &written : {writesFile(options) ? options.output : "", options.depfile})
    for (const std::string &input : inputs)
      if (!written.empty() && isSameFile(written, input))
        return source.fail(written + ": writing it would overwrite the model");
  return success();
}

void suggestPrecision(ArrayRef<Entry> entries) {
  // With fewer than one for each worker, the products take no longer than the launch.
  constexpr int64_t kNoticeableProducts = 72;
  const Entry *slow =
      llvm::find_if(entries, [](const Entry &entry) { return slowProductsOf(*entry.module) >= kNoticeableProducts; });
  if (slow != entries.end())
    llvm::WithColor::note(llvm::errs(), slow->path)
        << "matrix products run in true f32, on the vector unit. --precision=bf16 or bfp8 moves them to the far faster "
           "matrix unit; --precision=f32 silences this note\n";
}

LogicalResult writeProgram(const Options &options, Compilation &compilation, Source &source, TimingScope &timing) {
  FailureOr<std::vector<Binary>> entryPoints = compileWithProbes(compilation, source, timing);
  auto modules = llvm::map_to_vector(compilation.entries, [](const Entry &entry) { return entry.module.get(); });
  if (failed(entryPoints) || failed(addSignatures(modules, *entryPoints)))
    return failure();
  TimingScope writing = timing.nest("Write");
  source.progress().show("writing " + options.output);
  if (failed(source.check(writeBinary(outputPathOf(options), *entryPoints))))
    return failure();
  source.progress().erase();
  if (options.verbose && !options.precision && !compilation.isResumed)
    suggestPrecision(compilation.entries);
  return success();
}

/// A file keeps the locations, which name the nodes. The standard output is for reading, and is spared them.
LogicalResult writeStage(const Options &options, const Compilation &compilation, Source &source) {
  for (const Entry &entry : compilation.entries)
    writeCheckpoint(*entry.module, compilation.state, entry.name);
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (StringRef(options.output).ends_with_insensitive(".mlirbc")) {
    if (compilation.entries.size() > 1)
      return source.fail(options.output + ": bytecode holds one entry point; write a .mlir file");
    if (failed(writeBytecodeToFile(*compilation.entries[0].module, stream)))
      return failure();
  } else {
    OpPrintingFlags flags;
    if (writesFile(options))
      flags.enableDebugInfo();
    llvm::interleave(
        compilation.entries, stream, [&](const Entry &entry) { entry.module.get().print(stream, flags); },
        kModuleSeparator);
  }
  source.progress().erase();
  return source.check(writeFile(outputPathOf(options), std::as_bytes(std::span(text))));
}

LogicalResult compile(const Options &options) {
  DialectRegistry registry;
  registerEverything(registry);
  MLIRContext context(registry);
  DefaultTimingManager clock;
  clock.setEnabled(options.timing);
  TimingScope timing = clock.getRootScope();
  Source source(context, "tt-compile", options.verbose || options.explains);

  absl::StatusOr<std::vector<Model>> models = listModels(options);
  if (failed(source.check(models.status())) || failed(checkOutputs(options, source)))
    return failure();
  FailureOr<Compilation> compilation = [&] {
    TimingScope reading = timing.nest("Read");
    return readModels(options, *models, source, options.from);
  }();
  if (failed(compilation))
    return failure();
  for (const Entry &entry : options.storesWeightsOnce ? ArrayRef(compilation->entries) : ArrayRef<Entry>())
    entry.module.get()->setAttr(tt::kWeightsOnceAttribute, UnitAttr::get(&context));
  std::set<std::string> inputs = source.files();
  if (options.target && StringRef(*options.target).ends_with(".json"))
    inputs.insert(*options.target);
  absl::StatusOr<Depfile> depfile = options.depfile.empty()
                                        ? Depfile()
                                        : Depfile::of(options.depfile, options.output, inputs, !options.isDepfilePlain);
  if (failed(source.check(depfile.status())) || failed(protectInputs(options, inputs, source)) ||
      (options.tunes && failed(tunePlans(*compilation, simulateCall, source, timing))) ||
      (options.emit && failed(lower(*compilation, *options.emit, source, timing))))
    return failure();

  if (failed(options.emit ? writeStage(options, *compilation, source)
                          : writeProgram(options, *compilation, source, timing)))
    return failure();
  return options.depfile.empty() ? success() : source.check(depfile->write());
}

} // namespace
} // namespace tilewright

int tilewright::compileMain(int count, char **arguments) {
  llvm::InitLLVM initialized(count, arguments);
  return failed(compile(parseOptions(count, arguments))) ? 1 : 0;
}
