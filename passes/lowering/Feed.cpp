#include "passes/lowering/Feed.h"

using namespace mlir;

namespace tilewright::sched {

/// The writer sends one piece of a page while the next is read. A shorter one would be gone before its path is reserved
/// and its receivers have answered.
constexpr int64_t kTilesPerMulticast = 8;

Feed::Feed(KernelBuilder &kernel, unsigned input, const LoopNest &nest)
    : reader(kernel, kernel.generic()->getOpOperand(input)), kernel_(kernel), isLeft_(input == 0), lines_(nest.depth),
      tilesPerLine_(isLeft_ ? 1 : nest.width), rows_(isLeft_ ? nest.height : 1),
      length_(kernel.generic().getDomain().back()) {
  sharing_ = MulticastGroups::of(findChannel(kernel.compute(), isLeft_ ? Cargo::Left : Cargo::Right));
  if (isLeft_ && nest.shape.halo)
    patches.emplace(kernel, kernel.generic()->getOpOperand(0), *nest.shape.halo, nest.bands * nest.height, nest.depth);
  if (!reader.isInPlace())
    fifo_ = kernel.addFifo(isLeft_ ? Cargo::Left : Cargo::Right, tensix::Thread::Reader, tensix::Thread::Unpack,
                           (isLeft_ ? nest.left() : nest.right()).pageBytes);
  clearsPadding_ = clearsPadding(kernel.generic(), input);
}

void Feed::joinGroup(const std::array<Word, 3> &parts) {
  if (!sharing_)
    return;
  first_ = kernel_.worker() - parts[sharing_->axis] * sharing_->stride;
  last_ = sharing_->lastOf(first_);
  sender_ = sharing_->senderOf(first_, parts[sharing_->otherAxis]);
  // Counting from the member's first counter lets layers share their kernel.
  auto channels = llvm::filter_to_vector(kernel_.compute().getOps<ChannelOp>(),
                                         [](ChannelOp each) { return each.getMulticastAttr(); });
  int64_t first = channels.front().getFirstCounter();
  counter_ = kernel_.parameter(first) +
             (findChannel(kernel_.compute(), isLeft_ ? Cargo::Left : Cargo::Right).getFirstCounter() - first);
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
  if (!sharing_) {
    kernel_.loop(rows_, [&](Word row) { readLines(row, 0, lines_); });
    kernel_.emit<tensix::PushOp>(fifo_);
    return;
  }
  int64_t piece =
      sendsPieces() ? llvm::divideCeilSigned(lines_, llvm::divideCeilSigned(lines_ * tilesPerLine_, kTilesPerMulticast))
                    : lines_;
  share([&] {
    kernel_.loop(rows_, [&](Word row) {
      kernel_.loop(0, lines_, piece, [&](Word from) {
        Word to = min(from + piece, lines_);
        readLines(row, from, to);
        kernel_.emit<tensix::SendOp>(fifo_, offsetOf(row, from), offsetOf(row, to), counter_, first_, last_);
      });
    });
  });
}

void Feed::fetchPatch(const Stretch &stretch, Word page) {
  const Halo::Patch &patch = patches->patch();
  auto readColumns = [&](Word from, Word to) {
    kernel_.when(0 < stretch.count, [&] { patches->read(stretch.first, from, to, page); });
  };
  if (!sharing_) {
    readColumns(0, patch.columns);
    kernel_.emit<tensix::PushOp>(fifo_);
    return;
  }
  int64_t columnBytes = 2 * patch.stripBytes(),
          piece =
              sendsPieces() ? llvm::divideCeilSigned(kTilesPerMulticast * reader.bytes(), columnBytes) : patch.columns;
  share([&] {
    kernel_.loop(0, patch.columns, piece, [&](Word from) {
      Word to = min(from + piece, patch.columns);
      readColumns(from, to);
      Word end = kernel_.choose(to < patch.columns, [&] { return to * columnBytes; }, patch.bytes);
      kernel_.emit<tensix::SendOp>(fifo_, from * columnBytes, end, counter_, first_, last_);
    });
  });
}

void Feed::share(KernelBuilder::Block send) {
  kernel_.when(kernel_.worker() == sender_, send, [&] { kernel_.emit<tensix::ReceiveOp>(fifo_, counter_, sender_); });
}

Feed::Place Feed::placeIn(Word page, Word band, Word row, const Words &tile) {
  if (patches)
    return patches->placeOf(tile, band * rows_ + row, page);
  return {fifo_ ? page + offsetOf(row, 0) : reader.addressOf(tile)};
}

void Feed::close(Word isDone) {
  kernel_.when(fifo_ ? isDone : 0, [&] { kernel_.emit<tensix::PopOp>(fifo_); });
}

int64_t Feed::pitch() const {
  layout::Layout source = layoutOf(reader.buffer());
  return fifo_ ? tilesPerLine_ : source.sharding->shareOf(source.tiles)[kColumns];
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

} // namespace tilewright::sched
