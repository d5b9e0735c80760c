#pragma once

// What a contraction's sharding and blocking come to: loop counts, and the pages that pass through its channels.

#include "tilewright/sched/Ops.h"
#include "tilewright/tt/Halo.h"

#include <memory>

namespace tilewright::sched {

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
  /// Of the matrix unit's fidelity, and those of them in which the right operand's format has any bits.
  int64_t phases, passes;
  /// Whether the kernel must work out the norms of each operand, and so needs a whole segment of it before it can
  /// start.
  bool measuresLeft, measuresRight;
  /// Whether all batches have the same right operand.
  bool isRightCommon;
  /// If the left operand comes in patches.
  std::optional<Halo> halo;
};

/// A `#sched.blocking` as a value. A band is `height` rows, and a page of the left operand serves so many `bands`.
struct Blocking {
  static Blocking of(ComputeOp contraction);
  BlockingAttr attribute(mlir::MLIRContext *context) const;
  int64_t slots() const { return width * height; }
  auto operator<=>(const Blocking &) const = default;

  int64_t width = 1, height = 1, subblocks = 1, bands = 1, depth = 1, lead = 0;
  bool streams = false, stays = false;
  /// Whether the left and the right operand are forwarded. In IR, their channels say so.
  std::array<bool, 2> forwards{};
  /// Whether each worker takes the columns that lie in its nearest DRAM channel. In IR, the order says so.
  bool hasAffinity = false;
};

/// How pages pass through a channel.
struct Paging {
  int64_t pageBytes = 0;
  /// How many go through, and how many must be there at once.
  int64_t turns = 0, held = 1;
};

struct LoopNest : Blocking {
  /// `shape` must outlive it.
  LoopNest(const ContractionShape &shape, const Sharding &sharding, const Blocking &blocking);
  LoopNest(const ContractionShape &shape, ComputeOp compute);

  /// Every worker runs the same counts, so that multicast groups stay in step; tiles past the end are skipped.
  int64_t batchesEach() const { return sharding.block[kBatches]; }
  int64_t bandsEach() const { return bandsEach_; }
  /// How many times a panel takes further pages of the left operand.
  int64_t pagedBandsEach() const { return divideUp(bandsEach_, bands); }
  int64_t panelsEach() const { return panelsEach_; }
  int64_t wholeSubblocks() const { return sharding.block[kColumns] / width; }
  int64_t chunks() const { return chunks_; }
  /// A segment is the chunks that are summed over one offset. The vector unit adds up the segments' sums.
  int64_t segments() const { return segments_; }
  int64_t chunksPerSegment() const { return divideUp(chunks_, segments_); }

  /// Whether the matrix unit takes two rows at once, in wide banks (docs/kernels.md).
  bool pairsRows() const { return shape.measuresLeft && !shape.halo && height > 1 && (width == 2 || width == 4); }

  /// Whether a page of the left operand serves several subblocks.
  bool keepsLeft() const { return subblocks * bands > 1 || stays; }
  /// How many times a worker takes its rows of the left operand.
  int64_t leftPasses() const { return batchesEach() * (stays ? 1 : panelsEach()); }
  /// Whether one panel of the right operand serves all of a worker's batches.
  bool spansBatches() const { return shape.isRightCommon && !streams && panelsEach() == 1 && batchesEach() > 1; }
  bool keepsRight() const { return (!streams && bandsEach() > 1) || spansBatches(); }
  /// Whether the norms of a panel stay as long as it does.
  bool keepsRightNorms() const {
    return keepsRight() && subblocks * (shape.measuresRight ? segments() : 1) < kMostPages;
  }
  int64_t panelsFetched() const { return spansBatches() ? 1 : batchesEach() * panelsEach(); }

  const Halo::Patch &patch() const;
  /// The most pages that could be its lead, which are those of the first subblock if nothing else needs them.
  int64_t longestLead() const;
  /// Of the buffer for the lead of so many workers, and how it lies.
  Triple leadTiles(int64_t workers) const { return {workers, lead * depth, width}; }
  Placement leadPlacement(int64_t workers) const {
    return {Space::L1, Sharding::cutting(leadTiles(workers), {workers, 1, 1}, {1, 0, 0})};
  }
  Paging left() const;
  Paging right() const;
  Paging leftNorms() const;
  Paging rightNorms() const;
  /// Of the sums of a subblock's earlier segments.
  int64_t partialBytes() const { return segments() > 1 ? slots() * tileBytesOf(Format::F32) : 0; }

  /// Whether Dst, the patches and the channels' counts of pages allow it.
  bool isPossible(int64_t largestSubblock) const;

  const ContractionShape &shape;
  Sharding sharding;
  /// Such an operand needs no channel, and a right one may have its norms with it.
  bool isLeftInPlace = false, isRightInPlace = false, holdsNorms = false;

private:
  int64_t bandsEach_, panelsEach_, chunks_, segments_;
  mutable std::optional<Halo::Patch> patch_;
};

} // namespace tilewright::sched
