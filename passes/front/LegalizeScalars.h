#pragma once

#include "tilewright/tt/Scalar.h"

namespace tilewright::tt {

/// What stands for a scalar or a tensor once types are legal.
struct Words {
  mlir::Value low;
  /// Only for 64 bits.
  mlir::Value high;
  /// Whether `high` is known to hold only the sign of `low`.
  bool isExtension = false;
};

/// Whether the device computes in this scalar type, and whether it can be made to.
bool isLegalType(mlir::Type type);
bool isLegalizableType(mlir::Type type);

/// Whether `legalizeScalars` can handle the op.
bool isLegalizableOp(mlir::Operation *op);

/// The legal constants that hold a scalar constant: one, or the low and the high word.
llvm::SmallVector<mlir::TypedAttr, 2> legalizeConstant(mlir::TypedAttr scalar);

/// The low `width` bits of an i32, extended by its signedness.
Scalar extendLowBits(Scalar word, unsigned width);

/// Rebuilds a region's ops in legal types, and returns what it yields.
llvm::SmallVector<Words> legalizeScalars(mlir::OpBuilder &builder, mlir::Region &region,
                                         llvm::ArrayRef<Words> arguments);

} // namespace tilewright::tt
