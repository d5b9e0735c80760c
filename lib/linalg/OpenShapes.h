#pragma once

// TOSA and linalg whose shapes have `?`. Between the two steps of `importLinalg`, such a function is read as a graph.
// Its nodes follow the extents, and leave ops of static shape on padded tensors (docs/extents.md).

#include "lib/onnx/Node.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::importer {

/// The first step, which leaves `linalg.generic`, `scf.if`, `scf.while`, and ops of `tensor` and on scalars.
mlir::LogicalResult lowerToLinalg(mlir::ModuleOp module);
/// The second, which needs static shapes.
mlir::LogicalResult translateLinalg(mlir::ModuleOp module);

/// Translates any op that the first step leaves.
extern const Operator kLinalgOperator;

/// The op's operands, and then what its body reads from outside. A branch or a loop has only its operands.
llvm::SmallVector<mlir::Value> inputsOfLinalgNode(mlir::Operation *op);

/// The node's input for one of those values.
Tensor inputFor(Node &node, mlir::Value original);
/// The same in the form that a copy of the op needs: a scalar for a scalar, and else a padded tensor without gaps.
mlir::Value operandFor(Node &node, mlir::Value original);

/// The results of a node that is a `linalg.generic`.
llvm::SmallVector<Tensor> padLoops(Node &node);

} // namespace tilewright::importer
