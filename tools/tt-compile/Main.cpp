#include "tilewright/codegen/Program.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/passes/Mesh.h"
#include "tilewright/passes/Pipeline.h"
#include "tilewright/passes/Registration.h"
#include "tilewright/tensor/Files.h"
#include "tools/tt-compile/Options.h"
#include "tools/tt-compile/Source.h"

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

FailureOr<llvm::StringMap<int64_t>> parseDimensions(ArrayRef<std::string> bindings) {
  llvm::StringMap<int64_t> dimensions;
  for (StringRef binding : bindings) {
    auto [name, number] = binding.rsplit('=');
    int64_t extent = 0;
    if (name.empty() || number.getAsInteger(10, extent) || extent < 0)
      return fail("--dim takes NAME=N with a whole number N, not '" + binding + "'");
    if (dimensions.try_emplace(name, extent).first->second != extent)
      return fail("--dim gives '" + name + "' two different values");
  }
  return dimensions;
}

LogicalResult checkOptions(const Options &options) {
  if (!llvm::is_contained({"f32", "bf16", "bfp8"}, options.precision))
    return fail("unknown precision '" + options.precision + "'; use f32, bf16 or bfp8");
  if (options.output.empty())
    return options.emit ? success() : fail("no output file; pass -o OUT.ttb");
  if (options.output == "-")
    return success();
  if (isSameFile(options.output, options.model))
    return fail(options.output + ": writing it would overwrite the model");
  return check(checkWritable(options.output));
}

std::string outputPathOf(const Options &options) {
  return options.output.empty() || options.output == "-" ? std::string("/dev/stdout") : options.output;
}

void suggestPrecision(const Options &options, ModuleOp module) {
  // With fewer than one for each worker, the products take no longer than the launch.
  constexpr int64_t kNoticeableProducts = 72;
  if (!options.choosesPrecision && slowProductsOf(module) >= kNoticeableProducts)
    llvm::WithColor::note(llvm::errs(), options.model)
        << "matrix products run in true f32, on the vector unit. --precision=bf16 or bfp8 moves them to the far faster "
           "matrix unit; --precision=f32 silences this note\n";
}

LogicalResult writeProgram(const Options &options, const Target &target, ModuleOp module) {
  FailureOr<Image> image = emitImage(module);
  if (failed(image))
    return failure();
  Binary binary = readManifest(module);
  binary.target = target.name;
  binary.segments = std::move(image->segments);
  binary.monitorAddress = image->monitorAddress;
  binary.stages = std::move(image->stages);
  binary.symbols = std::move(image->symbols);
  binary.l1Map.insert(binary.l1Map.begin(), image->l1Map.begin(), image->l1Map.end());
  if (failed(check(writeBinary(outputPathOf(options), binary))))
    return failure();
  suggestPrecision(options, module);
  return success();
}

LogicalResult compile(const Options &options) {
  FailureOr<llvm::StringMap<int64_t>> dimensions = parseDimensions(options.dimensions);
  absl::StatusOr<Target> target = findTarget(options.target);
  if (failed(dimensions) || failed(check(target.status())) || failed(checkOptions(options)))
    return failure();
  DialectRegistry registry;
  registerTilewright(registry);
  MLIRContext context(registry);
  DefaultTimingManager clock;
  clock.setEnabled(options.timing);
  TimingScope timing = clock.getRootScope();

  Source source(options.model, context);
  OwningOpRef<ModuleOp> module = [&] {
    TimingScope reading = timing.nest("Read");
    return source.read(*dimensions);
  }();
  if (!module)
    return failure();
  if (size_t functions = llvm::range_size(module->getOps<func::FuncOp>()); functions != 1)
    return source.error() << "a model is one func.func, but this has " << functions;
  setTarget(*module, *target);
  if (failed(addPins(*module, options.pins)))
    return failure();

  PassManager passes(&context);
  passes.enableTiming(timing);
  addPipeline(passes, options.precision, options.emit.value_or(Stage::Llvm));
  if (failed(passes.run(*module)))
    return failure();
  TimingScope writing = timing.nest("Generate code and write");
  if (!options.emit)
    return writeProgram(options, *target, *module);
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return check(writeFile(outputPathOf(options), std::as_bytes(std::span(text))));
}

} // namespace
} // namespace tilewright

int main(int argc, char **argv) {
  llvm::InitLLVM initialized(argc, argv);
  llvm::setBugReportMsg("tt-compile has crashed; please report this with the model and the command line.\n");
  return mlir::failed(tilewright::compile(tilewright::parseOptions(argc, argv))) ? 1 : 0;
}
