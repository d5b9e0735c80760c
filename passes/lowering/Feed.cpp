#include "passes/lowering/Feed.h"

using namespace mlir;

namespace tilewright::tt {

Feed::Feed(KernelBuilder &kernel, unsigned input, const BlockPlan &plan)
    : reader(kernel, kernel.generic()->getOpOperand(input)), kernel_(kernel), isLeft_(input == 0), lines_(plan.depth),
      tilesPerLine_(isLeft_ ? 1 : plan.width), rows_(isLeft_ ? plan.height : 1),
      length_(kernel.generic().getDomain().back()) {
  Paging paging = isLeft_ ? plan.left() : plan.right();
  multicasts_ = paging.multicasts;
  if (isLeft_ && plan.shape.halo)
    patches.emplace(kernel, kernel.generic()->getOpOperand(0), *plan.shape.halo, plan.bands * plan.height, plan.depth);
  if (!reader.isLocal())
    fifo_ = kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Unpack, paging.pageBytes, paging.bytes());
  clearsPadding_ = clearsPadding(kernel.generic(), input);
}

// A column's sender is never also a row's.
void Feed::joinGroup(const Deal &deal, unsigned axis, Word part, Word channel) {
  if (!isShared())
    return;
  std::optional<Deal> source = Deal::of(tilesOf(reader.access().access.source).getDeal());
  unsigned other = axis == kRows ? kColumns : kRows;
  first_ = kernel_.worker() - part * deal.steps[axis];
  last_ = first_ + (deal.parts[axis] - 1) * deal.steps[axis];
  auto placeOnDiagonal = [&](Word worker, unsigned along) { return (worker / kGridWidth + 1) % deal.parts[along]; };
  sender_ = last_;
  if (sendsFromDiagonal(deal, axis, source))
    sender_ = first_ + placeOnDiagonal(first_, axis);
  if (deal.steps[axis] == kGridWidth && deal.steps[other] == 1)
    sender_ = kernel_.choose(last_ % kGridWidth == placeOnDiagonal(last_, other), [&] { return first_; }, last_);
  channel_ = channel;
}

void Feed::fetch(function_ref<Stretch(Word row, Word line)> stretchAt) {
  if (!fifo_)
    return;
  Word page = kernel_.word<tensix::ReserveOp>(fifo_);
  if (patches)
    return fetchPatch(stretchAt(0, 0), page);
  auto readLines = [&](Word row, Word from, Word to) {
    if (isLeft_) {
      Stretch all = stretchAt(row, from);
      return readStretch({all.first, min(all.count, to - from)}, page + offsetOf(row, from));
    }
    kernel_.loop(from, to, 1, [&](Word line) { readStretch(stretchAt(row, line), page + offsetOf(row, line)); });
  };
  if (!multicasts_) {
    kernel_.loop(rows_, [&](Word row) { readLines(row, 0, lines_); });
    kernel_.emit<tensix::PushOp>(fifo_);
    return;
  }
  // A sender reads the next piece of a page while the last one is on its way.
  constexpr int64_t kTilesPerMulticast = 4;
  int64_t piece = llvm::divideCeilSigned(lines_, llvm::divideCeilSigned(lines_ * tilesPerLine_, kTilesPerMulticast));
  share([&] {
    kernel_.loop(rows_, [&](Word row) {
      kernel_.loop(0, lines_, piece, [&](Word from) {
        Word to = min(from + piece, lines_);
        readLines(row, from, to);
        kernel_.emit<tensix::SendOp>(fifo_, offsetOf(row, from), offsetOf(row, to), channel_, first_, last_);
      });
    });
  });
}

void Feed::fetchPatch(const Stretch &stretch, Word page) {
  const Halo::Patch &patch = patches->patch();
  auto readColumns = [&](Word from, Word to) {
    kernel_.when(0 < stretch.count, [&] { patches->read(stretch.first, from, to, page); });
  };
  if (!multicasts_) {
    readColumns(0, patch.columns);
    kernel_.emit<tensix::PushOp>(fifo_);
    return;
  }
  share([&] {
    kernel_.loop(patch.columns, [&](Word column) {
      readColumns(column, column + 1);
      Word from = column * (2 * patch.stripBytes());
      Word to = kernel_.choose(column + 1 < patch.columns, [&] { return from + 2 * patch.stripBytes(); }, patch.bytes);
      kernel_.emit<tensix::SendOp>(fifo_, from, to, channel_, first_, last_);
    });
  });
}

void Feed::share(KernelBuilder::Block send) {
  kernel_.when(kernel_.worker() == sender_, send, [&] { kernel_.emit<tensix::ReceiveOp>(fifo_, channel_, sender_); });
}

void Feed::close(Word isDone) {
  kernel_.when(fifo_ ? isDone : 0, [&] { kernel_.emit<tensix::PopOp>(fifo_); });
}

int64_t Feed::pitch() const {
  Value source = reader.access().access.source;
  std::optional<Deal> deal = Deal::of(tilesOf(source).getDeal());
  return fifo_ || !deal ? tilesPerLine_ : deal->shareOf(tilesIn(shapeOf(source)))[kColumns];
}

void Feed::readStretch(const Stretch &stretch, Word local) {
  size_t axis = stretch.first.size() - (isLeft_ ? 1 : 2);
  kernel_.when(0 < stretch.count, [&] {
    kernel_.stride(stretch.count, [&](Word done) {
      Words tile = stretch.first;
      tile[axis] = tile[axis] + done;
      Word address = local + done * reader.bytes();
      Word count = reader.readSome(tile, clearsPadding_ ? 1 : stretch.count - done, address);
      Word tail = length_ % kTileSide, side = kTileSide;
      kernel_.when(clearsPadding_ ? tile.back() == length_ / kTileSide : 0, [&] {
        kernel_.emit<tensix::ClearPaddingOp>(reader.format(), address, isLeft_ ? side : tail, isLeft_ ? tail : side);
      });
      return count;
    });
  });
}

} // namespace tilewright::tt
