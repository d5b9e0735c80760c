#pragma once

// The machine that a module is compiled for. Each function takes the module, or any op within it.

#include "tilewright/target/Target.h"

#include "mlir/IR/Operation.h"

namespace tilewright::tt {

/// On a module: a `#tt.target`. Without it the module is for the default target.
inline constexpr llvm::StringLiteral kTargetAttribute = "tt.target";

Target targetOf(mlir::Operation *op);
/// Lives as long as the program.
const Chip &chipOf(mlir::Operation *op);
Mesh meshOf(mlir::Operation *op);
/// Of one chip.
int64_t workersOf(mlir::Operation *op);

void setTarget(mlir::Operation *module, const Target &target);

} // namespace tilewright::tt
