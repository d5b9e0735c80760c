#pragma once

#include "passes/cost/Estimates.h"

namespace tilewright::tt {

/// A copy of a tiled tensor with its last two dimensions swapped.
mlir::Value buildTransposed(mlir::OpBuilder &builder, mlir::Location location, mlir::Value tensor);

/// What that takes for each tile, and in regions.
struct TransposeCost {
  int64_t tileCycles, regions;
};
TransposeCost transposeCostOf(Format format, const Estimates &estimates);

} // namespace tilewright::tt
