#pragma once

#include "lib/onnx/Model.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace tilewright::importer {

/// Holds errors back while it lives. It then reports the first of each kind, with the number of its nodes.
class ErrorTally {
public:
  explicit ErrorTally(mlir::MLIRContext &context);
  ErrorTally(const ErrorTally &) = delete;
  ErrorTally &operator=(const ErrorTally &) = delete;
  ~ErrorTally();

  /// The node that errors are about, or null.
  const NodeData *node = nullptr;

private:
  struct Kind {
    mlir::Location first;
    std::string message;
    int64_t count = 0;
  };

  void add(mlir::Diagnostic &error);

  mlir::DiagnosticEngine &engine_;
  mlir::DiagnosticEngine::HandlerID handler_;
  llvm::MapVector<std::string, Kind, std::map<std::string, unsigned>> kinds_;
};

} // namespace tilewright::importer
