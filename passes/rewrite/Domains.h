#pragma once

// Computing a generic over another domain: a part of its own, or the same points in another order.

#include "tilewright/tt/Builders.h"
#include "tilewright/tt/Index.h"

namespace tilewright::tt {

/// Has `access` give its fill value, or zero, where `index` is not below `end`.
void requireBelow(Access &access, mlir::AffineExpr index, int64_t end);

/// The indices that pass the conditions on `axis` alone, unless there are none.
Range insideAlong(const Access &access, unsigned axis);

/// The operands of `generic` over `domain`, where `index` gives each of its own dimensions.
std::vector<Access> operandsOver(GenericOp generic, llvm::ArrayRef<int64_t> domain,
                                 llvm::ArrayRef<mlir::AffineExpr> index);

/// A generic like `model`, just before it, with another domain and other operands. It reduces as many dimensions.
GenericOp cloneOver(GenericOp model, llvm::ArrayRef<int64_t> domain, llvm::ArrayRef<Access> operands);

/// Erases `op` and the views that only it kept alive.
void eraseWithViews(mlir::Operation *op);

/// Has the readers of `generic` find each element at `index` in the results of `made`, and erases it.
void replaceByViews(GenericOp generic, GenericOp made, llvm::ArrayRef<mlir::AffineExpr> index);

/// Some dimensions in their order, each with a stride.
using Strides = llvm::SmallVector<std::pair<unsigned, int64_t>, 2>;

/// Has `generic` compute its results in *planes*: one for each remainder of a dimension by its stride. The planes are
/// counted by new dimensions from `place` on. A stride that does not divide its dimension is left out. Returns the
/// generic that then computes the results.
GenericOp splitIntoPlanes(GenericOp generic, Strides strides, unsigned place);

} // namespace tilewright::tt
