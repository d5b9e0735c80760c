#pragma once

// What a contraction's deal and blocking come to: loop counts, multicast groups and FIFO sizes.

#include "passes/mapping/Deal.h"
#include "passes/mapping/Halo.h"

namespace tilewright::tt {

class WeightRoom;

/// What a kernel other than a contraction takes of L1 at most.
inline constexpr int64_t kSmallFifoBytes = 96 << 10;
/// What a contraction's results and its epilogue's inputs take. Each has room for a whole strip.
inline constexpr int64_t kResultFifoBytes = kSmallFifoBytes / 3, kInputFifoBytes = kSmallFifoBytes / 3;
inline constexpr int64_t kMostPages = 16;
/// The most tiles that the matrix unit sums over one offset. Beyond, the offset would outgrow the bits that Dst has to
/// spare (docs/numerics.md, "The erratum").
inline constexpr int64_t kLongestSegment = 128;

/// A contraction's sizes in tiles.
struct ContractionShape {
  explicit ContractionShape(GenericOp contraction);

  Triple tiles() const { return {batches, rows, columns}; }

  int64_t batches, rows, columns, depth;
  int64_t leftTileBytes, rightTileBytes;
  /// Of the matrix unit's fidelity, and those of them in which the right factor's format has any bits.
  int64_t phases, passes;
  int64_t otherFifoBytes;
  /// Whether the kernel must work out the norms of each factor, and so needs a whole segment of it before it can start.
  bool measuresLeft, measuresRight;
  /// Whether a prefetch of the right factor brings its norms too.
  bool canHoldNorms;
  /// Whether all batches have the same right factor.
  bool isRightCommon;
  /// If the left factor comes in patches. It is shared, since plans are copied often.
  std::shared_ptr<const Halo> halo;
};

/// How one factor passes through a worker's FIFO.
struct Paging {
  int64_t pageBytes = 0;
  /// How many pages go through, and how many must be there at once.
  int64_t turns = 0, held = 1;
  bool multicasts = false;

  int64_t pages() const;
  int64_t bytes() const { return pages() * (pageBytes + (multicasts ? kSealBytes : 0)); }
  /// Each page that is multicast needs one.
  int64_t channels() const { return multicasts ? pages() : 0; }
};

struct BlockPlan {
  explicit BlockPlan(const ContractionShape &shape) : shape(shape), depth(shape.depth) {}
  explicit BlockPlan(GenericOp contraction);

  /// Every worker runs the same counts, so that multicast groups stay in step; tiles past the end are skipped.
  int64_t batchesEach() const { return deal.each[kBatches]; }
  int64_t bandsEach() const { return llvm::divideCeilSigned(deal.each[kRows], height); }
  int64_t panelsEach() const { return llvm::divideCeilSigned(deal.each[kColumns], strips * width); }
  int64_t wholeStrips() const { return deal.each[kColumns] / width; }
  /// How many strips later each part of the columns starts than the one before, so that together they read the right
  /// factor from the most channels of DRAM.
  int64_t stripStagger() const;
  int64_t slots() const { return width * height; }
  int64_t chunks() const { return llvm::divideCeilSigned(shape.depth, depth); }
  /// A segment is the chunks that are summed over one offset. The vector unit adds up the segments' sums.
  int64_t segments() const;
  int64_t chunksPerSegment() const { return llvm::divideCeilSigned(chunks(), segments()); }
  /// Whether a page of the left factor serves several strips.
  bool keepsLeft() const { return strips * bands > 1; }
  bool holdsNorms() const { return isRightHeld && shape.canHoldNorms; }
  /// Whether the norms of a panel stay as long as it does.
  bool keepsRightNorms() const { return keepsRight() && strips * (shape.measuresRight ? segments() : 1) < kMostPages; }
  /// Whether one panel of the right factor serves all of a worker's batches.
  bool spansBatches() const { return shape.isRightCommon && !streams && panelsEach() == 1 && batchesEach() > 1; }
  bool keepsRight() const { return (!streams && bandsEach() > 1) || spansBatches(); }
  int64_t panelsFetched() const { return spansBatches() ? 1 : batchesEach() * panelsEach(); }

  Halo::Patch patch() const { return shape.halo->patchFor(bands * height, depth); }
  Paging left() const;
  Paging right() const;
  Paging leftNorms() const;
  Paging rightNorms() const;
  /// Of the sums of a strip's earlier segments.
  int64_t partialBytes() const { return segments() > 1 ? slots() * tileBytesOf(Format::F32) : 0; }
  /// For how many batches the right factor is fetched.
  int64_t rightBatches() const { return llvm::divideCeilSigned(shape.batches, spansBatches() ? batchesEach() : 1); }
  /// How often each tile of a factor crosses the NoC for one batch.
  int64_t leftReads() const { return panelsEach() * (left().multicasts ? 1 : deal.parts[kColumns]); }
  int64_t rightReads() const { return (streams ? bandsEach() : 1) * (right().multicasts ? 1 : deal.parts[kRows]); }

  int64_t fifoBytes() const {
    return left().bytes() + right().bytes() + leftNorms().bytes() + rightNorms().bytes() + partialBytes() +
           shape.otherFifoBytes;
  }
  int64_t channels() const { return left().channels() + right().channels(); }
  bool fitsIn(int64_t bytes) const;

  ContractionShape shape;
  Deal deal;
  /// A band is `height` rows, and a page of the left factor serves so many `bands`.
  int64_t width = 1, height = 1, strips = 1, bands = 1, depth;
  bool streams = false;
  /// Such a factor is a prefetch, and needs no FIFO.
  bool isLeftHeld = false, isRightHeld = false;
};

struct PricedPlan {
  BlockPlan plan;
  int64_t cycles;
};

/// The cheapest way to deal out and block a contraction, given how its operands lie and what follows it.
PricedPlan chooseBlocking(GenericOp contraction, const WeightRoom &room);

/// The most L1 that a stage takes for its FIFOs.
int64_t fifoBytesOf(mlir::Operation *stage);

mlir::LogicalResult checkLaidOut(GenericOp generic);
/// Reports the first generic of `function` that tt-shard has not seen, or whose deal or blocking cannot work.
mlir::LogicalResult checkSharded(mlir::Operation *function);

} // namespace tilewright::tt
