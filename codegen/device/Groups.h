#pragma once

// Shared FIFOs, and the barrier. Whoever waits for a word that others change puts it back to zero, before the step that
// lets anyone change it again.

#include "codegen/device/Reader.h"

namespace tilewright::device {

inline NocAddress here(const volatile void *pointer) { return {own().ownTile, addressOf(pointer)}; }

constexpr uint32_t receiversOf(uint32_t first, uint32_t last) {
  return (last % kWorkerColumns - first % kWorkerColumns + 1) * (last / kWorkerColumns - first / kWorkerColumns + 1) -
         1;
}

ROUTINE void addOne(NocAddress counter) {
  SignalSlot::add(1, counter, here(&shared().discarded));
  add(own().atomicsDue, 1);
}

inline void awaitAndClear(volatile Signal &signal, uint32_t value) {
  readerAwait(signal.value, value);
  storeAndWait(signal.value, 0);
}

constexpr uint32_t groupOf(uint32_t first, uint32_t last) {
  return SignalSlot::rectangle(tileOfWorker(first), tileOfWorker(last));
}

/// Each page has a counter of its own, or a receiver that is ahead would be counted for one that is behind.
inline uint32_t roomOf(Fifo fifo, uint32_t channel) {
  return addressOf(&shared().room[channel + own().pages[fifo.number] % fifo.pages]);
}

INLINE_ROUTINE void send(FIFO_PARAMETERS, uint32_t from, uint32_t to, uint32_t channel, uint32_t first, uint32_t last) {
  volatile Batch &batch = currentBatch();
  batch.group = groupOf(first, last);
  batch.room = from == 0 ? roomOf(FIFO, channel) : 0;
  batch.from = FIFO.page() + from;
  batch.bytes = to - from;
  batch.fifo = number;
  batch.receivers = receiversOf(first, last);
  closeBatch(0, to == pageBytes ? FIFO.advance() : 0);
}

INLINE_ROUTINE void receive(FIFO_PARAMETERS, uint32_t channel, uint32_t sender) {
  addOne({tileOfWorker(sender), roomOf(FIFO, channel)});
  FIFO.advance();
}

/// NoC 0 reaches the whole grid soonest from the first worker.
ROUTINE void barrier() {
  if (own().worker != 0) {
    addOne({tileOfWorker(0), addressOf(&shared().arrived)});
    return awaitAndClear(shared().released, 1);
  }
  awaitAndClear(shared().arrived, kWorkers - 1);
  multicast(addressOf(&shared().one), addressOf(&shared().released), 4, groupOf(0, kWorkers - 1), kWorkers - 1, true);
}

inline void setUpGroups() {
  own().atomicsDue = SignalSlot::atomicsAnswered();
  storeAndWait(shared().one.value, 1);
}

} // namespace tilewright::device
