#pragma once

#include "lib/onnx/Model.h"

#include "mlir/IR/Builders.h"

namespace tilewright::importer {

class LiveExtents;
struct Draws;

/// The tensors that the nodes of one graph can name.
struct Scope {
  int64_t opset;
  /// A null value stands for a tensor that an error, already reported, has left unknown.
  llvm::StringMap<mlir::Value> values;
  /// The graph around a branch.
  const Scope *outer = nullptr;
  /// Inside a function: the call, with the function's defaults among its attributes, and the inputs that it left out.
  const NodeData *call = nullptr;
  llvm::SmallVector<llvm::StringRef> omitted;
  /// The names of constants that no node may fold into another.
  const std::set<std::string, std::less<>> *kept = nullptr;
};

/// Translates the model's graph, whose inputs are in `scope`. It reports every node that it can tell to be wrong, not
/// just the first. Functions are inlined.
mlir::LogicalResult translateGraph(mlir::OpBuilder &builder, const Model &model, Scope &scope, LiveExtents &live,
                                   Draws &draws);

} // namespace tilewright::importer
