#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SourceMgr.h"

namespace tilewright {

/// The models' files. While this lives, diagnostics go to the standard error stream with their place in those.
class Source {
public:
  explicit Source(mlir::MLIRContext &context);

  /// Null after a diagnostic.
  mlir::OwningOpRef<mlir::ModuleOp> read(const std::string &path, const llvm::StringMap<int64_t> &dimensions);
  /// Names the file that diagnostics are about from now on, as `read` does.
  void turnTo(const std::string &path) { path_ = path; }
  mlir::InFlightDiagnostic error() const { return mlir::emitError(mlir::UnknownLoc::get(&context_)); }

private:
  mlir::OwningOpRef<mlir::ModuleOp> parse();

  std::string path_;
  mlir::MLIRContext &context_;
  llvm::SourceMgr text_;
  mlir::SourceMgrDiagnosticHandler byLine_;
  mlir::ScopedDiagnosticHandler byName_;
};

} // namespace tilewright
