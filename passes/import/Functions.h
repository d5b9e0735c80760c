#pragma once

#include "lib/onnx/Model.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::importer {

/// A verified function as a graph, with a node for each op and all the functions that it calls. A scalar becomes a
/// tensor of rank 0, and an `index` an i64. Nothing, after an error.
std::optional<Model> modelOf(mlir::func::FuncOp entry);

} // namespace tilewright::importer
