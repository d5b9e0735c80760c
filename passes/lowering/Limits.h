#pragma once

#include "tilewright/binary/Binary.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// The least work that each chip must do for a laid-out `model`, as an attribute of the manifest.
mlir::Attribute describeLimits(mlir::func::FuncOp model);
Limits readLimits(mlir::Attribute described);

} // namespace tilewright::tt
