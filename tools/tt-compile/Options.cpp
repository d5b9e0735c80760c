#include "tools/tt-compile/Options.h"

#include "tools/common/CommandLine.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/Process.h"

namespace cl = llvm::cl;

namespace tilewright {
namespace {

template <typename Value>
std::optional<Value> ifGiven(const cl::opt<Value> &option) {
  return option.getNumOccurrences() > 0 ? std::optional(option.getValue()) : std::nullopt;
}

void sortChoices(const cl::list<std::string> &choices, std::optional<std::string> &general,
                 std::vector<std::string> &ofNodes) {
  for (const std::string &choice : choices) {
    if (llvm::StringRef(choice).contains('='))
      ofNodes.push_back(choice);
    else
      general = choice;
  }
}

} // namespace

ModelFlags::ModelFlags(cl::OptionCategory &category)
    : models_(cl::Positional, cl::desc("MODEL.onnx|MODEL.mlir"), cl::cat(category)),
      precisions_("precision", cl::desc("f32 (default), or bf16, bfp8 or bfp4 on the matrix unit; NODE may be a glob"),
                  cl::value_desc("[NODE=]TYPE"), cl::cat(category)),
      fidelities_("fidelity", cl::desc("lofi, hifi2, hifi3 (default) or hifi4: the matrix unit's phases for a product"),
                  cl::value_desc("[NODE=]NAME"), cl::cat(category)),
      dimensions_("dim", cl::desc("Binds a symbolic dimension, or lets each call bring any extent of a range"),
                  cl::value_desc("NAME=N|LOW..HIGH"), cl::cat(category)),
      shapes_("shape", cl::desc("Binds all of an input's; without a name, the next input's"),
              cl::value_desc("[INPUT=]N,N..."), cl::cat(category)),
      bounds_("bound", cl::desc("Bounds the extents that come from data; NODE may be a glob"),
              cl::value_desc("[NODE=]N"), cl::cat(category)),
      schedules_("schedules", cl::desc("The most programs to compile for the ranges of an entry point"),
                 cl::value_desc("N"), cl::cat(category)),
      target_("target", cl::desc("n150 (default), n300, t3000, galaxy, or a description FILE.json"),
              cl::value_desc("DEVICE"), cl::cat(category)) {}

ModelOptions ModelFlags::read() const {
  ModelOptions options{{.target = ifGiven(target_)}};
  options.models = {models_.begin(), models_.end()};
  options.dimensions = {dimensions_.begin(), dimensions_.end()};
  options.shapes = {shapes_.begin(), shapes_.end()};
  options.bounds = {bounds_.begin(), bounds_.end()};
  options.schedules = ifGiven(schedules_);
  sortChoices(precisions_, options.precision, options.nodePrecisions);
  sortChoices(fidelities_, options.fidelity, options.nodeFidelities);
  return options;
}

Options parseOptions(int argc, char **argv) {
  static cl::OptionCategory category("Options");
  static ModelFlags model(category);
  static cl::list<std::string> entries("entry", cl::desc("Adds an entry point, with dimensions of its own"),
                                       cl::value_desc("NAME[=FILE][,DIM=N...]"), cl::cat(category));
  static cl::list<std::string> feeds("feed",
                                     cl::desc("Makes an output an input of the next call; * is the same in both"),
                                     cl::value_desc("OUTPUT=INPUT"), cl::cat(category));
  static cl::opt<std::string> seedInput("seed-input", cl::desc("Adds an i32 input that seeds ONNX's random operators"),
                                        cl::value_desc("NAME"), cl::cat(category));
  static cl::list<std::string> externalData("external-data",
                                            cl::desc("Lets ONNX weights lie in this file, outside the model's folder"),
                                            cl::value_desc("/PATH"), cl::cat(category));
  static cl::opt<std::string> output("o", cl::desc("The file to write"), cl::value_desc("OUT.ttb"), cl::cat(category));
  static cl::opt<std::string> depfile("depfile", cl::desc("Lists the files that were read, for Make or Ninja"),
                                      cl::value_desc("FILE"), cl::cat(category));
  static cl::opt<bool> plainDepfile("plain-depfile", cl::desc("Names the output there only as Ninja and CMake read it"),
                                    cl::cat(category));
  static cl::list<std::string> pins("shard",
                                    cl::desc("Pins a tensor to the mesh, with _, 0, 1 or 01 for each dimension"),
                                    cl::value_desc("NAME=SPEC"), cl::cat(category));
  static cl::opt<Stage> emit("emit", cl::desc("Stops at a stage and writes MLIR, from which tt-compile resumes"),
                             cl::value_desc("STAGE"), stageNames(), cl::cat(category));
  static cl::opt<Stage> from("from", cl::desc("The stage to resume from, if passes have run since --emit"),
                             cl::value_desc("STAGE"), stageNames(), cl::cat(category));
  static cl::opt<bool> watch("watch", cl::desc("Adds waypoints and run-time checks of every address"),
                             cl::cat(category));
  static cl::opt<bool> unchecked("no-check", cl::desc("Skips the static check of the program"), cl::cat(category));
  static cl::opt<bool> throttled(
      "throttle", cl::desc("Halves the matrix unit's pace, for a card that hangs under load"), cl::cat(category));
  static cl::opt<bool> weightsOnce("weights-once", cl::desc("Gives weights one layout, which all entry points share"),
                                   cl::cat(category));
  static cl::opt<bool> tunes("tune", cl::desc("Simulates the best few plans, and keeps the fastest"),
                             cl::cat(category));
  static cl::opt<bool> explains("explain", cl::desc("Says what was chosen for each node, and what came second"),
                                cl::cat(category));
  static cl::opt<bool> timing("timing", cl::desc("Prints the time that each pass takes"), cl::cat(category));
  static cl::opt<bool> verbose("verbose", cl::desc("Prints choices and advice, as it does on a terminal"),
                               cl::cat(category));

  mlir::registerAsmPrinterCLOptions();
  parseCommandLine(argc, argv, "tt-compile", "Compiles models to one binary for Tenstorrent's Wormhole", category);
  Options options{model.read(), output, depfile, ifGiven(emit), ifGiven(from)};
  options.entries = {entries.begin(), entries.end()};
  options.externalData = {externalData.begin(), externalData.end()};
  options.seedInput = seedInput;
  options.isDepfilePlain = plainDepfile;
  options.feeds = {feeds.begin(), feeds.end()};
  options.pins = {pins.begin(), pins.end()};
  options.watch = watch;
  options.unchecked = unchecked;
  options.throttled = throttled;
  options.storesWeightsOnce = weightsOnce;
  options.tunes = tunes;
  options.explains = explains;
  options.timing = timing;
  options.verbose = ifGiven(verbose).value_or(llvm::sys::Process::StandardErrIsDisplayed());
  return options;
}

} // namespace tilewright
