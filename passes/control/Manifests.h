#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::control {

/// The manifest of a whole model, from those of its segments. Its variables lie in scratch memory from `start` to
/// `end`.
mlir::DictionaryAttr joinManifests(llvm::ArrayRef<mlir::ModuleOp> segments, int64_t start, int64_t end);

} // namespace tilewright::control
