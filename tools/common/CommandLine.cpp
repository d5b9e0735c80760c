#include "tools/common/CommandLine.h"

#include "tools/common/Tool.h"

#include "llvm/Support/PrettyStackTrace.h"

namespace cl = llvm::cl;

namespace tilewright {
namespace {

void introduce(llvm::StringRef tool) {
  cl::SetVersionPrinter([version = versionOf(tool)](llvm::raw_ostream &stream) { stream << version; });
  llvm::setBugReportMsg("Tilewright has crashed; please report this with the input and the command line.\n");
}

} // namespace

void parseCommandLine(int count, char **arguments, llvm::StringRef tool, llvm::StringRef overview,
                      cl::OptionCategory &category) {
  introduce(tool);
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(count, arguments, overview);
}

void prepareCommandLine(int count, char **arguments, llvm::StringRef tool, llvm::StringRef help) {
  introduce(tool);
  for (llvm::StringRef argument : llvm::ArrayRef(arguments, count).drop_front()) {
    if (llvm::is_contained({"-h", "-help", "--help"}, argument)) {
      llvm::outs() << help;
      std::exit(0);
    }
  }
  cl::HideUnrelatedOptions(llvm::ArrayRef<const cl::OptionCategory *>());
}

} // namespace tilewright
