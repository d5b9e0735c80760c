#pragma once

// The model's own names for its operators, such as "Conv" or "tosa.pad". They travel in locations, as the nodes' do.

#include "mlir/IR/Location.h"

namespace tilewright::tt {

mlir::Location withOperator(mlir::Location node, llvm::StringRef name);

/// Those of all nodes in a location, each once.
std::vector<std::string> operatorsOf(mlir::Location location);

} // namespace tilewright::tt
