#pragma once

// Nodes that stand for the ops of a function in MLIR.

#include "lib/onnx/Node.h"

namespace tilewright::importer {

/// Translates a composite, whose shapes may have `?`.
extern const Operator kCompositeOperator;

/// The name of the branch that stands for an op's region.
inline std::string regionName(unsigned number) { return "region " + std::to_string(number); }

/// A scalar is a tensor of rank 0 here, and an `index` an i64.
mlir::RankedTensorType tensorTypeFor(mlir::Type type);

/// `result`, with the extents that its op declares as numbers. The node fails if it cannot have that type.
Tensor conform(Node &node, Tensor result, mlir::RankedTensorType declared);

} // namespace tilewright::importer
