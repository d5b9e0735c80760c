#pragma once

// Shared FIFOs, the barrier and meetings. Whoever waits for a word that others change puts it back to zero, before the
// step that lets anyone change it again.

#include "codegen/device/Reader.h"

namespace tilewright::device {

using SignalSlot = Noc<0, 1>;
/// For the reader, between kernels.
using IdleSlot = Noc<1, 2>;

inline NocAddress here(const volatile void *pointer) { return {own().ownTile, addressOf(pointer)}; }

ROUTINE void addOne(NocAddress counter) {
  SignalSlot::add(1, counter, here(&shared().discarded));
  add(own().atomicsDue, 1);
}

inline void addOneBetweenKernels(NocAddress counter) {
  IdleSlot::waitForSlot();
  IdleSlot::add(1, counter, here(&shared().discarded));
}

/// A word in each half of the page's last line. The receivers clear them, and the sender's are 1.
struct Seal {
  Signal halves[2];

  static volatile Seal &of(uint32_t page, uint32_t pageBytes) {
    return *reinterpret_cast<volatile Seal *>(page + pageBytes - kSealBytes);
  }
  void set(uint32_t value) volatile {
    halves[0].value = value;
    halves[1].value = value;
  }
};
static_assert(sizeof(Seal) == kSealBytes);

inline uint32_t awaitSeal(uint32_t page, uint32_t pageBytes) {
  volatile Seal &seal = Seal::of(page, pageBytes);
  for (uint32_t first = 0, second = 0; (first & second) == 0;) {
    first = seal.halves[0].value;
    second = seal.halves[1].value;
  }
  return page;
}

INLINE_ROUTINE uint32_t frontSharedPage(FIFO_PARAMETERS) {
  return awaitSeal(frontPage(number, address, pageBytes, pages), pageBytes);
}

INLINE_ROUTINE uint32_t sharedPageAhead(FIFO_PARAMETERS, uint32_t ahead) {
  return awaitSeal(pageAhead(number, address, pageBytes, pages, ahead), pageBytes);
}

/// The sender may have popped a page that has yet to leave.
INLINE_ROUTINE uint32_t reserveShared(FIFO_PARAMETERS) {
  volatile Stream &stream = shared().streams[number];
  uint32_t target = stream.handedOver - (pages - 1) * pageBytes;
  if (!hasReached(stream.left, target))
    readerAwait(stream.left, target);
  return readerReserve(number, address, pageBytes, pages);
}

/// The last part of a page takes the seal with it.
inline uint32_t bytesOfPart(uint32_t pageBytes, uint32_t from, uint32_t to) {
  return (to + kSealBytes == pageBytes ? pageBytes : to) - from;
}

template <unsigned Index>
[[gnu::always_inline]] inline void handOver(FIFO_PARAMETERS, uint32_t from, uint32_t to, uint32_t counter,
                                            uint32_t first, uint32_t last) {
  volatile Stream &stream = shared().streams[number];
  if (from == 0 && own().pages[number] == 0)
    openStream(number, address, pageBytes, pages, Index, counter, first, last);
  if (to + kSealBytes == pageBytes) {
    Seal::of(FIFO.page(), pageBytes).set(1);
    FIFO.advance();
  }
  closeBatch(stream.landed, add(stream.handedOver, bytesOfPart(pageBytes, from, to)));
}

INLINE_ROUTINE void sendOnNoc0(FIFO_PARAMETERS, uint32_t from, uint32_t to, uint32_t counter, uint32_t first,
                               uint32_t last) {
  own().stream = addressOf(&shared().streams[number]);
  handOver<0>(number, address, pageBytes, pages, from, to, counter, first, last);
}

INLINE_ROUTINE void readerSend(FIFO_PARAMETERS, uint32_t from, uint32_t to, uint32_t counter, uint32_t first,
                               uint32_t last) {
  // Nothing may come between the writer's linked packets.
  own().firstUpstream = ~0U;
  handOver<1>(number, address, pageBytes, pages, from, to, counter, first, last);
}

/// The writer may have sent this part together with an earlier one.
ROUTINE void sendPart(volatile Stream &stream, uint32_t bytes) {
  for (uint32_t target = add(stream.due, bytes); !hasReached(stream.acknowledged, target);)
    advanceStream<1>(stream);
}

INLINE_ROUTINE void writerSend(uint32_t number, uint32_t /*address*/, uint32_t pageBytes, uint32_t /*pages*/,
                               uint32_t from, uint32_t to, uint32_t /*counter*/, uint32_t /*first*/,
                               uint32_t /*last*/) {
  sendPart(shared().streams[number], bytesOfPart(pageBytes, from, to));
}

/// Each page has a counter of its own at the sender, or a receiver that is ahead would be counted for one that is
/// behind.
INLINE_ROUTINE void receive(FIFO_PARAMETERS, uint32_t counter, uint32_t sender) {
  uint32_t credit = addressOf(&shared().credits[counter + own().pages[number] % pages]);
  Seal::of(FIFO.page(), pageBytes).set(0);
  storeAndWait(shared().pushed[number], FIFO.advance());
  addOne({tileOfWorker(sender), credit});
}

/// Sets the flag of `count` workers, `step` apart from `first` on. Its virtual channel is one in which no read can be
/// waiting.
[[gnu::always_inline]] inline void release(uint32_t first, uint32_t step, uint32_t count) {
  constexpr uint32_t kSlot = noc::base(0, 1), kWholeWord = 0xF;
  constexpr uint32_t kControl = noc::kTypeWrite | noc::kInline | noc::staticChannel(2);
  wordAt(kSlot + noc::kData) = 1;
  SignalSlot::issue(kControl, {first, addressOf(&shared().released)}, {own().ownTile, 0}, kWholeWord);
#pragma nounroll
  while (--count != 0) {
    wordAt(kSlot + noc::kTargetHigh) = first += step;
    wordAt(kSlot + noc::kGo) = 1;
    SignalSlot::waitForSlot();
  }
}

/// The news spreads down the first column and along each row. That is sooner than a multicast could reserve its path,
/// and is in the way of none. The first row has all the work of the smallest kernels, so worker 0 leaves the column to
/// the worker below.
template <typename Await>
[[gnu::always_inline]] inline void meet(Await beforeRelease) {
  constexpr uint32_t kRight = tileAt(1, 0), kDown = tileAt(0, 1);
  uint32_t worker = own().worker, rows = kWorkers / kWorkerColumns;
  if (worker == 0) {
    prefetchUntil(shared().arrived.value, kWorkers - 1);
    storeAndWait(shared().arrived.value, 0);
    beforeRelease();
    if (rows > 1)
      release(workerAt(0, 1), kDown, 1);
  } else {
    addOneBetweenKernels({tileOfWorker(0), addressOf(&shared().arrived)});
    prefetchUntil(shared().released.value, 1);
    if (worker == kWorkerColumns && rows > 2)
      release(workerAt(0, rows - 1), -kDown, rows - 2);
  }
  if (worker % kWorkerColumns == 0)
    release(own().ownTile + (kWorkerColumns - 1) * kRight, -kRight, kWorkerColumns - 1);
  storeAndWait(shared().released.value, 0);
}

ROUTINE void barrier() {
  meet([] {});
}

/// The `table` has so many `words` for each worker: how many peers it waits for, and then a byte for each that waits
/// for it, which is one more than that worker's number.
ROUTINE void meetPeers(uint32_t counter, uint32_t table, uint32_t words) {
  constexpr uint32_t kSlot = noc::base(0, 1);
  volatile uint32_t *entry = &wordAt(table) + own().worker * words, &arrived = shared().credits[counter].value;
  uint32_t told = 0;
  for (uint32_t word = 1; word != words; ++word) {
#pragma nounroll
    for (uint32_t peers = entry[word]; peers != 0; peers >>= 8) {
      uint32_t tile = tileOfWorker((peers & 0xFF) - 1);
      if (told++ == 0) {
        SignalSlot::add(1, {tile, addressOf(&arrived)}, here(&shared().discarded));
      } else {
        wordAt(kSlot + noc::kTargetHigh) = tile;
        wordAt(kSlot + noc::kGo) = 1;
        SignalSlot::waitForSlot();
      }
    }
  }
  add(own().atomicsDue, told);
  prefetchUntil(arrived, entry[0]);
  storeAndWait(arrived, 0);
}

inline void setUpGroups() {
  own().atomicsDue = SignalSlot::atomicsAnswered();
  storeAndWait(shared().one.value, 1);
}

} // namespace tilewright::device
