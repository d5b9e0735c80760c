#pragma once

// Index arithmetic for views and layouts. Unlike MLIR's own simplifier, this one knows each variable's range, which
// is what lets a reshape cancel against its inverse and shows when a view keeps tiles whole.

#include "mlir/IR/AffineMap.h"

#include <optional>

namespace tilewright::tt {

/// Dimension `i` lies in `[0, dimensions[i])`, and symbols likewise.
struct Extents {
  llvm::ArrayRef<int64_t> dimensions;
  llvm::ArrayRef<int64_t> symbols = {};
};

/// Both ends included.
struct Range {
  int64_t lowest;
  int64_t highest;
};

Range rangeOf(mlir::AffineExpr expression, Extents extents);

/// A normal form: equal index functions usually, though not always, give the same expression.
mlir::AffineExpr simplify(mlir::AffineExpr expression, Extents extents);
mlir::AffineMap simplify(mlir::AffineMap map, Extents extents);

/// The factor of `dimension` if the simplified expression is linear in it.
std::optional<int64_t> coefficientOf(mlir::AffineExpr expression, unsigned dimension);

/// The row-major position of `index` in `shape`, and back. The outermost coordinate is not wrapped.
mlir::AffineExpr linearize(llvm::ArrayRef<mlir::AffineExpr> index, llvm::ArrayRef<int64_t> shape,
                           mlir::MLIRContext *context);
llvm::SmallVector<mlir::AffineExpr> delinearize(mlir::AffineExpr position, llvm::ArrayRef<int64_t> shape);

/// d0, d1, ... d(count - 1).
llvm::SmallVector<mlir::AffineExpr> dimensionsUpTo(unsigned count, mlir::MLIRContext *context);

/// Maps an index of shape `to` to the index of shape `from` at the same row-major position.
mlir::AffineMap reshapeMap(llvm::ArrayRef<int64_t> to, llvm::ArrayRef<int64_t> from, mlir::MLIRContext *context);

/// Whether `map`, from shape `to` into shape `from`, keeps every element at its row-major position.
bool keepsOrder(mlir::AffineMap map, llvm::ArrayRef<int64_t> to, llvm::ArrayRef<int64_t> from);

/// The inverse of a one-to-one `map` from shape `to` onto shape `from`, if it is a reshape or a permutation.
std::optional<mlir::AffineMap> invert(mlir::AffineMap map, llvm::ArrayRef<int64_t> to, llvm::ArrayRef<int64_t> from);

int64_t evaluate(mlir::AffineExpr expression, llvm::ArrayRef<int64_t> dimensions, llvm::ArrayRef<int64_t> symbols = {});

} // namespace tilewright::tt
