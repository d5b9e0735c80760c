#include "tools/tt-compile/Options.h"

#include "mlir/IR/AsmState.h"

namespace cl = llvm::cl;

namespace tilewright {

Options parseOptions(int argc, char **argv) {
  static cl::OptionCategory category("Options");
  static cl::list<std::string> models(cl::Positional, cl::desc("MODEL.onnx|MODEL.mlir..."), cl::cat(category));
  static cl::list<std::string> entries("entry", cl::desc("Adds an entry point, with dimensions of its own"),
                                       cl::value_desc("NAME[=FILE][,DIMENSION=N...]"), cl::cat(category));
  static cl::list<std::string> feeds(
      "feed", cl::desc("Makes an output an input of the next call; a * stands for the same text in both"),
      cl::value_desc("OUTPUT=INPUT"), cl::cat(category));
  static cl::opt<std::string> output("o", cl::desc("The file to write"), cl::value_desc("OUT.ttb"), cl::cat(category));
  static cl::opt<std::string> target(
      "target", cl::desc("The device: n150 (default), n300, t3000, galaxy, or a description FILE.json"),
      cl::value_desc("name"), cl::init("n150"), cl::cat(category));
  static cl::list<std::string> precisions(
      "precision",
      cl::desc("f32 (default) keeps the model's types; bf16, bfp8 and bfp4 use the matrix unit. NODE may have a *"),
      cl::value_desc("[NODE=]name"), cl::cat(category));
  static cl::list<std::string> dimensions("dim", cl::desc("Binds a symbolic dimension of an ONNX model"),
                                          cl::value_desc("NAME=N"), cl::cat(category));
  static cl::list<std::string> pins(
      "shard", cl::desc("Pins an input, weight or output to the mesh; SPEC has _, 0, 1 or 01 for each dimension"),
      cl::value_desc("NAME=SPEC"), cl::cat(category));
  static cl::opt<Stage> emit("emit", cl::desc("Writes the program as MLIR, by default to the standard output"),
                             stageNames(), cl::cat(category));
  static cl::opt<bool> watch("watch", cl::desc("Adds waypoints and run-time checks of every address"),
                             cl::cat(category));
  static cl::opt<bool> unchecked("no-check", cl::desc("Skips the static check of the program"), cl::cat(category));
  static cl::opt<bool> timing("timing", cl::desc("Prints the time that each pass takes"), cl::cat(category));

  mlir::registerAsmPrinterCLOptions();
  cl::SetVersionPrinter([](llvm::raw_ostream &stream) { stream << "tt-compile " TILEWRIGHT_VERSION "\n"; });
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Compiles a model to one binary for Tenstorrent's Wormhole\n");
  std::optional<std::string> precision;
  std::vector<std::string> nodePrecisions;
  for (const std::string &choice : precisions)
    (llvm::is_contained(choice, '=') ? nodePrecisions.emplace_back() : precision.emplace()) = choice;
  return {.models = {models.begin(), models.end()},
          .entries = {entries.begin(), entries.end()},
          .feeds = {feeds.begin(), feeds.end()},
          .output = output,
          .target = target,
          .precision = precision.value_or("f32"),
          .choosesPrecision = precision.has_value(),
          .nodePrecisions = nodePrecisions,
          .dimensions = {dimensions.begin(), dimensions.end()},
          .pins = {pins.begin(), pins.end()},
          .emit = emit.getNumOccurrences() > 0 ? std::optional(emit.getValue()) : std::nullopt,
          .watch = watch,
          .unchecked = unchecked,
          .timing = timing};
}

} // namespace tilewright
