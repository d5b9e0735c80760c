#pragma once

// The offsets that exclude the matrix unit's erratum (docs/numerics.md, "The erratum"). Each result's is the product of
// bounds on the norms of its left row and its right column. A norm is worked out when its factor's pages first arrive,
// unless it was packed with weights, and is kept as long as they are.

#include "passes/lowering/Feed.h"
#include "passes/lowering/Strips.h"

namespace tilewright::tt {

/// Hands the section of Dst to the pack thread, with vector work that the pack thread does if it `isBeside` the math.
void commitAfter(KernelBuilder &kernel, bool isBeside, KernelBuilder::Block vectorWork);

class Offsets {
public:
  /// The vector unit is the pack thread's if it works `isBeside` the matrix unit.
  Offsets(KernelBuilder &kernel, const BlockPlan &plan, Strips &strips, Feed &left, Feed &right, bool isBeside);

  /// The reader's part.
  void fetch(const Strip &strip);
  /// Comes before a segment's section of Dst is acquired.
  void measure(const Strip &strip, Word segment);
  /// Starts the sums of a segment from their offsets.
  void raise(const Strip &strip);
  /// Takes the offsets off again, leaving sums to which the matrix unit can safely add if `takesAddends`.
  void lower(const Strip &strip, bool takesAddends);
  void release(const Strip &strip, Word segment);

private:
  void measureRows(const Strip &strip, Word segment);
  void measureBand(const Strip &strip, Word inPage, Word segment, int64_t first, int64_t end, Word norms);
  void measureColumns(const Strip &strip, Word segment);
  /// Runs `body` with how many rows or columns of a tile of the results are no padding.
  void withLines(unsigned axis, const Words &tile, llvm::function_ref<void(int64_t)> body);
  void apply(const Strip &strip, int32_t additions, int32_t subtractions);
  Word startsColumns(const Strip &strip) const { return plan_.keepsRightNorms() ? strips_.startsPanel(strip) : 1; }
  Word endsColumns(const Strip &strip) const { return plan_.keepsRightNorms() ? strips_.endsPanel(strip) : 1; }

  KernelBuilder &kernel_;
  const BlockPlan &plan_;
  Strips &strips_;
  Feed &left_, &right_;
  bool isBeside_;
  WeightsOp weights_;
  /// How many columns of the left factor's last tile are no padding, if it has any. Its squares need a slot of their
  /// own.
  int64_t raggedColumns_;
  mlir::Value rowFifo_, columnFifo_;
  /// The open pages.
  Word rowNorms_, columnNorms_;
};

} // namespace tilewright::tt
