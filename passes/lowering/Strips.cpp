#include "passes/lowering/Strips.h"

using namespace mlir;

namespace tilewright::tt {

Strips::Strips(KernelBuilder &kernel, const BlockPlan &plan, const std::array<Word, 3> &parts)
    : kernel_(kernel), plan_(plan), counts_{plan.batchesEach(), plan.panelsEach(), plan.bandsEach(), plan.strips},
      own_(shareAt(plan.deal, plan.shape.tiles(), parts)) {
  // Were all at the same batch, the few workers that hold it would serve them all.
  if (plan.spansBatches() && !kernel.isChain())
    firstBatch_ = parts[kRows] * plan.batchesEach() / plan.deal.parts[kRows];
  // Nor should all be at the same few channels of DRAM.
  if (spaceOf(Access::of(kernel.generic().getInputs()[1]).source) == tensix::Space::Dram)
    firstStrip_ = parts[kColumns] * plan.stripStagger();
}

Strip Strips::at(ArrayRef<Word> place) const {
  return {place[0], place[2], place[2] * plan_.height, place[3], columnOf(place[1] * plan_.strips + place[3])};
}

void Strips::forEach(function_ref<void(const Strip &, Word, Word)> body) {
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

Word Strips::rowExists(Word row) const {
  int64_t asked = static_cast<int64_t>(llvm::alignTo(plan_.bandsEach(), plan_.bands)) * plan_.height;
  return own_.count[kRows].known() == asked ? 1 : row < own_.count[kRows];
}

bool Strips::hasAllColumns() const {
  return own_.count[kColumns].known() == plan_.panelsEach() * plan_.strips * plan_.width;
}

Word Strips::columnsOf(const Strip &strip) const {
  return hasAllColumns() ? plan_.width : min(plan_.width, own_.count[kColumns] - strip.column);
}

Word Strips::endsRows(const Strip &strip) const {
  auto bandsLeft = [&] { return plan_.bandsEach() - 1 - strip.band; };
  return (strip.inPanel == plan_.strips - 1) &
         (kernel_.choose(strip.band % plan_.bands < plan_.bands - 1, bandsLeft, 0) == 0);
}

Word Strips::startsPanel(const Strip &strip) const {
  return (plan_.keepsRight() ? strip.band == 0 : 1) & (plan_.spansBatches() ? strip.batch == 0 : 1);
}

Word Strips::endsPanel(const Strip &strip) const {
  return (plan_.keepsRight() ? strip.band == plan_.bandsEach() - 1 : 1) &
         (plan_.spansBatches() ? strip.batch == own_.count[kBatches] - 1 : 1);
}

/// A narrower strip comes last for all, or the others would wait.
Word Strips::columnOf(Word turn) const {
  int64_t whole = plan_.wholeStrips();
  auto rotated = [&] { return kernel_.rotated(turn, firstStrip_, whole); };
  bool hasRest = whole < plan_.panelsEach() * plan_.strips && firstStrip_.known() != 0;
  return kernel_.choose(hasRest ? turn < whole : 1, rotated, turn) * plan_.width;
}

Words Strips::tileAt(const Strip &strip, std::initializer_list<Word> matrix) const {
  Words tile = delinearize(own_.first[kBatches] + batchOf(strip), kernel_.generic().getDomain().drop_back(3));
  tile.append(matrix);
  return tile;
}

Words Strips::leftTileAt(const Strip &strip, Word step) const {
  return tileAt(strip, {own_.first[kRows] + strip.row, 0, step});
}

Words Strips::rightTileAt(const Strip &strip, Word step) const {
  return tileAt(strip, {0, own_.first[kColumns] + strip.column, step});
}

Words Strips::resultTileAt(const Strip &strip, Word slot) const {
  return tileAt(strip, {own_.first[kRows] + strip.row, own_.first[kColumns] + strip.column + slot});
}

ResultTile Strips::resultAt(const Strip &strip, Word slot) const {
  const Triple &each = plan_.deal.each;
  Word rows = (own_.first[kBatches] + batchOf(strip)) * plan_.shape.rows + own_.first[kRows] + strip.row;
  return {rows * plan_.shape.columns + own_.first[kColumns] + strip.column + slot,
          (batchOf(strip) * each[kRows] + strip.row) * each[kColumns] + strip.column + slot};
}

void Strips::forEachRow(const Strip &strip, function_ref<void(const Strip &, Word)> body) {
  kernel_.loop(plan_.height, [&](Word number) {
    Strip row = strip.rowOf(number);
    kernel_.when(exists(row), [&] { body(row, number * plan_.width); });
  });
}

void Strips::forEachTile(const Strip &strip, function_ref<void(const Words &, Word)> body) {
  forEachRow(strip, [&](const Strip &row, Word firstSlot) {
    kernel_.loop(columnsOf(row), [&](Word column) { body(resultTileAt(row, column), firstSlot + column); });
  });
}

void Strips::unrollRows(const Strip &strip, int64_t first, int64_t end,
                        function_ref<void(const Strip &, int32_t)> body) {
  for (auto number = static_cast<int32_t>(first); number < end; ++number) {
    Strip row = strip.rowOf(number);
    kernel_.when(number == first ? 1 : rowExists(row.row), [&] { body(row, number); });
  }
}

void Strips::unrollColumns(const Strip &strip, function_ref<void(int32_t)> body) {
  for (int32_t column = 0; column < plan_.width; ++column)
    kernel_.when(column == 0 ? 1 : columnExists(strip.column + column), [&] { body(column); });
}

void Strips::forEachSlot(const Strip &strip, function_ref<void(const Strip &, int32_t, int32_t)> body) {
  unrollRows(strip, [&](const Strip &row, int32_t number) {
    unrollColumns(strip,
                  [&](int32_t column) { body(row, column, number * static_cast<int32_t>(plan_.width) + column); });
  });
}

void Strips::withWidth(const Strip &strip, function_ref<void(int64_t)> body) {
  // A worker has a whole share of the columns, or what is left for the last.
  int64_t each = std::min(plan_.deal.each[kColumns], plan_.shape.columns);
  llvm::SmallSetVector<int64_t, 3> widths;
  for (int64_t width : {std::min(plan_.width, each), each % plan_.width, plan_.shape.columns % each % plan_.width})
    if (width > 0)
      widths.insert(width);
  Word columns = columnsOf(strip);
  auto pick = [&](auto self, ArrayRef<int64_t> rest) -> void {
    kernel_.when(
        rest.size() == 1 ? 1 : columns == rest.front(), [&] { body(rest.front()); },
        [&] { self(self, rest.drop_front()); });
  };
  pick(pick, widths.getArrayRef());
}

void Strips::withDepth(Word chunk, bool tellsLast, function_ref<void(int64_t, bool)> body) {
  int64_t last = plan_.shape.depth - (plan_.chunks() - 1) * plan_.depth;
  kernel_.when(
      last == plan_.depth && !tellsLast ? 1 : chunk < plan_.chunks() - 1, [&] { body(plan_.depth, false); },
      [&] { body(last, true); });
}

void Strips::forEachChunk(Word segment, function_ref<void(Word)> body) {
  Word first = segment * plan_.chunksPerSegment();
  kernel_.loop(first, min(first + plan_.chunksPerSegment(), plan_.chunks()), 1, body);
}

Word Strips::pagesBefore(Word earlier, Word isLastUse, Word freed) const {
  return kernel_.choose(isLastUse, [&] { return earlier - freed; }, earlier);
}

} // namespace tilewright::tt
