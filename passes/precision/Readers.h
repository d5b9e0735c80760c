#pragma once

#include "tilewright/tt/Builders.h"

namespace tilewright::tt {

inline bool holdsFloats(mlir::Value tensor) { return mlir::isa<mlir::FloatType>(elementTypeOf(tensor)); }

/// The argument, constant or result of a generic whose elements `tensor` holds, through views, pins and exchanges.
mlir::Value sourceOf(mlir::Value tensor);

/// What becomes of the elements of a tensor, through the same.
struct Readers {
  explicit Readers(mlir::Value tensor);

  /// Of generics.
  llvm::SmallVector<mlir::OpOperand *> operands;
  bool isReturned = false;
  /// Some view pads it with a float that bf16 cannot hold.
  bool hasPreciseFill = false;
};

/// Whether this is an input of a float sum of two or more products.
bool isProductOperand(mlir::OpOperand *operand);
bool isFloatProduct(GenericOp generic);

/// The scalar that `result` is: what its generic's last region yields.
mlir::Value scalarOf(mlir::OpResult result);

} // namespace tilewright::tt
