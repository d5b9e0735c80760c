#pragma once

#include "mlir/IR/Diagnostics.h"

namespace tilewright {

/// While this lives, no diagnostic is shown.
class Silence {
public:
  explicit Silence(mlir::MLIRContext *context)
      : handler_(context, [this](mlir::Diagnostic &diagnostic) {
          if (firstError_.empty() && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
            firstError_ = diagnostic.str();
          return mlir::success();
        }) {}

  /// Empty if there was none.
  const std::string &firstError() const { return firstError_; }

private:
  std::string firstError_;
  mlir::ScopedDiagnosticHandler handler_;
};

} // namespace tilewright
