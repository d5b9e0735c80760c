#pragma once

// Precision that is chosen for single nodes. It follows their names, which every pass keeps in its ops' locations.

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// A module attribute: a list of [name or glob, precision]. The last match counts.
inline constexpr llvm::StringLiteral kNodePrecisionsAttribute = "tt.node_precisions";

/// The formats that can name a precision.
std::optional<Format> parsePrecision(llvm::StringRef name);

/// The nodes that `op` computes, the main one first.
llvm::SmallVector<llvm::StringRef> nodeNamesOf(mlir::Operation *op);
bool matchesNode(llvm::StringRef pattern, llvm::StringRef name);

/// The precision of the products of `op`, if `general` holds for the nodes that have none of their own.
Format productPrecisionOf(mlir::Operation *op, Format general);
/// Whether any node of `op` wants f32, so that its results and functions must have it.
bool wantsFullPrecision(mlir::Operation *op, Format general);

} // namespace tilewright::tt
