#pragma once

#include "lib/onnx/Model.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::importer {

struct Operator;

/// The graph of a function of one block, whose ops have not been verified. Nothing, after an error.
std::optional<Model> modelOf(mlir::func::FuncOp function);

/// Translates the nodes of such a graph.
extern const Operator kCompositeOperator;

} // namespace tilewright::importer
