#pragma once

#include "tilewright/onnx/Import.h"
#include "tilewright/passes/Driver.h"
#include "tools/common/Progress.h"

#include "absl/status/status.h"
#include "llvm/Support/SourceMgr.h"

namespace tilewright {

using Modules = std::vector<mlir::OwningOpRef<mlir::ModuleOp>>;

/// The models' files. While this lives, diagnostics go to the standard error stream with their place in those.
class Source : public Console {
public:
  Source(mlir::MLIRContext &context, const std::string &tool, bool showsRemarks);

  /// One module, or several if --emit wrote several entry points. None after a diagnostic.
  Modules read(const std::string &path, const InputExtents &extents);
  /// All that were read, external weights included.
  const std::set<std::string> &files() const { return files_; }

  /// `read` does this too.
  void turnTo(const std::string &path) override { path_ = path; }
  mlir::InFlightDiagnostic error() const { return mlir::emitError(mlir::UnknownLoc::get(&context_)); }
  mlir::LogicalResult fail(const llvm::Twine &message) override;
  void show(const std::string &activity) override { progress_.show(activity); }

  /// It gives way to diagnostics.
  Progress &progress() { return progress_; }

private:
  Modules readMlir();
  Modules bindShapes(Modules modules, const InputExtents &extents);
  mlir::OwningOpRef<mlir::ModuleOp> parse(std::unique_ptr<llvm::MemoryBuffer> text);

  std::string tool_, path_;
  std::set<std::string> files_;
  mlir::MLIRContext &context_;
  Progress progress_;
  llvm::SourceMgr text_;
  mlir::SourceMgrDiagnosticHandler byLine_;
  mlir::ScopedDiagnosticHandler byName_;
};

} // namespace tilewright
