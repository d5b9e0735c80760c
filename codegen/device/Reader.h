#pragma once

// The reader's FIFOs and reads. The reads between two pushes are a batch, with a transaction id of its own. A push does
// not wait for its batch: the page is published later, from a push or a wait that finds the batch landed.

#include "codegen/device/Kernel.h"
#include "codegen/device/Tensors.h"

namespace tilewright::device {

/// Id 0 is left to multicasts, whose many acknowledgements make its counter meaningless.
constexpr uint32_t idOfBatch(uint32_t batch) { return 1 + batch % kBatches; }
inline volatile uint32_t &readsInFlight(uint32_t batch) {
  return ReadSlot::at(noc::kOutstanding + 4 * idOfBatch(batch));
}

inline void openBatch(uint32_t batch) {
  ReadSlot::awaitFree();
  ReadSlot::at(noc::kTag) = noc::kTransactionId(idOfBatch(batch));
  own().openBatchCounter = addressOf(&readsInFlight(batch));
}

/// The reader alone uses NoC 0, so no other request can come between the packets of a linked multicast.
using SignalSlot = Noc<0, 1>;

/// The packets are linked, so that their path is reserved once. All share a static channel, and arrive in order.
inline void multicast(uint32_t from, uint32_t to, uint32_t bytes, uint32_t group, uint32_t receivers, bool endsLink) {
#pragma nounroll
  for (uint32_t sent = 0; sent < bytes && receivers != 0; sent += noc::kMaxBytes) {
    bool isLast = bytes - sent <= noc::kMaxBytes;
    SignalSlot::issue(noc::kMulticast | (isLast && endsLink ? 0 : noc::kLinked), {own().ownTile, from + sent},
                      {group, to + sent}, isLast ? bytes - sent : noc::kMaxBytes);
    add(own().writesDue, receivers);
  }
}

/// Takes the batch's multicast as far as it can without waiting, and says whether that is done.
ROUTINE bool forward(volatile Batch &batch) {
  if (uint32_t bytes = batch.bytes) {
    if (uint32_t room = batch.room) {
      if (wordAt(room) != batch.receivers)
        return false;
      wordAt(room) = 0;
    }
    // Stores reach L1 in order, so this one also shows that the reader's own part of the data is there.
    uint32_t count = batch.count;
    volatile uint32_t &flag = shared().sent[batch.fifo];
    storeAndWait(flag, count);
    multicast(batch.from, batch.from, bytes, batch.group, batch.receivers, count == 0);
    if (count == 0)
      return true;
    multicast(addressOf(&flag), addressOf(&shared().pushed[batch.fifo]), 4, batch.group, batch.receivers, true);
    batch.bytes = 0;
  }
  // Once published, the page can be popped and overwritten.
  if (ReadSlot::at(noc::kWritesOutgoing) != 0)
    return false;
  shared().pushed[batch.fifo] = batch.count;
  return true;
}

/// Publishes the oldest batch, if its reads have landed. The slot must have been seen free.
inline bool publishIfLanded(uint32_t number) {
  volatile Batch &batch = own().batches[number % kBatches];
  if (readsInFlight(number) != 0)
    return false;
  if (uint32_t pushed = batch.pushed)
    wordAt(pushed) = batch.count;
  else if (!forward(batch))
    return false;
  own().batchesPublished = number + 1;
  return true;
}

/// Publishes the batches that have landed, and waits until fewer than `most` are left.
ROUTINE void publishDownTo(uint32_t most) {
  for (uint32_t batch = own().batchesPublished, closed = own().batchesClosed; batch != closed;)
    if (publishIfLanded(batch))
      ++batch;
    else if (closed - batch < most)
      return;
}

/// The reader's only way to wait for another thread or worker, which may itself be waiting for a pushed page.
ROUTINE void readerAwait(volatile uint32_t &counter, uint32_t target) {
  ReadSlot::awaitFree();
  for (uint32_t batch = own().batchesPublished, closed = own().batchesClosed; batch != closed;)
    if (publishIfLanded(batch))
      ++batch;
    else if (hasReached(counter, target))
      return;
  awaitCount(counter, target);
}

inline void awaitReads() {
  ReadSlot::awaitFree();
  uint32_t open = own().batchesClosed;
  if (own().batchesPublished != open)
    publishDownTo(1);
  while (readsInFlight(open) != 0) {
  }
}

inline volatile Batch &currentBatch() { return own().batches[own().batchesClosed % kBatches]; }

ROUTINE void closeBatch(uint32_t pushed, uint32_t count) {
  uint32_t closed = own().batchesClosed, oldest = own().batchesPublished;
  own().batches[closed % kBatches].pushed = pushed;
  own().batches[closed % kBatches].count = count;
  own().batchesClosed = ++closed;
  openBatch(closed);
  // This runs for every page, so it takes one batch, and leaves what needs a stack frame to a tail call.
  volatile Batch &batch = own().batches[oldest % kBatches];
  uint32_t inFlight = readsInFlight(oldest), counter = batch.pushed, value = batch.count;
  if (inFlight == 0 && counter != 0) {
    wordAt(counter) = value;
    own().batchesPublished = oldest + 1;
  } else if (inFlight == 0 || closed - oldest == kBatches) {
    publishDownTo(kBatches);
  }
}

INLINE_ROUTINE uint32_t readerReserve(FIFO_PARAMETERS) {
  uint32_t target = FIFO.poppedForRoom();
  if (!hasReached(shared().popped[number], target))
    readerAwait(shared().popped[number], target);
  return FIFO.page();
}

INLINE_ROUTINE void readerPush(FIFO_PARAMETERS) { closeBatch(addressOf(&shared().pushed[number]), FIFO.advance()); }

/// A batch's counter has 8 bits, so the reader keeps its top bit clear. The two loads overlap, but stay in order.
[[gnu::always_inline]] inline void startRead(uint32_t local, NocAddress from, uint32_t bytes) {
  volatile uint32_t &inFlight = wordAt(own().openBatchCounter);
  for (uint32_t busy = 1; busy != 0;) {
    busy = ReadSlot::at(noc::kGo) & 1;
    busy |= inFlight >> 7;
  }
  ReadSlot::start(from.address, local, noc::kTargetHigh, from.tile, bytes);
}

INLINE_ROUTINE void readTile(uint32_t local, uint32_t base, uint32_t tile, uint32_t offset, uint32_t bytes,
                             Format format, Space space) {
  if (bytes != 0)
    startRead(local, locate(space, format, base + offset, tile), bytes);
}

ROUTINE void readerBegin(uint32_t /*dstSections*/) {
  for (uint32_t fifo = 0; fifo < kFifos; ++fifo) {
    shared().pushed[fifo] = 0;
    shared().popped[fifo] = 0;
  }
  shared().kernelsBegun = enterKernel();
  markBegin();
}

ROUTINE void readerEnd() {
  awaitReads();
  markThreadEnd(0);
  uint32_t kernels = own().kernels;
  for (volatile uint32_t &ended : shared().kernelsEnded)
    awaitCount(ended, kernels);
  markEnd();
}

inline void setUpReader() {
  ReadSlot::setUp(noc::kRead, noc::kReturnHigh);
  openBatch(0);
}

} // namespace tilewright::device
