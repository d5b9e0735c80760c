#pragma once

// What a contraction's `#tt.blocking` comes to: loop counts, multicast groups and FIFO sizes.

#include "passes/mapping/TileAccess.h"

namespace tilewright::tt {

/// What a kernel's FIFOs may take of L1. The rest is for tensors.
inline constexpr int64_t kMaxFifoBytes = 800 << 10;
/// What a kernel other than a contraction takes at most, and what a contraction takes besides its factors.
inline constexpr int64_t kSmallFifoBytes = 96 << 10;

/// A contraction's sizes in tiles.
struct ContractionShape {
  explicit ContractionShape(GenericOp contraction);

  int64_t batches, rows, columns, depth;
  int64_t leftTileBytes, rightTileBytes;
};

struct BlockPlan {
  explicit BlockPlan(const ContractionShape &shape) : shape(shape), depth(shape.depth) {}
  explicit BlockPlan(GenericOp contraction);

  BlockingAttr attribute(mlir::MLIRContext *context) const;

  int64_t innerParts() const { return rowsInner ? rowParts : columnParts; }
  int64_t outerParts() const { return rowsInner ? columnParts : rowParts; }
  /// Whether the workers that differ only in their column part, and so need the same left tiles, form a rectangle.
  bool multicastsLeft() const { return rowsInner ? outerIsRectangle() : innerIsRectangle(); }
  bool multicastsRight() const { return rowsInner ? innerIsRectangle() : outerIsRectangle(); }

  /// Every worker runs the same counts, so that multicast groups stay in step; tiles past the end are skipped.
  int64_t batchesEach() const { return llvm::divideCeilSigned(shape.batches, batchParts); }
  int64_t rowsEach() const { return llvm::divideCeilSigned(shape.rows, rowParts); }
  int64_t panelsEach() const { return llvm::divideCeilSigned(shape.columns, columnParts * strips * width); }
  int64_t columnsEach() const { return panelsEach() * strips * width; }
  /// Whether a panel of the right operand stays in L1 for all of a worker's rows.
  bool isResident() const { return depth == shape.depth; }

  /// How often each tile of a factor crosses the NoC from where it lives, given that it depends on the batch.
  int64_t leftReads() const { return panelsEach() * (multicastsLeft() ? 1 : columnParts); }
  int64_t rightReads() const { return (isResident() ? 1 : rowsEach()) * (multicastsRight() ? 1 : rowParts); }

  int64_t leftPageBytes() const { return depth * shape.leftTileBytes; }
  int64_t rightPageBytes() const { return depth * strips * width * shape.rightTileBytes; }
  int64_t leftPages() const { return isResident() && batchesEach() * panelsEach() * rowsEach() == 1 ? 1 : 2; }
  int64_t rightPages() const;
  int64_t fifoBytes() const { return bytesWith(rightPages()); }

  ContractionShape shape;
  int64_t batchParts = 1, rowParts = 1, columnParts = 1;
  bool rowsInner = false;
  int64_t stride = 1, width = 1, strips = 1, depth;

private:
  bool innerIsRectangle() const;
  bool outerIsRectangle() const { return outerParts() > 1 && stride == kGridWidth; }
  int64_t bytesWith(int64_t rightPages) const {
    return leftPages() * leftPageBytes() + rightPages * rightPageBytes() + kSmallFifoBytes;
  }
};

/// The most L1 that a kernel of `function` takes for its FIFOs.
int64_t largestFifoBytesOf(mlir::Operation *function);

mlir::LogicalResult checkLaidOut(GenericOp generic);
/// Reports the first generic of `function` that tt-shard has not seen, or whose blocking cannot work.
mlir::LogicalResult checkSharded(mlir::Operation *function);

/// Dst slots that an epilogue needs beside the tiles that it works on.
int64_t epilogueSlotsOf(GenericOp contraction);
int64_t widestStripOf(GenericOp contraction);

} // namespace tilewright::tt
