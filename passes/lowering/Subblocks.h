#pragma once

// The order in which a worker goes through its share of a contraction, and where each step's tiles lie.

#include "passes/lowering/Dst.h"
#include "tilewright/sched/LoopNest.h"

namespace tilewright::sched {

/// The tiles that are in Dst together, or one row of them. Rows and columns count from the worker's first.
struct Subblock {
  Word batch, panel, band, row, inPanel, column;

  Subblock rowOf(Word number) const { return {batch, panel, band, row + number, inPanel, column}; }
};

/// All workers make the same trips, which keeps multicast groups in step, and skip the work on tiles past the end.
class Subblocks {
public:
  Subblocks(KernelBuilder &kernel, const LoopNest &nest, const std::array<Word, 3> &parts);

  /// Gives `body` each subblock with its number, and whether it is the last.
  void forEach(llvm::function_ref<void(const Subblock &, Word number, Word isLast)> body);
  Subblock numbered(Word number) const { return at(delinearize(number, counts_)); }

  Word hasBatches() const { return 0 < own_.count[kBatches]; }
  Word rowExists(Word row) const;
  Word columnExists(Word column) const { return hasAllColumns() ? 1 : column < own_.count[kColumns]; }
  Word columnsOf(const Subblock &subblock) const;
  Word exists(const Subblock &subblock) const { return rowExists(subblock.row) & columnExists(subblock.column); }

  /// Whether this is the first, or the last, subblock that needs its pages of the left operand, or of the right one.
  Word startsRows(const Subblock &subblock) const {
    return (subblock.inPanel == 0) & (subblock.band % nest_.bands == 0) & (nest_.stays ? subblock.panel == 0 : 1);
  }
  Word endsRows(const Subblock &subblock) const;
  /// How many earlier bands still have their pages of the left operand.
  Word bandsKept(const Subblock &subblock) const;
  /// The first subblock of the next panel.
  Subblock nextPanel(const Subblock &subblock) const { return at({subblock.batch, subblock.panel + 1, 0, 0}); }
  Word startsPanel(const Subblock &subblock) const;
  Word endsPanel(const Subblock &subblock) const;
  /// Whether a page of the right operand comes through its channel.
  Word followsLead(const Subblock &subblock, Word chunk) const;

  Words leftTileAt(const Subblock &subblock, Word step) const;
  Words rightTileAt(const Subblock &subblock, Word step) const;
  Words resultTileAt(const Subblock &subblock, Word slot) const;
  ResultTile resultAt(const Subblock &subblock, Word slot) const;

  /// The reader's and writer's parts are loops, but a slot's number must be known, so the rest is unrolled.
  void forEachRow(const Subblock &subblock, llvm::function_ref<void(const Subblock &row, Word firstSlot)> body);
  void forEachTile(const Subblock &subblock, llvm::function_ref<void(const Words &tile, Word slot)> body);
  /// Over the rows from `first` up to `end` that exist. The very first must.
  void unrollRows(const Subblock &subblock, int64_t first, int64_t end,
                  llvm::function_ref<void(const Subblock &row, int32_t number)> body);
  void unrollRows(const Subblock &subblock, llvm::function_ref<void(const Subblock &row, int32_t number)> body) {
    unrollRows(subblock, 0, nest_.height, body);
  }
  void unrollColumns(const Subblock &subblock, llvm::function_ref<void(int32_t column)> body);
  void forEachSlot(const Subblock &subblock,
                   llvm::function_ref<void(const Subblock &row, int32_t column, int32_t slot)> body);

  /// Has the matrix unit zero the slots.
  void clear(const Subblock &subblock);

  /// Runs `body` with the number of columns of a subblock that exists.
  void withWidth(const Subblock &subblock, llvm::function_ref<void(int64_t)> body);
  /// Runs `body` with the depth of `chunk` in tiles, and whether it is the last, if that makes a difference.
  void withDepth(Word chunk, bool tellsLast, llvm::function_ref<void(int64_t depth, bool isLast)> body);
  void forEachChunk(Word segment, llvm::function_ref<void(Word chunk)> body);
  /// How many pages lie before one that has `earlier` ones in its FIFO, of which `freed` are gone in their `isLastUse`.
  Word pagesBefore(Word earlier, Word isLastUse, Word freed) const;

private:
  Subblock at(llvm::ArrayRef<Word> place) const;
  bool hasAllColumns() const;
  Word columnOf(Word turn) const;
  /// Among all columns.
  Word placeOf(Word column) const { return own_.first[kColumns] + column * columnStep_; }
  Word batchOf(const Subblock &subblock) const {
    return kernel_.rotated(subblock.batch, firstBatch_, own_.count[kBatches]);
  }
  Words tileAt(const Subblock &subblock, std::initializer_list<Word> matrix) const;

  KernelBuilder &kernel_;
  const LoopNest &nest_;
  Shape counts_;
  Share own_;
  int64_t columnStep_ = 1;
  Word firstBatch_ = 0, firstSubblock_ = 0;
};

} // namespace tilewright::sched
