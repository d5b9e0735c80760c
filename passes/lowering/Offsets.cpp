#include "passes/lowering/Offsets.h"

#include "passes/mapping/Formats.h"
#include "passes/mapping/LoneRows.h"

using namespace mlir;

namespace tilewright::tt {

using tensix::Thread;

void commitAfter(KernelBuilder &kernel, bool isBeside, KernelBuilder::Block vectorWork) {
  if (!isBeside)
    vectorWork();
  kernel.emit<tensix::CommitDstOp>();
  if (isBeside)
    kernel.within(&kernel.emit<tensix::BeforePackOp>().getBody().emplaceBlock(), vectorWork);
}

Offsets::Offsets(KernelBuilder &kernel, const BlockPlan &plan, Strips &strips, Feed &left, Feed &right, bool isBeside)
    : kernel_(kernel), plan_(plan), strips_(strips), left_(left), right_(right), isBeside_(isBeside),
      weights_(rightWeightsOf(kernel.generic())), raggedColumns_(kernel.generic().getDomain().back() % kTileSide) {
  auto addFifo = [&](Thread producer, const Paging &paging) {
    return kernel.addFifo(producer, Thread::Unpack, paging.pageBytes, paging.bytes());
  };
  rowFifo_ = addFifo(Thread::Pack, plan.leftNorms());
  if (!plan.holdsNorms())
    columnFifo_ = addFifo(weights_ ? Thread::Reader : Thread::Pack, plan.rightNorms());
}

void Offsets::fetch(const Strip &strip) {
  kernel_.when(weights_ && columnFifo_ ? startsColumns(strip) : 0, [&] {
    Triple tiles = tilesIn(shapeOf(weights_));
    // The first two faces, after the exponents that a block format has.
    int64_t bytes = right_.reader.bytes();
    int64_t used = (bytes + (sharesExponents(right_.reader.format()) ? kTileElements / kFaceSide : 0)) / 2;
    Word page = kernel_.word<tensix::ReserveOp>(columnFifo_);
    kernel_.loop(strips_.columnsOf(strip), [&](Word column) {
      Words top = strips_.rightTileAt(strip, 0);
      top.end()[-2] = top.end()[-2] + column;
      Word tile = right_.reader.sourceTileOf(top);
      Word number = tile / (tiles[kRows] * tiles[kColumns]) * tiles[kColumns] + tile % tiles[kColumns];
      kernel_.emit<tensix::ReadOp>(page + column * bytes, tensix::Space::Dram, right_.reader.format(),
                                   kernel_.parameter(Value(weights_)), number + llvm::product_of(tiles), Word(0),
                                   Word(used));
    });
    kernel_.emit<tensix::PushOp>(columnFifo_);
  });
}

void Offsets::measure(const Strip &strip, Word segment) {
  kernel_.when(strips_.startsRows(strip), [&] { measureRows(strip, segment); });
  kernel_.when(weights_ ? 0 : startsColumns(strip), [&] { measureColumns(strip, segment); });
  rowNorms_ =
      kernel_.front(rowFifo_, plan_.keepsLeft() ? strips_.pagesBefore(segment, strips_.endsRows(strip), segment) : 0);
  if (!columnFifo_) {
    Word top = right_.placeIn(0, 0, 0, strips_.rightTileAt(strip, 0)).address;
    columnNorms_ = top + plan_.shape.depth * right_.pitch() * right_.reader.bytes();
    return;
  }
  Word earlier = !plan_.keepsRightNorms() ? 0 : weights_ ? strip.inPanel : strip.inPanel * plan_.segments() + segment;
  columnNorms_ = kernel_.front(columnFifo_, strips_.pagesBefore(earlier, endsColumns(strip), earlier));
}

void Offsets::measureRows(const Strip &strip, Word segment) {
  int64_t slots = plan_.slots() > kDstSlots / 2 ? kDstSlots : kDstSlots / 2,
          together = slots / (raggedColumns_ ? 2 : 1);
  Word page = kernel_.word<tensix::ReserveOp>(rowFifo_);
  kernel_.loop(plan_.bands, [&](Word inPage) {
    for (int64_t first = 0; first < plan_.height; first += together)
      kernel_.when(strips_.rowExists(strip.row + inPage * plan_.height + first),
                   [&] { measureBand(strip, inPage, segment, first, std::min(first + together, plan_.height), page); });
  });
  kernel_.emit<tensix::PushOp>(rowFifo_);
}

void Offsets::measureBand(const Strip &strip, Word inPage, Word segment, int64_t first, int64_t end, Word norms) {
  Strip band = strip.rowOf(inPage * plan_.height);
  // The ragged tile may be all that the last segment has.
  int64_t before = (plan_.segments() - 1) * plan_.chunksPerSegment() * plan_.depth;
  bool isApart = raggedColumns_ != 0 && plan_.shape.depth - before > 1;
  auto slotOf = [&](int32_t row) { return static_cast<int32_t>(row - first) * (isApart ? 2 : 1); };
  Word isRagged = raggedColumns_ != 0 ? segment == plan_.segments() - 1 : 0;
  auto withSlots = [&](int32_t row, function_ref<void(ArrayRef<int32_t> slots, int64_t filled)> body) {
    std::array slots{slotOf(row), slotOf(row) + 1};
    kernel_.when(
        isRagged, [&] { body(ArrayRef(slots).take_front(isApart ? 2 : 1), raggedColumns_); },
        [&] { body(slots[0], kTileSide); });
  };

  kernel_.useSlots(slotOf(static_cast<int32_t>(end)));
  kernel_.emit<tensix::AcquireDstOp>();
  strips_.unrollRows(band, first, end, [&](const Strip &, int32_t row) {
    withSlots(row,
              [&](ArrayRef<int32_t> slots, int64_t) { kernel_.emit<tensix::ClearOp>(slots.size(), slots.front()); });
  });
  strips_.forEachChunk(segment, [&](Word chunk) {
    Word page = left_.open(strips_.pagesBefore(chunk, strips_.endsRows(strip), segment * plan_.chunksPerSegment()));
    strips_.unrollRows(band, first, end, [&](const Strip &row, int32_t number) {
      Feed::Place place = left_.placeIn(page, inPage, number, strips_.leftTileAt(row, chunk * plan_.depth));
      strips_.withDepth(chunk, isApart, [&](int64_t depth, bool isLast) {
        int32_t last = slotOf(number) + (isApart && isLast ? 1 : 0), slot = depth == 1 ? last : slotOf(number);
        if (const std::optional<PatchReader> &patches = left_.patches)
          kernel_.emit<tensix::WindowSquaresOp>(place.address, place.position, place.x, place.y,
                                                ArrayRef<int32_t>(patches->window()),
                                                ArrayRef<int32_t>(patches->sweeps()), slot, last);
        else
          kernel_.emit<tensix::SquaresOp>(place.address, depth, 0, slot, last);
      });
    });
  });
  commitAfter(kernel_, isBeside_, [&] {
    strips_.unrollRows(band, first, end, [&](const Strip &row, int32_t number) {
      withSlots(number, [&](ArrayRef<int32_t> slots, int64_t filled) {
        withLines(kRows, strips_.resultTileAt(row, 0),
                  [&](int64_t lines) { kernel_.emit<tensix::NormOp>(tensix::Side::Left, slots, lines, filled); });
      });
    });
  });
  strips_.unrollRows(band, first, end, [&](const Strip &, int32_t row) {
    kernel_.emit<tensix::PackOp>(Format::BF16, slotOf(row),
                                 norms + (inPage * plan_.height + row) * plan_.shape.leftTileBytes, false);
  });
  kernel_.emit<tensix::ReleaseDstOp>();
}

void Offsets::measureColumns(const Strip &strip, Word segment) {
  int64_t bytes = right_.reader.bytes();
  bool isTransposed = right_.reader.loadMode() == tensix::LoadMode::Transposed;
  Word norms = kernel_.word<tensix::ReserveOp>(columnFifo_);
  kernel_.when(strips_.columnExists(strip.column), [&] {
    kernel_.emit<tensix::AcquireDstOp>();
    strips_.withWidth(strip, [&](int64_t width) { kernel_.emit<tensix::ClearOp>(width, 0); });
    strips_.forEachChunk(segment, [&](Word chunk) {
      Word earlier = strip.inPanel * plan_.chunks();
      Word page = right_.open(
          strips_.pagesBefore(earlier + chunk, strips_.endsPanel(strip), earlier + segment * plan_.chunksPerSegment()));
      Word first = right_.placeIn(page, 0, 0, strips_.rightTileAt(strip, chunk * plan_.depth)).address;
      strips_.withDepth(chunk, /*tellsLast=*/false, [&](int64_t depth, bool) {
        strips_.unrollColumns(strip, [&](int32_t column) {
          kernel_.emit<tensix::SquaresOp>(first + column * bytes, depth, right_.pitch() - 1, column, column);
        });
      });
    });
    commitAfter(kernel_, isBeside_, [&] {
      strips_.unrollColumns(strip, [&](int32_t column) {
        withLines(kColumns, strips_.resultTileAt(strip, column), [&](int64_t lines) {
          kernel_.emit<tensix::NormOp>(isTransposed ? tensix::Side::TransposedRight : tensix::Side::Right,
                                       ArrayRef(column), lines, kTileSide);
        });
      });
    });
    strips_.unrollColumns(strip, [&](int32_t column) {
      kernel_.emit<tensix::PackOp>(Format::BF16, column, norms + column * bytes, false);
    });
    kernel_.emit<tensix::ReleaseDstOp>();
  });
  kernel_.emit<tensix::PushOp>(columnFifo_);
}

void Offsets::withLines(unsigned axis, const Words &tile, function_ref<void(int64_t)> body) {
  size_t dimension = tile.size() - (axis == kRows ? 2 : 1);
  int64_t extent = kernel_.generic().getDomain()[dimension];
  // A lone row or column is repeated through its tile, if anything reads more than the first.
  int64_t rest = extent > 1 ? extent % kTileSide : axis == kRows ? rowsOf(kernel_.generic()) % kTileSide : 0;
  Word isPadded = rest == 0 ? 0 : extent < kTileSide ? 1 : tile[dimension] == extent / kTileSide;
  kernel_.when(isPadded, [&] { body(rest); }, [&] { body(kTileSide); });
}

void Offsets::raise(const Strip &strip) {
  // Slots that stay empty would be of no use to the vector unit, in this kernel or a later one.
  Word isFull = strips_.rowExists(strip.row + (plan_.height - 1)) & (strips_.columnsOf(strip) == plan_.width);
  kernel_.useSlots(plan_.slots());
  kernel_.when(
      isFull, [&] { kernel_.emit<tensix::ClearOp>(plan_.slots(), 0); },
      [&] {
        strips_.withWidth(strip, [&](int64_t width) {
          strips_.unrollRows(
              strip, [&](const Strip &, int32_t row) { kernel_.emit<tensix::ClearOp>(width, row * plan_.width); });
        });
      });
  apply(strip, 1, 0);
}

void Offsets::lower(const Strip &strip, bool takesAddends) {
  // Lifting the sum clears its last bit, so that what is left when the offsets are gone cannot be minus one unit.
  int32_t lifts = takesAddends || (weights_ && !weights_.getBiases().empty()) ? 2 : 1;
  apply(strip, lifts, lifts + 1);
}

void Offsets::apply(const Strip &strip, int32_t additions, int32_t subtractions) {
  strips_.withWidth(strip, [&](int64_t width) {
    strips_.unrollRows(strip, [&](const Strip &, int32_t row) {
      Word norms = rowNorms_ + (strip.band % plan_.bands * plan_.height + row) * plan_.shape.leftTileBytes;
      kernel_.emit<tensix::OffsetOp>(norms, columnNorms_, right_.reader.format(), right_.reader.loadMode(), width,
                                     additions, subtractions, row * plan_.width);
    });
  });
}

void Offsets::release(const Strip &strip, Word segment) {
  kernel_.when(strips_.endsRows(strip), [&] { kernel_.emit<tensix::PopOp>(rowFifo_); });
  if (!columnFifo_)
    return;
  kernel_.when(endsColumns(strip) & (weights_ ? segment == plan_.segments() - 1 : 1),
               [&] { kernel_.emit<tensix::PopOp>(columnFifo_); });
}

} // namespace tilewright::tt
