#include "tools/common/CommandLine.h"

#include "tools/common/Tool.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <csignal>

namespace cl = llvm::cl;

namespace tilewright {
namespace {

void introduce(llvm::StringRef tool) {
  cl::SetVersionPrinter([version = versionOf(tool)](llvm::raw_ostream &stream) { stream << version; });
  llvm::setBugReportMsg("Tilewright has crashed; please report this with the input and the command line.\n");
  // LLVM's streams end the process at a failed write, which is no fault of ours.
  static std::string name = tool.str();
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) {
    llvm::StringRef cause = reason;
    bool isWrite = cause.consume_front("IO failure on output stream: ");
    std::fprintf(stderr, "%s: error: %s%s\n", name.c_str(), isWrite ? "cannot write: " : "", cause.str().c_str());
    if (isWrite)
      std::_Exit(1);
  });
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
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
