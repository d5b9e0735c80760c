#pragma once

// What the files of tt-decompose share. A decomposition gets its composite's signless operands, and returns null after
// an error.

#include "passes/front/Emitter.h"

namespace tilewright::tt {

/// Replaces spelled-out forms of GELU, softmax, the norms and top-k's values by their composites.
void recognizeComposites(mlir::Block &block);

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

/// Which value wins a search, and which index wins a tie.
struct Order {
  bool largest;
  bool last = false;
};

/// The element of `indices` beside the best of `values` over their trailing `dimensions`, as i64.
mlir::Value search(const Emitter &emit, mlir::Value values, mlir::Value indices, int64_t dimensions, Order order);

/// Faster searches along the last axis, for the index of the best value and for those of the best `count`.
bool canUseKeys(const Emitter &emit, mlir::Value values);
mlir::Value searchByKeys(const Emitter &emit, mlir::Value values, Order order);
mlir::Value selectByKeys(const Emitter &emit, mlir::Value values, int64_t count, Order order);
/// The same with a sorting network, 32 at a time, on one chip. It can give the values instead.
mlir::Value selectBySorting(const Emitter &emit, mlir::Value values, int64_t count, Order order, bool givesValues);
/// Distinct i32, of which the greater stands for the better value.
mlir::Value signedKeysOf(const Emitter &emit, mlir::Value values, Order order);

} // namespace tilewright::tt
