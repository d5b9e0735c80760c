#include "tools/common/CommandLine.h"
#include "tools/common/Dialects.h"
#include "tools/common/Tool.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

namespace {

constexpr llvm::StringLiteral kHelp =
    R"(A language server for the .mlir files that tt-compile and tt-opt read and write.
An editor starts it, and talks to it over the standard streams.

usage: tt-lsp-server [options]

  --log=error|info|verbose   how much to write to the standard error stream
  --pretty                   indents the messages
  --lit-test                 reads messages between lines of '// -----', without headers
  --help, --version
)";

} // namespace

int tilewright::lspServerMain(int count, char **arguments) {
  prepareCommandLine(count, arguments, "tt-lsp-server", kHelp);
  mlir::DialectRegistry registry;
  registerEverything(registry);
  return mlir::failed(mlir::MlirLspServerMain(count, arguments, registry)) ? 1 : 0;
}
