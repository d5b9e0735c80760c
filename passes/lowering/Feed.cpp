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
  sharing_ = Sharers::of(findChannel(kernel.compute(), isLeft_ ? Cargo::Left : Cargo::Right));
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
  if (sharing_->forwards) {
    joinChain(Chains(*sharing_), parts[sharing_->axis]);
  } else {
    MulticastGroups groups(*sharing_);
    first_ = kernel_.worker() - parts[groups.axis] * groups.stride;
    last_ = groups.lastOf(first_);
    sender_ = groups.senderOf(first_, parts[groups.otherAxis]);
  }
  // Counting from the member's first counter lets layers share their kernel.
  auto channels =
      llvm::filter_to_vector(kernel_.compute().getOps<ChannelOp>(), [](ChannelOp each) { return each.isShared(); });
  int64_t first = channels.front().getFirstCounter();
  counter_ = kernel_.parameter(first) +
             (findChannel(kernel_.compute(), isLeft_ ? Cargo::Left : Cargo::Right).getFirstCounter() - first);
}

void Feed::joinChain(const Chains &chains, Word part) {
  Word worker = kernel_.worker();
  Chains::Chain<Word> chain = chains.around(worker, part);
  Word later = kernel_.rotated(chain.place, 1, chain.members),
       earlier = kernel_.rotated(chain.place, chain.members - 1, chain.members);
  auto [before, after] = chains.noc == 0 ? std::pair(earlier, later) : std::pair(later, earlier);
  auto workerAt = [&](Word place) { return worker + (place - chain.place) * chains.step; };
  sender_ = kernel_.choose(chain.place == chain.head, [&] { return worker; }, workerAt(before));
  next_ = kernel_.choose(after == chain.head, [&] { return worker; }, workerAt(after));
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
  int64_t piece =
      sendsPieces() ? llvm::divideCeilSigned(lines_, llvm::divideCeilSigned(lines_ * tilesPerLine_, kTilesPerMulticast))
                    : lines_;
  pass([&] {
    kernel_.loop(rows_, [&](Word row) {
      kernel_.loop(0, lines_, piece, [&](Word from) {
        Word to = min(from + piece, lines_);
        readLines(row, from, to);
        send(offsetOf(row, from), offsetOf(row, to));
      });
    });
  });
}

void Feed::fetchPatch(const Stretch &stretch, Word page) {
  const Halo::Patch &patch = patches->patch();
  auto readColumns = [&](Word from, Word to) {
    kernel_.when(0 < stretch.count, [&] { patches->read(stretch.first, from, to, page); });
  };
  int64_t columnBytes = 2 * patch.stripBytes(),
          piece =
              sendsPieces() ? llvm::divideCeilSigned(kTilesPerMulticast * reader.bytes(), columnBytes) : patch.columns;
  pass([&] {
    kernel_.loop(0, patch.columns, piece, [&](Word from) {
      Word to = min(from + piece, patch.columns);
      readColumns(from, to);
      Word end = kernel_.choose(to < patch.columns, [&] { return to * columnBytes; }, patch.bytes);
      send(from * columnBytes, end);
    });
  });
}

void Feed::send(Word from, Word to) {
  if (sharing_ && !sharing_->forwards)
    kernel_.emit<tensix::SendOp>(fifo_, from, to, counter_, first_, last_);
}

void Feed::pass(KernelBuilder::Block fill) {
  auto read = [&] {
    fill();
    if (!sharing_ || sharing_->forwards)
      kernel_.emit<tensix::PushOp>(fifo_);
  };
  kernel_.when(sharing_ ? kernel_.worker() == sender_ : 1, read,
               [&] { kernel_.emit<tensix::ReceiveOp>(fifo_, counter_, sender_); });
  if (sharing_ && sharing_->forwards)
    kernel_.when(kernel_.worker() == next_, [] {}, [&] { kernel_.emit<tensix::ForwardOp>(fifo_, counter_, next_); });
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
