#include "tilewright/onnx/Import.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

namespace cl = llvm::cl;

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::OptionCategory category("Import options");
  cl::opt<std::string> path(cl::Positional, cl::Required, cl::desc("MODEL.onnx"), cl::cat(category));
  cl::list<std::string> bindings("dim", cl::value_desc("NAME=N"), cl::desc("Bind a symbolic dimension"),
                                 cl::cat(category));
  mlir::registerAsmPrinterCLOptions();
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Prints an ONNX model in the tt dialect, for tt-opt\n");

  llvm::StringMap<int64_t> dimensions;
  for (llvm::StringRef binding : bindings)
    if (auto [name, extent] = binding.rsplit('='); extent.getAsInteger(10, dimensions[name])) {
      llvm::WithColor::error() << "--dim takes NAME=N, not '" << binding << "'\n";
      return 1;
    }

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::ScopedDiagnosticHandler handler(&context, [](mlir::Diagnostic &diagnostic) {
    llvm::WithColor::error() << llvm::cast<mlir::NameLoc>(diagnostic.getLocation()).getName().getValue() << ": "
                             << diagnostic << "\n";
  });
  mlir::OwningOpRef<mlir::ModuleOp> module = tilewright::importOnnx(path, dimensions, context);
  if (!module)
    return 1;
  module->print(llvm::outs());
}
