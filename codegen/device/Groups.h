#pragma once

// Shared FIFOs, and the barrier. Whoever waits for a word that others change puts it back to zero, before the step that
// lets anyone change it again.

#include "codegen/device/Reader.h"

namespace tilewright::device {

using SignalSlot = Noc<0, 1>;
// Multicasts keep off NoC 0, where the sender's reads would queue behind them. On NoC 1 nothing comes between the
// packets of a page, so they can be linked.
using MulticastSlot = Noc<1, 1>;
/// For the reader, between kernels.
using IdleSlot = Noc<1, 2>;

inline NocAddress here(const volatile void *pointer) { return {own().ownTile, addressOf(pointer)}; }

constexpr uint32_t receiversOf(uint32_t first, uint32_t last) {
  return (last % kWorkerColumns - first % kWorkerColumns + 1) * (last / kWorkerColumns - first / kWorkerColumns + 1) -
         1;
}

ROUTINE void addOne(NocAddress counter) {
  SignalSlot::add(1, counter, here(&shared().discarded));
  add(own().atomicsDue, 1);
}

inline void addOneBetweenKernels(NocAddress counter) {
  IdleSlot::waitForSlot();
  IdleSlot::add(1, counter, here(&shared().discarded));
}

inline void awaitAndClear(volatile Signal &signal, uint32_t value) {
  readerAwait(signal.value, value);
  storeAndWait(signal.value, 0);
}

/// Each page has a counter of its own, or a receiver that is ahead would be counted for one that is behind.
inline uint32_t roomOf(Fifo fifo, uint32_t channel) {
  return addressOf(&shared().room[channel + own().pages[fifo.number] % fifo.pages]);
}

INLINE_ROUTINE void readerSend(FIFO_PARAMETERS, uint32_t /*from*/, uint32_t to, uint32_t /*channel*/,
                               uint32_t /*first*/, uint32_t /*last*/) {
  // Nothing may come between the writer's linked packets.
  own().firstUpstream = ~0U;
  closeBatch(shared().partsLanded, add(own().partsSent, 1));
  if (to == pageBytes)
    FIFO.advance();
}

/// All packets share a static channel, and arrive in order. From any but the group's last or first worker they go round
/// the torus, over links that they then need again.
ROUTINE void multicast(uint32_t from, uint32_t to, uint32_t bytes, uint32_t first, uint32_t last, uint32_t fifo,
                       uint32_t link) {
  if (first == last)
    return;
  bool isLine = last - first < kWorkerColumns || (last - first) % kWorkerColumns == 0;
  if (isLine && own().worker == first)
    first += last - first < kWorkerColumns ? 1 : kWorkerColumns;
  uint32_t group = MulticastSlot::rectangle(tileOfWorker(first), tileOfWorker(last)), tile = own().ownTile;
  // Paths on one channel exclude each other, and those of rows cross those of columns.
  uint32_t control = (noc::kMulticast & ~noc::kAcknowledge) | noc::staticChannel(4 + fifo % 2) | link;
#pragma nounroll
  for (uint32_t sent = 0; sent < bytes; sent += noc::kMaxBytes)
    MulticastSlot::start(control, {tile, from + sent}, {group, to + sent},
                         bytes - sent < noc::kMaxBytes ? bytes - sent : noc::kMaxBytes);
}

/// The page is published here only once it has left, since it can then be popped and overwritten.
ROUTINE void publishToGroup(uint32_t fifo, uint32_t count, uint32_t first, uint32_t last) {
  storeAndWait(shared().sent[fifo], count);
  multicast(addressOf(&shared().sent[fifo]), addressOf(&shared().pushed[fifo]), 4, first, last, fifo, 0);
  MulticastSlot::waitForSlot();
  while (WriteSlot::at(noc::kWritesOutgoing) != 0) {
  }
  shared().pushed[fifo] = count;
}

INLINE_ROUTINE void writerSend(FIFO_PARAMETERS, uint32_t from, uint32_t to, uint32_t channel, uint32_t first,
                               uint32_t last) {
  awaitCount(shared().partsLanded, add(own().partsSent, 1));
  if (from == 0) {
    volatile uint32_t &room = wordAt(roomOf(FIFO, channel));
    awaitCount(room, receiversOf(first, last));
    storeAndWait(room, 0);
  }
  multicast(FIFO.page() + from, FIFO.page() + from, to - from, first, last, number, noc::kLinked);
  if (to == pageBytes)
    publishToGroup(number, FIFO.advance(), first, last);
}

INLINE_ROUTINE void receive(FIFO_PARAMETERS, uint32_t channel, uint32_t sender) {
  addOne({tileOfWorker(sender), roomOf(FIFO, channel)});
  FIFO.advance();
}

/// A multicast holds up its NoC while it reserves its path, so the barrier takes the one that the writer has left idle.
/// The first row, which has all the work of the smallest kernels, is told sooner one by one.
template <typename Await>
[[gnu::always_inline]] inline void meet(Await beforeRelease) {
  if (own().worker != 0) {
    addOneBetweenKernels({tileOfWorker(0), addressOf(&shared().arrived)});
    return awaitAndClear(shared().released, 1);
  }
  NocAddress one = here(&shared().one);
  uint32_t released = addressOf(&shared().released);
  uint32_t rest = IdleSlot::rectangle(tileOfWorker(kWorkerColumns), tileOfWorker(kWorkers - 1));
  awaitAndClear(shared().arrived, kWorkers - 1);
  beforeRelease();
  IdleSlot::start(noc::kMulticast & ~noc::kAcknowledge, one, {rest, released}, 4);
#pragma nounroll
  for (uint32_t column = 1; column < kWorkerColumns; ++column)
    SignalSlot::start(noc::kWrite & ~noc::kAcknowledge, one, {workerAt(column, 0), released}, 4);
  SignalSlot::waitForSlot();
}

ROUTINE void barrier() {
  meet([] {});
}

inline void setUpGroups() {
  own().atomicsDue = SignalSlot::atomicsAnswered();
  storeAndWait(shared().one.value, 1);
}

} // namespace tilewright::device
