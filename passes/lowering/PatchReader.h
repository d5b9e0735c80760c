#pragma once

#include "passes/lowering/KernelBuilder.h"
#include "tilewright/tt/Halo.h"

namespace tilewright::sched {

/// Emits the reader's code that lays a patch in L1, and says where the unpacker finds each window in it.
class PatchReader {
public:
  /// A patch serves `height` rows of `depth` tiles.
  PatchReader(KernelBuilder &kernel, mlir::OpOperand &operand, const Halo &halo, int64_t height, int64_t depth);

  const Halo::Patch &patch() const { return patch_; }
  /// Whether one patch serves all steps of a reduction.
  bool servesAllSteps() const { return halo_.steps != 0; }
  /// Reads tile columns `from` up to `to` of the patch that starts with `tile`.
  void read(llvm::ArrayRef<Word> tile, Word from, Word to, Word local);

  /// Where the unpacker finds a window; the operands of `tensix.window_load`.
  struct Place {
    Word address, position, x, y;
  };
  /// Of the window for `tile`, which lies `below` the tile that the patch at `local` starts with.
  Place placeOf(llvm::ArrayRef<Word> tile, Word below, Word local);
  llvm::SmallVector<int32_t> window() const;
  llvm::SmallVector<int32_t> sweeps() const;

private:
  /// At the start of `tile`, but in the view's row `position`.
  Word evaluate(mlir::AffineExpr expression, llvm::ArrayRef<Word> tile, Word position);

  KernelBuilder &kernel_;
  Access access_;
  TileAxes axes_;
  Halo halo_;
  Halo::Patch patch_;
  int64_t height_;
  /// Rows are counted from so many before the source's first, which keeps them positive.
  int64_t margin_;
};

} // namespace tilewright::sched
