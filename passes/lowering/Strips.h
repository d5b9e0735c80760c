#pragma once

// The order in which a worker goes through its share of a contraction, and where each step's tiles lie.

#include "passes/lowering/Dst.h"
#include "passes/mapping/Blocking.h"

namespace tilewright::tt {

/// The tiles that are in Dst together, or one row of them. Rows and columns count from the worker's first.
struct Strip {
  Word batch, band, row, inPanel, column;

  Strip rowOf(Word number) const { return {batch, band, row + number, inPanel, column}; }
};

/// All workers make the same trips, which keeps multicast groups in step, and skip the work on tiles past the end.
class Strips {
public:
  Strips(KernelBuilder &kernel, const BlockPlan &plan, const std::array<Word, 3> &parts);

  /// Gives `body` each strip with its number, and whether it is the last.
  void forEach(llvm::function_ref<void(const Strip &, Word number, Word isLast)> body);
  Strip numbered(Word number) const { return at(delinearize(number, counts_)); }

  Word rowExists(Word row) const;
  Word columnExists(Word column) const { return hasAllColumns() ? 1 : column < own_.count[kColumns]; }
  Word columnsOf(const Strip &strip) const;
  Word exists(const Strip &strip) const { return rowExists(strip.row) & columnExists(strip.column); }

  /// Whether this is the first, or the last, strip that needs its pages of the left factor, or of the right one.
  Word startsRows(const Strip &strip) const { return (strip.inPanel == 0) & (strip.band % plan_.bands == 0); }
  Word endsRows(const Strip &strip) const;
  Word startsPanel(const Strip &strip) const;
  Word endsPanel(const Strip &strip) const;

  Words leftTileAt(const Strip &strip, Word step) const;
  Words rightTileAt(const Strip &strip, Word step) const;
  Words resultTileAt(const Strip &strip, Word slot) const;
  ResultTile resultAt(const Strip &strip, Word slot) const;

  /// The reader's and writer's parts are loops, but a slot's number must be known, so the rest is unrolled.
  void forEachRow(const Strip &strip, llvm::function_ref<void(const Strip &row, Word firstSlot)> body);
  void forEachTile(const Strip &strip, llvm::function_ref<void(const Words &tile, Word slot)> body);
  /// Over the rows from `first` up to `end` that exist. The very first must.
  void unrollRows(const Strip &strip, int64_t first, int64_t end,
                  llvm::function_ref<void(const Strip &row, int32_t number)> body);
  void unrollRows(const Strip &strip, llvm::function_ref<void(const Strip &row, int32_t number)> body) {
    unrollRows(strip, 0, plan_.height, body);
  }
  void unrollColumns(const Strip &strip, llvm::function_ref<void(int32_t column)> body);
  void forEachSlot(const Strip &strip, llvm::function_ref<void(const Strip &row, int32_t column, int32_t slot)> body);

  /// Runs `body` with the number of columns of a strip that exists.
  void withWidth(const Strip &strip, llvm::function_ref<void(int64_t)> body);
  /// Runs `body` with the depth of `chunk` in tiles, and whether it is the last, if that makes a difference.
  void withDepth(Word chunk, bool tellsLast, llvm::function_ref<void(int64_t depth, bool isLast)> body);
  void forEachChunk(Word segment, llvm::function_ref<void(Word chunk)> body);
  /// How many pages lie before one that has `earlier` ones in its FIFO, of which `freed` are gone in their `isLastUse`.
  Word pagesBefore(Word earlier, Word isLastUse, Word freed) const;

private:
  Strip at(llvm::ArrayRef<Word> place) const;
  bool hasAllColumns() const;
  Word columnOf(Word turn) const;
  Word batchOf(const Strip &strip) const { return kernel_.rotated(strip.batch, firstBatch_, own_.count[kBatches]); }
  Words tileAt(const Strip &strip, std::initializer_list<Word> matrix) const;

  KernelBuilder &kernel_;
  const BlockPlan &plan_;
  Shape counts_;
  Share own_;
  Word firstBatch_ = 0, firstStrip_ = 0;
};

} // namespace tilewright::tt
