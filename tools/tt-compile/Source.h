#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SourceMgr.h"

namespace tilewright {

/// The model's file. While this lives, diagnostics go to the standard error stream with their place in that file.
class Source {
public:
  Source(std::string path, mlir::MLIRContext &context);

  /// Null after a diagnostic.
  mlir::OwningOpRef<mlir::ModuleOp> read(const llvm::StringMap<int64_t> &dimensions);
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
