#include "passes/lowering/Offsets.h"

#include "tilewright/tt/Formats.h"

using namespace mlir;

namespace tilewright::sched {

using tensix::Thread;

void commitAfter(KernelBuilder &kernel, bool isBeside, KernelBuilder::Block vectorWork) {
  if (!isBeside)
    vectorWork();
  kernel.emit<tensix::CommitDstOp>();
  if (isBeside)
    kernel.within(&kernel.emit<tensix::BeforePackOp>().getBody().emplaceBlock(), vectorWork);
}

Offsets::Offsets(KernelBuilder &kernel, const LoopNest &nest, Subblocks &subblocks, Feed &left, Feed &right,
                 bool isBeside)
    : kernel_(kernel), nest_(nest), subblocks_(subblocks), left_(left), right_(right), isBeside_(isBeside),
      weights_(rightWeightsOf(kernel.generic())), raggedColumns_(kernel.generic().getDomain().back() % kTileSide) {
  rowFifo_ = kernel.addFifo(Cargo::LeftNorms, Thread::Pack, Thread::Unpack, nest.leftNorms().pageBytes);
  if (!nest.holdsNorms)
    columnFifo_ = kernel.addFifo(Cargo::RightNorms, weights_ ? Thread::Reader : Thread::Pack, Thread::Unpack,
                                 nest.rightNorms().pageBytes);
}

void Offsets::fetch(const Subblock &subblock) {
  ChannelOp channel = findChannel(kernel_.compute(), Cargo::RightNorms);
  kernel_.when(weights_ && columnFifo_ && channel ? startsColumns(subblock) : 0, [&] {
    Triple tiles = tilesIn(shapeOf(weights_));
    // The first two faces, after the exponents that a block format has.
    int64_t bytes = right_.reader.bytes();
    int64_t used = (bytes + (sharesExponents(right_.reader.format()) ? kTileElements / kFaceSide : 0)) / 2;
    Word page = kernel_.word<tensix::ReserveOp>(columnFifo_);
    kernel_.loop(subblocks_.columnsOf(subblock), [&](Word column) {
      Words top = subblocks_.rightTileAt(subblock, 0);
      top.end()[-2] = top.end()[-2] + column;
      Word tile = right_.reader.sourceTileOf(top);
      Word number = tile / (tiles[kRows] * tiles[kColumns]) * tiles[kColumns] + tile % tiles[kColumns];
      kernel_.emit<tensix::ReadOp>(page + column * bytes, tensix::Space::Dram, right_.reader.format(),
                                   kernel_.parameter(channel.getFrom()), number + llvm::product_of(tiles), Word(0),
                                   Word(used));
    });
    kernel_.emit<tensix::PushOp>(columnFifo_);
  });
}

void Offsets::measure(const Subblock &subblock, Word segment) {
  kernel_.when(subblocks_.startsRows(subblock), [&] { measureRows(subblock, segment); });
  kernel_.when(weights_ ? 0 : startsColumns(subblock), [&] { measureColumns(subblock, segment); });
  rowNorms_ = kernel_.front(rowFifo_, nest_.keepsLeft()
                                          ? subblocks_.bandsKept(subblock) * nest_.segments() +
                                                subblocks_.pagesBefore(segment, subblocks_.endsRows(subblock), segment)
                                          : 0);
  if (!columnFifo_) {
    Word top = right_.placeIn(0, 0, 0, subblocks_.rightTileAt(subblock, 0)).address;
    columnNorms_ = top + nest_.shape.depth * right_.pitch() * right_.reader.bytes();
    return;
  }
  Word earlier = !nest_.keepsRightNorms() ? 0
                 : weights_               ? subblock.inPanel
                                          : subblock.inPanel * nest_.segments() + segment;
  columnNorms_ = kernel_.front(columnFifo_, subblocks_.pagesBefore(earlier, endsColumns(subblock), earlier));
}

void Offsets::measureRows(const Subblock &subblock, Word segment) {
  int64_t slots = nest_.slots() > kDstSlots / 2 ? kDstSlots : kDstSlots / 2,
          together = slots / (raggedColumns_ ? 2 : 1);
  Word page = kernel_.word<tensix::ReserveOp>(rowFifo_);
  kernel_.loop(nest_.bands, [&](Word inPage) {
    for (int64_t first = 0; first < nest_.height; first += together)
      kernel_.when(subblocks_.rowExists(subblock.row + inPage * nest_.height + first), [&] {
        measureBand(subblock, inPage, segment, first, std::min(first + together, nest_.height), page);
      });
  });
  kernel_.emit<tensix::PushOp>(rowFifo_);
}

void Offsets::measureBand(const Subblock &subblock, Word inPage, Word segment, int64_t first, int64_t end, Word norms) {
  Subblock band = subblock.rowOf(inPage * nest_.height);
  // The ragged tile may be all that the last segment has.
  int64_t before = (nest_.segments() - 1) * nest_.chunksPerSegment() * nest_.depth;
  bool isApart = raggedColumns_ != 0 && nest_.shape.depth - before > 1;
  auto slotOf = [&](int32_t row) { return static_cast<int32_t>(row - first) * (isApart ? 2 : 1); };
  Word isRagged = raggedColumns_ != 0 ? segment == nest_.segments() - 1 : 0;
  auto withSlots = [&](int32_t row, function_ref<void(ArrayRef<int32_t> slots, int64_t filled)> body) {
    std::array slots{slotOf(row), slotOf(row) + 1};
    kernel_.when(
        isRagged, [&] { body(ArrayRef(slots).take_front(isApart ? 2 : 1), raggedColumns_); },
        [&] { body(slots[0], kTileSide); });
  };

  kernel_.useSlots(slotOf(static_cast<int32_t>(end)));
  kernel_.emit<tensix::AcquireDstOp>();
  subblocks_.unrollRows(band, first, end, [&](const Subblock &, int32_t row) {
    withSlots(row,
              [&](ArrayRef<int32_t> slots, int64_t) { kernel_.emit<tensix::ClearOp>(slots.size(), slots.front()); });
  });
  subblocks_.forEachChunk(segment, [&](Word chunk) {
    Word page =
        left_.open(subblocks_.bandsKept(subblock) * nest_.chunks() +
                   subblocks_.pagesBefore(chunk, subblocks_.endsRows(subblock), segment * nest_.chunksPerSegment()));
    subblocks_.unrollRows(band, first, end, [&](const Subblock &row, int32_t number) {
      Feed::Place place = left_.placeIn(page, inPage, number, subblocks_.leftTileAt(row, chunk * nest_.depth));
      subblocks_.withDepth(chunk, isApart, [&](int64_t depth, bool isLast) {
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
    subblocks_.unrollRows(band, first, end, [&](const Subblock &row, int32_t number) {
      withSlots(number, [&](ArrayRef<int32_t> slots, int64_t filled) {
        withLines(kRows, subblocks_.resultTileAt(row, 0),
                  [&](int64_t lines) { kernel_.emit<tensix::NormOp>(tensix::Side::Left, slots, lines, filled); });
      });
    });
  });
  subblocks_.unrollRows(band, first, end, [&](const Subblock &, int32_t row) {
    kernel_.emit<tensix::PackOp>(Format::BF16, slotOf(row),
                                 norms + (inPage * nest_.height + row) * nest_.shape.leftTileBytes, false);
  });
  kernel_.emit<tensix::ReleaseDstOp>();
}

void Offsets::measureColumns(const Subblock &subblock, Word segment) {
  int64_t bytes = right_.reader.bytes();
  bool isTransposed = right_.reader.loadMode() == tensix::LoadMode::Transposed;
  Word norms = kernel_.word<tensix::ReserveOp>(columnFifo_);
  kernel_.when(subblocks_.columnExists(subblock.column), [&] {
    kernel_.emit<tensix::AcquireDstOp>();
    subblocks_.withWidth(subblock, [&](int64_t width) { kernel_.emit<tensix::ClearOp>(width, 0); });
    subblocks_.forEachChunk(segment, [&](Word chunk) {
      Word earlier = subblock.inPanel * nest_.chunks();
      Word page = right_.open(subblocks_.pagesBefore(earlier + chunk, subblocks_.endsPanel(subblock),
                                                     earlier + segment * nest_.chunksPerSegment()));
      Word first = right_.placeIn(page, 0, 0, subblocks_.rightTileAt(subblock, chunk * nest_.depth)).address;
      subblocks_.withDepth(chunk, /*tellsLast=*/false, [&](int64_t depth, bool) {
        subblocks_.unrollColumns(subblock, [&](int32_t column) {
          kernel_.emit<tensix::SquaresOp>(first + column * bytes, depth, right_.pitch() - 1, column, column);
        });
      });
    });
    commitAfter(kernel_, isBeside_, [&] {
      subblocks_.unrollColumns(subblock, [&](int32_t column) {
        withLines(kColumns, subblocks_.resultTileAt(subblock, column), [&](int64_t lines) {
          kernel_.emit<tensix::NormOp>(isTransposed ? tensix::Side::TransposedRight : tensix::Side::Right,
                                       ArrayRef(column), lines, kTileSide);
        });
      });
    });
    subblocks_.unrollColumns(subblock, [&](int32_t column) {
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
  int64_t rest = extent > 1 ? extent % kTileSide : axis == kRows ? kernel_.rows() % kTileSide : 0;
  Word isPadded = rest == 0 ? 0 : extent < kTileSide ? 1 : tile[dimension] == extent / kTileSide;
  kernel_.when(isPadded, [&] { body(rest); }, [&] { body(kTileSide); });
}

void Offsets::raise(const Subblock &subblock) { apply(subblock, 1, 0); }

void Offsets::lower(const Subblock &subblock, bool takesAddends) {
  // Lifting the sum clears its last bit, so that what is left when the offsets are gone cannot be minus one unit.
  int32_t lifts = takesAddends || (weights_ && !weights_.getBiases().empty()) ? 2 : 1;
  apply(subblock, lifts, lifts + 1);
}

void Offsets::apply(const Subblock &subblock, int32_t additions, int32_t subtractions) {
  subblocks_.withWidth(subblock, [&](int64_t width) {
    subblocks_.unrollRows(subblock, [&](const Subblock &, int32_t row) {
      Word norms = rowNorms_ + (subblock.band % nest_.bands * nest_.height + row) * nest_.shape.leftTileBytes;
      kernel_.emit<tensix::OffsetOp>(norms, columnNorms_, right_.reader.format(), right_.reader.loadMode(), width,
                                     additions, subtractions, row * nest_.width);
    });
  });
}

void Offsets::release(const Subblock &subblock, Word segment) {
  kernel_.when(subblocks_.endsRows(subblock), [&] { kernel_.emit<tensix::PopOp>(rowFifo_); });
  if (!columnFifo_)
    return;
  kernel_.when(endsColumns(subblock) & (weights_ ? segment == nest_.segments() - 1 : 1),
               [&] { kernel_.emit<tensix::PopOp>(columnFifo_); });
}

} // namespace tilewright::sched
