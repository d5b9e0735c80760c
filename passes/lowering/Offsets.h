#pragma once

// The offsets that exclude the matrix unit's erratum (docs/numerics.md, "The erratum"). Each result's is the product of
// bounds on the norms of its left row and its right column. A norm is worked out when its operand's pages first arrive,
// unless it was packed with weights, and is kept as long as they are.

#include "passes/lowering/Feed.h"
#include "passes/lowering/Subblocks.h"

namespace tilewright::sched {

/// Hands the section of Dst to the pack thread, with vector work that the pack thread does if it `isBeside` the math.
void commitAfter(KernelBuilder &kernel, bool isBeside, KernelBuilder::Block vectorWork);

class Offsets {
public:
  /// The vector unit is the pack thread's if it works `isBeside` the matrix unit.
  Offsets(KernelBuilder &kernel, const LoopNest &nest, Subblocks &subblocks, Feed &left, Feed &right, bool isBeside);

  /// The reader's part.
  void fetch(const Subblock &subblock);
  /// Comes before a segment's section of Dst is acquired.
  void measure(const Subblock &subblock, Word segment);
  /// Starts the cleared sums of a segment from their offsets.
  void raise(const Subblock &subblock);
  /// Takes the offsets off again, leaving sums to which the matrix unit can safely add if `takesAddends`.
  void lower(const Subblock &subblock, bool takesAddends);
  void release(const Subblock &subblock, Word segment);

private:
  void measureRows(const Subblock &subblock, Word segment);
  void measureBand(const Subblock &subblock, Word inPage, Word segment, int64_t first, int64_t end, Word norms);
  void measureColumns(const Subblock &subblock, Word segment);
  /// Runs `body` with how many rows or columns of a tile of the results are no padding.
  void withLines(unsigned axis, const Words &tile, llvm::function_ref<void(int64_t)> body);
  void apply(const Subblock &subblock, int32_t additions, int32_t subtractions);
  Word startsColumns(const Subblock &subblock) const {
    return nest_.keepsRightNorms() ? subblocks_.startsPanel(subblock) : 1;
  }
  Word endsColumns(const Subblock &subblock) const {
    return nest_.keepsRightNorms() ? subblocks_.endsPanel(subblock) : 1;
  }

  KernelBuilder &kernel_;
  const LoopNest &nest_;
  Subblocks &subblocks_;
  Feed &left_, &right_;
  bool isBeside_;
  WeightsOp weights_;
  /// How many columns of the left operand's last tile are no padding, if it has any. Its squares need a slot of their
  /// own.
  int64_t raggedColumns_;
  mlir::Value rowFifo_, columnFifo_;
  /// The open pages.
  Word rowNorms_, columnNorms_;
};

} // namespace tilewright::sched
