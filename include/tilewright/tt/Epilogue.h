#pragma once

// The parts of a contraction's epilogue that need no vector instruction.

#include "tilewright/tt/TileAccess.h"

namespace tilewright::tt {

class Epilogue {
public:
  explicit Epilogue(GenericOp contraction);

  /// What is left for the vector unit, from the sum and the epilogue's inputs, unless those are `addends`.
  llvm::SmallVector<mlir::Value> buildRest(mlir::OpBuilder &builder, mlir::ValueRange values) const;
  /// Whether the pack thread can run the rest, while the math thread goes on to the next subblock.
  bool runsBesideMatrix() const { return hasRest && onMatrixUnit_ && slots == 0; }
  int64_t largestSubblock() const;

  /// The second of two addends, which the offsets must cover too; or null.
  WeightsOp boundedBias() const;

  /// The inputs that the matrix unit adds to the sum: all of them, or none. Of two, the second is a row of weights.
  llvm::SmallVector<mlir::OpOperand *, 2> addends;
  /// The packer takes the last maximum with zero.
  bool rectifies = false;
  bool hasRest = false;
  /// Of Dst, beside the tiles of a subblock.
  int64_t slots = 0;

private:
  void findAddends();

  mutable GenericOp contraction_;
  bool onMatrixUnit_;
  /// For the result of each op that is left out, the operand that stands for it.
  llvm::SmallDenseMap<mlir::Value, mlir::Value> skipped_;
};

} // namespace tilewright::tt
