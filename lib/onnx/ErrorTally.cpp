#include "lib/onnx/ErrorTally.h"

using namespace mlir;

namespace tilewright::importer {

ErrorTally::ErrorTally(MLIRContext &context)
    : engine_(context.getDiagEngine()), handler_(engine_.registerHandler([this](Diagnostic &error) { add(error); })) {}

ErrorTally::~ErrorTally() {
  engine_.eraseHandler(handler_);
  for (const auto &[key, kind] : kinds_)
    emitError(kind.first) << kind.message << (kind.count > 1 ? " (" + std::to_string(kind.count) + " such nodes)" : "");
}

/// Errors are of one kind if they are about one operator, and differ at most in the name of an input.
void ErrorTally::add(Diagnostic &error) {
  constexpr StringLiteral kBeforeName = "input '";
  std::string message = error.str(), key = std::to_string(kinds_.size());
  if (node) {
    StringRef rest = message;
    key = node->operatorName + " " + (rest.consume_front(kBeforeName) ? rest.split("' ").second : rest).str();
  }
  ++kinds_.try_emplace(key, Kind{error.getLocation(), message}).first->second.count;
}

} // namespace tilewright::importer
