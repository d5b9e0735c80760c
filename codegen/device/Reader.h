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

/// Publishes the oldest pushed page, if its reads have landed. The slot must have been seen free.
inline bool publishIfLanded(uint32_t batch) {
  if (readsInFlight(batch) != 0)
    return false;
  wordAt(own().batchFifo[batch % kBatches]) = own().batchCount[batch % kBatches];
  own().batchesPublished = batch + 1;
  return true;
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

ROUTINE void awaitReads() {
  ReadSlot::awaitFree();
  uint32_t open = own().batchesClosed;
  for (uint32_t batch = own().batchesPublished; batch != open;)
    batch += publishIfLanded(batch);
  while (readsInFlight(open) != 0) {
  }
}

ROUTINE void closeBatch(volatile uint32_t &pushed, uint32_t count) {
  uint32_t closed = own().batchesClosed;
  own().batchFifo[closed % kBatches] = addressOf(&pushed);
  own().batchCount[closed % kBatches] = count;
  own().batchesClosed = ++closed;
  openBatch(closed);
  for (uint32_t batch = own().batchesPublished; batch != closed;)
    if (publishIfLanded(batch))
      ++batch;
    else if (closed - batch < kBatches)
      return;
}

INLINE_ROUTINE uint32_t readerReserve(FIFO_PARAMETERS) {
  uint32_t target = FIFO.poppedForRoom();
  if (!hasReached(shared().popped[number], target))
    readerAwait(shared().popped[number], target);
  return FIFO.page();
}

INLINE_ROUTINE void readerPush(FIFO_PARAMETERS) { closeBatch(shared().pushed[number], FIFO.advance()); }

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
}

ROUTINE void readerEnd() {
  awaitReads();
  uint32_t kernels = own().kernels;
  for (volatile uint32_t &ended : shared().kernelsEnded)
    awaitCount(ended, kernels);
}

inline void setUpReader() {
  ReadSlot::setUp(noc::kRead, noc::kReturnHigh);
  openBatch(0);
}

} // namespace tilewright::device
