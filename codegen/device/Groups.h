#pragma once

// Multicast, and the barrier. A receiver adds to its sender's counter when it has room; the sender then multicasts the
// data and a flag. Whoever waits for a word puts it back to zero, before the step that lets anyone change it again.

#include "codegen/device/Reader.h"

namespace tilewright::device {

/// The reader alone uses NoC 0, so no other request can come between the packets of a linked multicast.
using SignalSlot = Noc<0, 1>;

inline NocAddress here(const volatile void *pointer) { return {own().ownTile, addressOf(pointer)}; }

constexpr uint32_t receiversOf(uint32_t first, uint32_t last) {
  return (last % kWorkerColumns - first % kWorkerColumns + 1) * (last / kWorkerColumns - first / kWorkerColumns + 1) -
         1;
}

inline void addOne(NocAddress counter) {
  SignalSlot::add(1, counter, here(&shared().discarded));
  add(own().atomicsDue, 1);
}

inline void awaitAndClear(volatile Signal &signal, uint32_t value) {
  readerAwait(signal.value, value);
  storeAndWait(signal.value, 0);
}

/// The packets are linked, so that their path is reserved once. All share a static channel, and arrive in order.
ROUTINE void sendToGroup(uint32_t from, uint32_t to, uint32_t bytes, uint32_t first, uint32_t last) {
  uint32_t group = SignalSlot::rectangle(tileOfWorker(first), tileOfWorker(last));
  for (uint32_t sent = 0; sent < bytes; sent += noc::kMaxBytes) {
    bool isLast = bytes - sent <= noc::kMaxBytes;
    SignalSlot::issue(noc::kMulticast | (isLast ? 0 : noc::kLinked), {own().ownTile, from + sent}, {group, to + sent},
                      isLast ? bytes - sent : noc::kMaxBytes);
    add(own().writesDue, receiversOf(first, last));
  }
}

ROUTINE void gather(uint32_t channel, uint32_t sender, uint32_t first, uint32_t last) {
  volatile Signal &gathered = shared().gathered[channel];
  if (own().worker == sender)
    awaitAndClear(gathered, receiversOf(first, last));
  else
    addOne({tileOfWorker(sender), addressOf(&gathered)});
}

ROUTINE void multicast(uint32_t local, uint32_t bytes, uint32_t first, uint32_t last) {
  if (first == last)
    return;
  awaitReads();
  // Stores reach L1 in order, so this one shows that the reader's own part of the data is there.
  storeAndWait(shared().one.value, 1);
  sendToGroup(local, local, bytes, first, last);
}

ROUTINE void disperse(uint32_t sender, uint32_t first, uint32_t last) {
  volatile Signal &dispersed = shared().dispersed[sender];
  if (own().worker != sender)
    return awaitAndClear(dispersed, 1);
  if (first == last)
    return;
  sendToGroup(addressOf(&shared().one), addressOf(&dispersed), sizeof(uint32_t), first, last);
  ReadSlot::awaitSent();
}

/// NoC 0 reaches the whole grid soonest from the first worker.
ROUTINE void barrier() {
  gather(kMulticastChannels, 0, 0, kWorkers - 1);
  disperse(0, 0, kWorkers - 1);
}

inline void setUpGroups() {
  own().atomicsDue = SignalSlot::atomicsAnswered();
  storeAndWait(shared().one.value, 1);
}

} // namespace tilewright::device
