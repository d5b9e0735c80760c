#pragma once

// The reader's FIFOs and reads. The reads between two pushes are a batch, with a transaction id of its own. A push does
// not wait for its batch: the page is published later, from a push or a wait that finds the batch landed.

#include "codegen/device/Kernel.h"
#include "codegen/device/Streams.h"

namespace tilewright::device {

/// Id 0 is left to the requests that nobody counts this way.
constexpr uint32_t idOfBatch(uint32_t batch) { return 1 + batch % kBatches; }

/// NoC 0 runs towards the later workers, so what those hold would have to go round the torus.
using UpstreamSlot = Noc<1, 3>;

[[gnu::always_inline]] inline uint32_t readsInFlight(uint32_t batch) {
  uint32_t counter = noc::kOutstanding + 4 * idOfBatch(batch), count = ReadSlot::at(counter);
  if (own().upstreamBatches <= batch) [[likely]]
    return count;
  UpstreamSlot::waitForSlot();
  return count | WriteSlot::at(counter);
}

inline void openBatch(uint32_t batch) {
  ReadSlot::awaitFree();
  ReadSlot::at(noc::kTag) = noc::kTransactionId(idOfBatch(batch));
}

/// Publishes the oldest pushed page, if its reads have landed. The slot must have been seen free.
inline bool publishIfLanded(uint32_t number) {
  volatile Batch &batch = own().batches[number % kBatches];
  uint32_t inFlight = readsInFlight(number), counter = batch.counter, count = batch.count;
  if (inFlight != 0)
    return false;
  wordAt(counter) = count;
  own().batchesPublished = number + 1;
  return true;
}

inline volatile Stream &ownStream() { return *reinterpret_cast<volatile Stream *>(own().stream); }

ROUTINE void advanceOwnStream() {
  for (uint32_t batch = own().batchesPublished; batch != own().batchesClosed && publishIfLanded(batch);)
    ++batch;
  advanceStream<0>(ownStream());
}

/// Also returns once there is nothing left to send.
ROUTINE void sendUntil(volatile uint32_t &counter, uint32_t target, uint32_t missingBits) {
  while (ownStream().acknowledged != ownStream().handedOver && !hasReached(counter, target, missingBits)) {
    advanceOwnStream();
    if (isPrefetching())
      advancePrefetch();
  }
}

/// The reader's only way to wait for another thread or worker, which may itself be waiting for a pushed page.
ROUTINE void readerAwait(volatile uint32_t &counter, uint32_t target, uint32_t missingBits = 0) {
  ReadSlot::awaitFree();
  if (own().stream != 0)
    sendUntil(counter, target, missingBits);
  for (uint32_t batch = own().batchesPublished, closed = own().batchesClosed; batch != closed;)
    if (publishIfLanded(batch))
      ++batch;
    else if (hasReached(counter, target, missingBits))
      return;
  prefetchUntil(counter, target, missingBits);
}

ROUTINE void awaitReads() {
  ReadSlot::awaitFree();
  uint32_t open = own().batchesClosed;
  for (uint32_t batch = own().batchesPublished; batch != open;)
    batch += publishIfLanded(batch);
  while (readsInFlight(open) != 0) {
  }
}

ROUTINE void closeBatch(volatile uint32_t &counter, uint32_t count) {
  uint32_t closed = own().batchesClosed, oldest = own().batchesPublished;
  own().batches[closed % kBatches].counter = addressOf(&counter);
  own().batches[closed % kBatches].count = count;
  own().batchesClosed = ++closed;
  openBatch(closed);
  while (!publishIfLanded(oldest) && closed - oldest == kBatches) {
  }
}

INLINE_ROUTINE uint32_t readerReserve(FIFO_PARAMETERS) {
  uint32_t target = FIFO.poppedForCredit();
  if (!hasReached(wordAt(poppedTally(number)), target, kBitsAboveTally))
    readerAwait(wordAt(poppedTally(number)), target, kBitsAboveTally);
  return FIFO.page();
}

INLINE_ROUTINE void readerPush(FIFO_PARAMETERS) { closeBatch(shared().pushed[number], FIFO.advance()); }

/// Publishes what it can while it waits for the count of answered reads.
ROUTINE void awaitAnswers(uint32_t count) { readerAwait(ReadSlot::at(noc::kReadResponses), count); }

inline constexpr uint32_t kShortReads = 64;

/// Requests and answers that wait in the NoC hold up everybody, so the reader asks for no more than covers the latency.
/// That also keeps a batch's count within its 8 bits.
[[gnu::always_inline]] inline void startRead(uint32_t local, NocAddress from, uint32_t bytes,
                                             uint32_t inFlight = kShortReads) {
  // The two loads overlap each other and the counting, but stay in order.
  uint32_t busy = ReadSlot::at(noc::kGo), answered = ReadSlot::at(noc::kReadResponses);
  uint32_t needed = add(own().readsStarted, 1) - inFlight;
  if ((busy & 1) != 0) [[unlikely]]
    ReadSlot::awaitFree();
  if (static_cast<int32_t>(answered - needed) < 0) [[unlikely]]
    awaitAnswers(needed);
  ReadSlot::start(from.address, local, noc::kTargetHigh, from.tile, bytes);
}

ROUTINE void readUpstream(uint32_t local, uint32_t address, uint32_t tile, uint32_t bytes, uint32_t inFlight) {
  uint32_t answered = UpstreamSlot::readsAnswered(), batch = own().batchesClosed;
  if (own().upstreamBatches == 0) {
    WriteSlot::clearOutstanding();
    own().upstreamReads = answered;
  }
  if (uint32_t needed = add(own().upstreamReads, 1) - inFlight; static_cast<int32_t>(answered - needed) < 0)
    readerAwait(WriteSlot::at(noc::kReadResponses), needed);
  own().upstreamBatches = batch + 1;
  UpstreamSlot::waitForSlot();
  UpstreamSlot::fill(noc::kRead, {tile, address}, {own().ownTile, local}, bytes, noc::kTransactionId(idOfBatch(batch)));
}

/// A request that waits for a busy worker holds up all that pass it, so even short reads of L1 must be few.
[[gnu::always_inline]] inline uint32_t inFlightFor(uint32_t bytes, Space space) {
  constexpr uint32_t kLongRead = 1024, kTinyRead = 128, kShortReadsOfL1 = 7;
  return bytes >= kLongRead                           ? own().inFlight
         : space == Space::Dram || bytes <= kTinyRead ? kShortReads
                                                      : kShortReadsOfL1;
}

INLINE_ROUTINE void readTile(uint32_t local, uint32_t base, uint32_t tile, uint32_t offset, uint32_t bytes,
                             Format format, Space space) {
  if (bytes != 0)
    startRead(local, locate(space, tileBytes(format), base + offset, tile), bytes, inFlightFor(bytes, space));
}

INLINE_ROUTINE void readEitherWay(uint32_t local, uint32_t base, uint32_t tile, uint32_t offset, uint32_t bytes,
                                  Format format, Space space) {
  if (space != Space::L1 || bytes == 0 || tile % kWorkers < own().firstUpstream)
    return readTile(local, base, tile, offset, bytes, format, space);
  NocAddress from = locate(space, tileBytes(format), base + offset, tile);
  readUpstream(local, from.address, from.tile, bytes, inFlightFor(bytes, space));
}

ROUTINE void beginKernel(uint32_t fifos, uint32_t inFlight) {
#pragma nounroll
  for (uint32_t fifo = 0; fifo != fifos; ++fifo) {
    shared().pushed[fifo] = 0;
    wordAt(poppedTally(fifo)) = 0;
    wordAt(packedTally(fifo)) = 0;
    rewindFifo(fifo);
  }
  if (fifos != 0)
    await(wordAt(packedTally(fifos - 1)));
  shared().kernelsBegun = add(own().kernels, 1);
  own().inFlight = inFlight;
  own().firstUpstream = own().worker + 1;
  markBegin();
}

INLINE_ROUTINE void readerBegin(uint32_t /*dstSections*/, uint32_t fifos, uint32_t inFlight) {
  if (kIsWatched)
    for (volatile uint32_t &popped : shared().popped)
      popped = 0;
  beginKernel(fifos, inFlight);
}

/// The four loads overlap. No follower can be ahead, so their sum tells.
[[gnu::always_inline]] inline bool haveFollowersEnded(uint32_t kernels) {
  static_assert(kFollowers == 4);
  uint32_t first = wordAt(endedTally(0)), second = wordAt(endedTally(1));
  uint32_t third = wordAt(endedTally(2)), fourth = wordAt(endedTally(3));
  return (first + second + third + fourth - 4 * kernels) << kBitsAboveTally == 0;
}

ROUTINE void readerEnd() {
  if (own().stream != 0) {
    readerAwait(ownStream().acknowledged, ownStream().handedOver);
    // In a later kernel, the writer may send a FIFO of this number.
    ownStream().due = ownStream().handedOver;
    own().stream = 0;
  }
  awaitReads();
  markThreadEnd(0);
  uint32_t kernels = own().kernels;
  while (isPrefetching() && !haveFollowersEnded(kernels))
    advancePrefetch();
  while (!haveFollowersEnded(kernels)) {
  }
  markEnd();
}

inline void setUpReader() {
  ReadSlot::setUp(noc::kRead, noc::kReturnHigh);
  ReadSlot::clearOutstanding();
  own().inFlight = 1;
  own().readsStarted = ReadSlot::at(noc::kReadResponses);
  openBatch(0);
}

} // namespace tilewright::device
