#pragma once

// The model's own names for its operators, such as "Conv" or "tosa.pad". They travel in locations, as the nodes' do.

#include "mlir/IR/Location.h"

namespace tilewright::tt {

mlir::Location withOperator(mlir::Location node, llvm::StringRef name);

/// Those of all nodes in a location, each once.
std::vector<std::string> operatorsOf(mlir::Location location);

/// Gives a gather its own message for an index that is out of range, in which `{}` stands for the index.
mlir::Location withFaultMessage(mlir::Location node, llvm::StringRef message);
std::optional<std::string> faultMessageOf(mlir::Location location);

} // namespace tilewright::tt
