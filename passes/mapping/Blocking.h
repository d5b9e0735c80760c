#pragma once

// What a contraction's deal and blocking come to: loop counts, multicast groups and FIFO sizes.

#include "passes/mapping/Deal.h"

namespace tilewright::tt {

/// What a kernel's FIFOs may take of L1. The rest is for tensors.
inline constexpr int64_t kMaxFifoBytes = 800 << 10;
/// What a kernel other than a contraction takes at most, and what a contraction takes besides its factors.
inline constexpr int64_t kSmallFifoBytes = 96 << 10;
/// Each page of a factor's FIFO needs a multicast channel.
inline constexpr int64_t kMostFactorPages = 4;
inline constexpr int64_t kContractionChannels = 2 * kMostFactorPages;

/// A contraction's sizes in tiles.
struct ContractionShape {
  explicit ContractionShape(GenericOp contraction);

  Triple tiles() const { return {batches, rows, columns}; }

  int64_t batches, rows, columns, depth;
  int64_t leftTileBytes, rightTileBytes;
};

struct BlockPlan {
  explicit BlockPlan(const ContractionShape &shape) : shape(shape), depth(shape.depth) {}
  explicit BlockPlan(GenericOp contraction);

  /// The workers that differ only in their columns need the same left tiles.
  bool multicastsLeft() const { return deal.formsRectangles(kColumns); }
  bool multicastsRight() const { return deal.formsRectangles(kRows); }

  /// Every worker runs the same counts, so that multicast groups stay in step; tiles past the end are skipped.
  int64_t batchesEach() const { return deal.each[kBatches]; }
  int64_t rowsEach() const { return deal.each[kRows]; }
  int64_t panelsEach() const { return llvm::divideCeilSigned(deal.each[kColumns], strips * width); }
  /// Whether a panel of the right operand stays in L1 for all of a worker's rows.
  bool isResident() const { return depth == shape.depth; }

  /// How often each tile of a factor crosses the NoC from where it lives, given that it depends on the batch.
  int64_t leftReads() const { return panelsEach() * (multicastsLeft() ? 1 : deal.parts[kColumns]); }
  int64_t rightReads() const { return (isResident() ? 1 : rowsEach()) * (multicastsRight() ? 1 : deal.parts[kRows]); }

  /// How many pages of a factor a worker goes through.
  int64_t leftTurns() const { return batchesEach() * panelsEach() * rowsEach() * (shape.depth / depth); }
  int64_t rightTurns() const { return isResident() ? batchesEach() * panelsEach() : leftTurns(); }

  int64_t leftPageBytes() const { return depth * shape.leftTileBytes; }
  int64_t rightPageBytes() const { return depth * strips * width * shape.rightTileBytes; }
  int64_t leftPages() const;
  int64_t rightPages() const;
  int64_t fifoBytes() const { return bytesWith(rightPages()); }

  ContractionShape shape;
  Deal deal;
  int64_t width = 1, strips = 1, depth;

private:
  int64_t bytesWith(int64_t rightPages) const {
    return leftPages() * leftPageBytes() + rightPages * rightPageBytes() + kSmallFifoBytes;
  }
};

/// The cheapest way to deal out and block a contraction, given how its operands lie and what follows it.
BlockPlan chooseBlocking(GenericOp contraction);

/// The most L1 that a kernel of `function` takes for its FIFOs.
int64_t largestFifoBytesOf(mlir::Operation *function);

mlir::LogicalResult checkLaidOut(GenericOp generic);
/// Reports the first generic of `function` that tt-shard has not seen, or whose deal or blocking cannot work.
mlir::LogicalResult checkSharded(mlir::Operation *function);

/// Dst slots that an epilogue needs beside the tiles that it works on.
int64_t epilogueSlotsOf(GenericOp contraction);
int64_t widestStripOf(GenericOp contraction);

} // namespace tilewright::tt
