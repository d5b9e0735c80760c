#include "tools/common/CommandLine.h"
#include "tools/common/Dialects.h"
#include "tools/common/Tool.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace {

constexpr llvm::StringLiteral kHelp = R"(Runs passes on a file of MLIR, and prints the result.

usage: tt-opt [FILE.mlir] [--PASS[=OPTIONS]]... [options]

  -o FILE                      where to write; by default the standard output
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

} // namespace

int tilewright::optMain(int count, char **arguments) {
  prepareCommandLine(count, arguments, "tt-opt", kHelp);
  mlir::DialectRegistry registry;
  registerEverything(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(count, arguments, "Runs Tilewright's passes\n", registry));
}
