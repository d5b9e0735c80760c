#pragma once

// What the files of tt-decompose share. A decomposition gets its composite's signless operands, and returns null after
// an error.

#include "passes/front/Emitter.h"

namespace tilewright::tt {

/// Replaces spelled-out forms of GELU, softmax, the norms and top-k's values by their composites.
void recognizeComposites(mlir::Block &block);

/// Has a network's activations pass their quantizers without being rounded, where those are only undone again.
void skipQuantizers(mlir::Block &block);

/// Takes an offset that all columns share out of the weights of logits, so that it costs them no precision.
void centreWeights(mlir::Block &block);

mlir::Value decomposeComposite(const Emitter &emit, mlir::Operation *composite, mlir::ValueRange operands);
mlir::Value decomposeArithmetic(const Emitter &emit, mlir::Operation *composite, mlir::ValueRange operands);
mlir::Value decompose(const Emitter &emit, TopKOp op, mlir::ValueRange operands);
mlir::Value decompose(const Emitter &emit, ScatterOp op, mlir::ValueRange operands);

/// A layer norm if it `centres`, and else an RMS norm.
mlir::Value normalise(const Emitter &emit, mlir::ValueRange operands, int64_t axis, float epsilon, bool centres);

/// Joins tensors that are not empty.
mlir::Value concatenate(const Emitter &emit, llvm::ArrayRef<mlir::Value> pieces, int64_t axis);

/// Each index replaces the coordinate along `axis` of its own position.
mlir::Value gatherElements(const Emitter &emit, mlir::Value source, mlir::Value indices, int64_t axis);

/// The indices as i32, counted from the front. One outside `[-bound, bound)` fails the compilation or the call.
mlir::Value checkedIndices(const Emitter &emit, mlir::Value indices, int64_t bound);

} // namespace tilewright::tt
