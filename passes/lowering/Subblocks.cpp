#include "passes/lowering/Subblocks.h"

using namespace mlir;

namespace tilewright::sched {

Subblocks::Subblocks(KernelBuilder &kernel, const LoopNest &nest, const std::array<Word, 3> &parts)
    : kernel_(kernel), nest_(nest), counts_{nest.batchesEach(), nest.panelsEach(), nest.bandsEach(), nest.subblocks},
      own_(shareAt(nest.sharding, nest.shape.tiles(), parts)) {
  OrderAttr order = kernel.compute().getOrder();
  if (order.getBatches())
    firstBatch_ = parts[kRows] * nest.batchesEach() / nest.sharding.parts[kRows];
  firstSubblock_ = nest.wholeSubblocks() == 0 ? 0 : parts[kColumns] * order.getSubblocks();
  if (!nest.hasAffinity)
    return;
  columnStep_ = nest.sharding.parts[kColumns];
  own_.first[kColumns] = kernel.word<tensix::WorkerByBankOp>();
  if (nest.shape.columns % columnStep_ != 0)
    own_.count[kColumns] = (nest.shape.columns + columnStep_ - 1 - own_.first[kColumns]) / columnStep_;
}

Subblock Subblocks::at(ArrayRef<Word> place) const {
  return {
      place[0], place[1], place[2], place[2] * nest_.height, place[3], columnOf(place[1] * nest_.subblocks + place[3])};
}

void Subblocks::forEach(function_ref<void(const Subblock &, Word, Word)> body) {
  kernel_.loopAlong(kBatches, own_.count[kBatches], [&](Word batch) {
    kernel_.loop(counts_[1], [&](Word panel) {
      kernel_.loopAlong(kRows, counts_[2], [&](Word band) {
        kernel_.loop(counts_[3], [&](Word inPanel) {
          Word number = ((batch * counts_[1] + panel) * counts_[2] + band) * counts_[3] + inPanel;
          body(at({batch, panel, band, inPanel}), number,
               number == own_.count[kBatches] * (counts_[1] * counts_[2] * counts_[3]) - 1);
        });
      });
    });
  });
}

Word Subblocks::rowExists(Word row) const {
  int64_t asked = static_cast<int64_t>(llvm::alignTo(nest_.bandsEach(), nest_.bands)) * nest_.height;
  return own_.count[kRows].known() == asked ? 1 : row < own_.count[kRows];
}

bool Subblocks::hasAllColumns() const {
  return own_.count[kColumns].known() == nest_.panelsEach() * nest_.subblocks * nest_.width;
}

Word Subblocks::columnsOf(const Subblock &subblock) const {
  return hasAllColumns() ? nest_.width : min(nest_.width, own_.count[kColumns] - subblock.column);
}

Word Subblocks::endsRows(const Subblock &subblock) const {
  auto bandsLeft = [&] { return nest_.bandsEach() - 1 - subblock.band; };
  return (subblock.inPanel == nest_.subblocks - 1) & (nest_.stays ? subblock.panel == nest_.panelsEach() - 1 : 1) &
         (kernel_.choose(subblock.band % nest_.bands < nest_.bands - 1, bandsLeft, 0) == 0);
}

Word Subblocks::bandsKept(const Subblock &subblock) const {
  return kernel_.choose(
      nest_.stays ? subblock.panel < nest_.panelsEach() - 1 : 0, [&] { return subblock.band / nest_.bands; }, 0);
}

Word Subblocks::startsPanel(const Subblock &subblock) const {
  return (nest_.keepsRight() ? subblock.band == 0 : 1) & (nest_.spansBatches() ? subblock.batch == 0 : 1);
}

Word Subblocks::endsPanel(const Subblock &subblock) const {
  return (nest_.keepsRight() ? subblock.band == nest_.bandsEach() - 1 : 1) &
         (nest_.spansBatches() ? subblock.batch == own_.count[kBatches] - 1 : 1);
}

Word Subblocks::followsLead(const Subblock &subblock, Word chunk) const {
  if (nest_.lead == 0)
    return 1;
  Word later = subblock.batch + subblock.panel + subblock.band + subblock.inPanel;
  return nest_.lead - 1 < later * nest_.chunks() + chunk;
}

/// A narrower subblock comes last for all, or the others would wait.
Word Subblocks::columnOf(Word turn) const {
  int64_t whole = nest_.wholeSubblocks();
  auto rotated = [&] { return kernel_.rotated(turn, firstSubblock_, whole); };
  bool hasRest = whole < nest_.panelsEach() * nest_.subblocks && firstSubblock_.known() != 0;
  return kernel_.choose(hasRest ? turn < whole : 1, rotated, turn) * nest_.width;
}

Words Subblocks::tileAt(const Subblock &subblock, std::initializer_list<Word> matrix) const {
  Words tile = delinearize(own_.first[kBatches] + batchOf(subblock), kernel_.generic().getDomain().drop_back(3));
  tile.append(matrix);
  return tile;
}

Words Subblocks::leftTileAt(const Subblock &subblock, Word step) const {
  return tileAt(subblock, {own_.first[kRows] + subblock.row, 0, step});
}

Words Subblocks::rightTileAt(const Subblock &subblock, Word step) const {
  return tileAt(subblock, {0, placeOf(subblock.column), step});
}

Words Subblocks::resultTileAt(const Subblock &subblock, Word slot) const {
  return tileAt(subblock, {own_.first[kRows] + subblock.row, placeOf(subblock.column + slot)});
}

ResultTile Subblocks::resultAt(const Subblock &subblock, Word slot) const {
  const Triple &each = nest_.sharding.block;
  Word rows = (own_.first[kBatches] + batchOf(subblock)) * nest_.shape.rows + own_.first[kRows] + subblock.row;
  return {rows * nest_.shape.columns + placeOf(subblock.column + slot),
          (batchOf(subblock) * each[kRows] + subblock.row) * each[kColumns] + subblock.column + slot};
}

void Subblocks::forEachRow(const Subblock &subblock, function_ref<void(const Subblock &, Word)> body) {
  kernel_.loop(nest_.height, [&](Word number) {
    Subblock row = subblock.rowOf(number);
    kernel_.when(exists(row), [&] { body(row, number * nest_.width); });
  });
}

void Subblocks::forEachTile(const Subblock &subblock, function_ref<void(const Words &, Word)> body) {
  forEachRow(subblock, [&](const Subblock &row, Word firstSlot) {
    kernel_.loop(columnsOf(row), [&](Word column) { body(resultTileAt(row, column), firstSlot + column); });
  });
}

void Subblocks::unrollRows(const Subblock &subblock, int64_t first, int64_t end,
                           function_ref<void(const Subblock &, int32_t)> body) {
  for (auto number = static_cast<int32_t>(first); number < end; ++number) {
    Subblock row = subblock.rowOf(number);
    kernel_.when(number == first ? 1 : rowExists(row.row), [&] { body(row, number); });
  }
}

void Subblocks::unrollColumns(const Subblock &subblock, function_ref<void(int32_t)> body) {
  for (int32_t column = 0; column < nest_.width; ++column)
    kernel_.when(column == 0 ? 1 : columnExists(subblock.column + column), [&] { body(column); });
}

void Subblocks::forEachSlot(const Subblock &subblock, function_ref<void(const Subblock &, int32_t, int32_t)> body) {
  unrollRows(subblock, [&](const Subblock &row, int32_t number) {
    unrollColumns(subblock,
                  [&](int32_t column) { body(row, column, number * static_cast<int32_t>(nest_.width) + column); });
  });
}

void Subblocks::clear(const Subblock &subblock) {
  // Slots that stay empty would be of no use to the vector unit, in this kernel or a later one.
  Word isFull = rowExists(subblock.row + (nest_.height - 1)) & (columnsOf(subblock) == nest_.width);
  kernel_.useSlots(nest_.slots());
  kernel_.when(
      isFull, [&] { kernel_.emit<tensix::ClearOp>(nest_.slots(), 0); },
      [&] {
        withWidth(subblock, [&](int64_t width) {
          unrollRows(subblock,
                     [&](const Subblock &, int32_t row) { kernel_.emit<tensix::ClearOp>(width, row * nest_.width); });
        });
      });
}

void Subblocks::withWidth(const Subblock &subblock, function_ref<void(int64_t)> body) {
  // A worker has a whole share of the columns, or what is left for the last.
  int64_t each = std::min(nest_.sharding.block[kColumns], nest_.shape.columns);
  llvm::SmallSetVector<int64_t, 3> widths;
  for (int64_t width : {std::min(nest_.width, each), each % nest_.width, nest_.shape.columns % each % nest_.width})
    if (width > 0)
      widths.insert(width);
  Word columns = columnsOf(subblock);
  auto pick = [&](auto self, ArrayRef<int64_t> rest) -> void {
    kernel_.when(
        rest.size() == 1 ? 1 : columns == rest.front(), [&] { body(rest.front()); },
        [&] { self(self, rest.drop_front()); });
  };
  pick(pick, widths.getArrayRef());
}

void Subblocks::withDepth(Word chunk, bool tellsLast, function_ref<void(int64_t, bool)> body) {
  int64_t last = nest_.shape.depth - (nest_.chunks() - 1) * nest_.depth;
  kernel_.when(
      last == nest_.depth && !tellsLast ? 1 : chunk < nest_.chunks() - 1, [&] { body(nest_.depth, false); },
      [&] { body(last, true); });
}

void Subblocks::forEachChunk(Word segment, function_ref<void(Word)> body) {
  Word first = segment * nest_.chunksPerSegment();
  kernel_.loop(first, min(first + nest_.chunksPerSegment(), nest_.chunks()), 1, body);
}

Word Subblocks::pagesBefore(Word earlier, Word isLastUse, Word freed) const {
  return kernel_.choose(isLastUse, [&] { return earlier - freed; }, earlier);
}

} // namespace tilewright::sched
