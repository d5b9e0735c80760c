#include "tools/common/CommandLine.h"
#include "tools/common/Dialects.h"
#include "tools/common/Tool.h"
#include "tools/tt-accuracy/Comparison.h"
#include "tools/tt-compile/Entries.h"

#include "llvm/Support/InitLLVM.h"

using namespace mlir;
namespace cl = llvm::cl;

namespace tilewright::accuracy {
namespace {

Options parseOptions(int count, char **arguments) {
  static cl::OptionCategory category("Options");
  static ModelFlags model(category);
  static cl::list<std::string> inputs("input", cl::desc("One for each input, as for tt-exec"),
                                      cl::value_desc("[NAME=]FILE"), cl::cat(category));
  static cl::opt<std::string> device("device", cl::desc("sim (default), sim:fast, ttsim:PATH or pcie:N"),
                                     cl::init("sim"), cl::value_desc("DEVICE"), cl::cat(category));
  static cl::opt<double> relative("rtol", cl::desc("Names the first node with a larger relative error (0.02)"),
                                  cl::init(0.02), cl::cat(category));
  static cl::opt<double> absolute("atol", cl::desc("Names the first node with a larger absolute error (0.5)"),
                                  cl::init(0.5), cl::cat(category));
  static cl::opt<unsigned> worst("worst", cl::desc("How many of the worst nodes to show (5)"), cl::init(5),
                                 cl::value_desc("N"), cl::cat(category));
  static cl::opt<bool> all("all", cl::desc("Also lists every node, in order"), cl::cat(category));
  static cl::opt<std::string> report("report", cl::desc("Writes the errors of every node"), cl::value_desc("FILE.json"),
                                     cl::cat(category));
  parseCommandLine(count, arguments, "tt-accuracy", "Compares each node's result on the device with an f32 reference",
                   category);
  return {model.read(), {inputs.begin(), inputs.end()}, device, report, {relative, absolute, worst, all}};
}

LogicalResult run(const Options &options) {
  DialectRegistry registry;
  registerEverything(registry);
  MLIRContext context(registry);
  Source source(context, "tt-accuracy", /*showsRemarks=*/false);
  absl::StatusOr<std::vector<Model>> models = listModels(options);
  if (failed(source.check(models.status())) ||
      (!options.report.empty() && failed(source.check(checkWritable(options.report)))))
    return failure();
  FailureOr<Findings> findings = compare(options, std::move(*models), source);
  if (failed(findings))
    return failure();
  source.progress().erase();
  std::string text = formatText(*findings, options.presentation), json = formatJson(*findings);
  std::vector<FileToWrite> files = {{"/dev/stdout", {std::as_bytes(std::span(text))}}};
  if (!options.report.empty())
    files.push_back({options.report, {std::as_bytes(std::span(json))}});
  return source.check(writeFiles(files));
}

} // namespace
} // namespace tilewright::accuracy

int tilewright::accuracyMain(int count, char **arguments) {
  llvm::InitLLVM initialized(count, arguments);
  return failed(accuracy::run(accuracy::parseOptions(count, arguments))) ? 1 : 0;
}
