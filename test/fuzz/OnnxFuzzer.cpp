// Imports each input as an ONNX model. It must give either valid IR, or an error.

#include "tilewright/onnx/Import.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"

#include <filesystem>
#include <fstream>

namespace tilewright {
namespace {

/// Holds the model, and a file `data` for its external tensors.
struct Folder {
  Folder() {
    if (llvm::sys::fs::createUniqueDirectory("fuzz_onnx", path))
      std::abort();
    write("data", std::string(4096, '\1'));
  }
  ~Folder() { std::filesystem::remove_all(path.c_str()); }

  std::string write(llvm::StringRef name, std::string_view bytes) const {
    std::string file = (path + "/" + name).str();
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
  }

  llvm::SmallString<64> path;
};

/// Says whether the model is accepted.
bool importModel(std::string_view bytes) {
  // A context is slow to make, and frees nothing while it lives.
  constexpr unsigned kModelsPerContext = 256;
  static Folder folder;
  static std::optional<mlir::MLIRContext> context;
  static unsigned models = 0;
  if (models++ % kModelsPerContext == 0)
    context.emplace(mlir::MLIRContext::Threading::DISABLED);

  std::string errors;
  mlir::ScopedDiagnosticHandler handler(&*context, [&](mlir::Diagnostic &error) { errors += error.str() + "\n"; });
  mlir::OwningOpRef<mlir::ModuleOp> module = importOnnx(folder.write("model.onnx", bytes), {}, *context);
  if (module ? failed(mlir::verify(*module)) || !errors.empty() : errors.empty()) {
    llvm::errs() << (module ? "accepted, but with errors: " : "refused without a message") << errors;
    std::abort();
  }
  return errors.empty();
}

} // namespace
} // namespace tilewright

/// MLIR's library is not instrumented, so it never lifts the poison that its headers put on arenas in our code.
extern "C" const char *__asan_default_options() { // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  return "allow_user_poisoning=0";
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { // NOLINT(readability-identifier-naming)
  // Refused models stay out of the corpus. They would crowd it, and their changes seldom get past the same error.
  return tilewright::importModel({reinterpret_cast<const char *>(data), size}) ? 0 : -1;
}
