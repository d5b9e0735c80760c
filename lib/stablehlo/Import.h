#pragma once

// StableHLO and its companion CHLO. No distribution packages their library, so their ops are unregistered ones: the
// translations check all that they read.

#include "lib/onnx/Model.h"

namespace tilewright::importer::hlo {

/// Lets both the generic and the usual form of the ops be parsed. The dialects' attributes become builtin ones.
void registerSyntax(mlir::DialectRegistry &registry);

bool isStablehlo(mlir::Operation *op);

/// Fills in the operator and the attributes of the node that stands for `op`. A composite that has no translation
/// becomes a call, whose operator is `@` and the function's name.
void describe(mlir::Operation *op, NodeData &node);

/// The integers and booleans in an attribute, however they nest. Nothing if it holds anything else.
std::optional<llvm::SmallVector<int64_t>> numbersIn(mlir::Attribute list);

/// The value of a `stablehlo.constant`, or null.
mlir::Attribute constantOf(mlir::Operation *op);

} // namespace tilewright::importer::hlo
