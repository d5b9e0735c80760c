#include "tilewright/linalg/Nesting.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"
#include "tools/common/CommandLine.h"
#include "tools/common/Dialects.h"
#include "tools/common/Tool.h"

#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

namespace {

constexpr llvm::StringLiteral kHelp = R"(Runs passes on a file of MLIR, and prints the result.

usage: tt-opt [FILE.mlir] [--PASS[=OPTIONS]]... [options]

  -o FILE                      where to write; by default the standard output
  --tt-import[=dim=NAME=N]     reads StableHLO, TOSA, linalg and shapes with ?, as tt-compile does
  --tt-pipeline[=OPTIONS]      all the passes of tt-compile, as in --tt-pipeline='precision=bf16 to=planned'
  --pass-pipeline=TEXT         passes as text, as in 'builtin.module(func.func(tt-decompose,canonicalize))'
  --list-passes                lists the passes
  --load-pass-plugin=FILE.so   adds the passes of a plugin, for --pass-pipeline
  --load-dialect-plugin=FILE   adds the dialects of a plugin
  --split-input-file           treats each piece between lines of '// -----' as a file
  --verify-diagnostics         checks messages against the expected-error comments
  --emit-bytecode              writes bytecode instead of text
  --mlir-print-debuginfo       prints locations, which hold the names of the model's nodes
  --mlir-print-ir-after-all    prints the IR after each pass
  --mlir-timing                prints the time that each pass takes
  --help-hidden                lists the options of each pass, and MLIR's others
  --help, --version
)";

/// MLIR's own driver, but for the limits on its input, and an output that is written whole or not at all.
mlir::LogicalResult run(const std::string &input, const std::string &output, mlir::DialectRegistry &registry,
                        const mlir::MlirOptMainConfig &config) {
  auto fail = [](const llvm::Twine &message) {
    llvm::WithColor::error(llvm::errs(), "tt-opt") << message << "\n";
    return mlir::failure();
  };
  auto check = [&](const absl::Status &status) {
    return status.ok() ? mlir::success() : fail(tilewright::messageOf(status));
  };
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(input);
  if (!file)
    return fail(input + ": cannot read: " + file.getError().message());
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic &problem) { return mlir::success(failed(fail(input + ": " + problem.str()))); });
  if (failed(tilewright::checkNesting(**file, context)))
    return mlir::failure();
  if (output == "-")
    return mlir::MlirOptMain(llvm::outs(), std::move(*file), registry, config);
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (failed(check(tilewright::checkWritable(output))) ||
      failed(mlir::MlirOptMain(stream, std::move(*file), registry, config)))
    return mlir::failure();
  return check(tilewright::writeFile(output, std::as_bytes(std::span(text))));
}

} // namespace

int tilewright::optMain(int count, char **arguments) {
  llvm::InitLLVM initialized(count, arguments);
  prepareCommandLine(count, arguments, "tt-opt", kHelp);
  mlir::DialectRegistry registry;
  registerEverything(registry);
  auto [input, output] = mlir::registerAndParseCLIOptions(count, arguments, "Runs Tilewright's passes\n", registry);
  mlir::MlirOptMainConfig config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects())
    llvm::outs() << "Available Dialects: " << llvm::join(registry.getDialectNames(), ",") << "\n";
  else if (config.shouldListPasses())
    mlir::printRegisteredPasses();
  else
    return mlir::asMainReturnCode(run(input, output, registry, config));
  return 0;
}
