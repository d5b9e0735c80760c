#pragma once

// A model as the nodes that its user knows.

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tilewright::accuracy {

/// A run of ops with one location that depend on an input. What depends on none is a constant of its readers.
struct Node {
  std::string name;
  llvm::SmallVector<mlir::Operation *> ops;
  /// What it takes from inputs and other nodes, and what it gives to other nodes and outputs.
  llvm::SmallVector<mlir::Value> operands, results;
};

/// The values of a model that depend on an input, or on a branch or a loop.
class Variables {
public:
  explicit Variables(mlir::func::FuncOp model);

  /// The nodes of a run of ops without a branch or a loop.
  std::vector<Node> nodesAmong(llvm::iterator_range<mlir::Block::iterator> ops) const;

private:
  bool areReadBy(mlir::Operation &op) const;

  llvm::DenseSet<mlir::Value> values_;
};

/// Some nodes as a model of their own, which returns the results of them all.
struct Excerpt {
  explicit Excerpt(llvm::ArrayRef<Node> nodes);

  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The whole model's values that the arguments and results stand for.
  llvm::SmallVector<mlir::Value> operands, results;
};

} // namespace tilewright::accuracy
