#pragma once

// The sender's end of a shared FIFO (docs/kernels.md, "Multicasts"). The thread that owns a NoC's requests sends on it:
// the reader on NoC 0, and the writer on NoC 1.

#include "codegen/device/Prefetch.h"

namespace tilewright::device {

/// Past those of the batches and the prefetched tiles.
inline constexpr uint32_t kMulticastId = 1 + kBatches + kPrefetchedAtOnce;
/// The counts of open requests have 8 bits.
inline constexpr uint32_t kCountMask = 0xFF;

/// How much of `bytes` the next packet takes. Each later one repeats a line, and is full: the core is free again as
/// soon as the last has started.
constexpr uint32_t firstPacketOf(uint32_t bytes) {
  return bytes <= noc::kMaxBytes ? bytes : (bytes - kSealBytes - 1) % (noc::kMaxBytes - kSealBytes) + 1 + kSealBytes;
}

/// Sends what has landed as one transaction, as far as the receivers have room. A packet is linked to the next only if
/// that one is ready, since no other request may come between them. So this waits for nothing but its slot, which the
/// check of the machine code proves.
///
/// Writes to different bytes may land in any order. But each half of a packet's lines lands in order, and so do two
/// writes to the same byte (NoC/Ordering.md). So a packet repeats the last line of the one before, and a page's seal
/// cannot land before the rest of it. The acknowledgements of the last packet stand for all.
ROUTINE void multicast(volatile Stream &stream, uint32_t slot) {
  constexpr uint32_t kLinkedPacket = (noc::kMulticast & ~noc::kAcknowledge) | noc::kLinked;
  uint32_t from = stream.next, pageEnd = stream.pageEnd, pageBytes = stream.pageBytes, credit = stream.credit;
  uint32_t receivers = stream.receivers, group = stream.group, ownTile = own().ownTile, end = stream.end;
  uint32_t origin = from - stream.sent, to = 0;
  uint32_t interface = slot / mmio::kNocStride * mmio::kNocStride, before = from;
  // The count of open requests rises by one, and then falls for each receiver.
  stream.countWhenDone = (wordAt(interface + noc::kOutstanding + 4 * kMulticastId) + 1 - receivers) & kCountMask;
  wordAt(slot + noc::kTag) = noc::kTransactionId(kMulticastId);
  for (bool isLinked = true; isLinked;) {
    if (from + pageBytes == pageEnd)
      storeAndWait(wordAt(credit), 0);
    uint32_t landed = origin + stream.landed, ready = smaller(landed, pageEnd);
    // More may land while a short first packet reserves the path.
    bool opens = to == 0 && ready != pageEnd && ready - from > 2 * kSealBytes;
    to = from + (opens ? 2 * kSealBytes : firstPacketOf(ready - from));
    isLinked = to != ready;
    uint32_t next = to - kSealBytes;
    if (to == pageEnd) {
      add(wordAt(stream.pushed), 1);
      next = to;
      pageEnd += pageBytes;
      credit += sizeof(Signal);
      isLinked = to != end && to != landed && wordAt(credit) == receivers;
    }
    wordAt(slot + noc::kTargetLow) = from;
    wordAt(slot + noc::kTargetHigh) = ownTile;
    wordAt(slot + noc::kReturnLow) = from;
    wordAt(slot + noc::kReturnHigh) = group;
    wordAt(slot + noc::kLength) = to - from;
    wordAt(slot + noc::kControl) = isLinked ? kLinkedPacket : noc::kMulticast;
    if (receivers != 0)
      wordAt(slot + noc::kGo) = 1;
    uint32_t start = from;
    from = next;
    while (wordAt(slot + noc::kGo) & 1) {
    }
    // Packets leave in order, so all but the last two have.
    if (wordAt(interface + noc::kWritesOutgoing + 4 * kMulticastId) <= 2)
      stream.left = before - origin;
    before = start;
  }
  add(own().writesDue, receivers);
  stream.sent = to - origin;
  if (to == end) {
    to = stream.start;
    pageEnd = to + pageBytes;
    credit = stream.firstCredit;
  }
  stream.next = to;
  stream.pageEnd = pageEnd;
  stream.credit = credit;
}

/// Takes the next step, if one can be taken without waiting. A multicast starts only once the last is acknowledged, or
/// that one could be in the way of its reservation.
template <unsigned Index>
[[gnu::always_inline]] inline void advanceStream(volatile Stream &stream) {
  constexpr uint32_t kSlot = noc::base(Index, Index == 0 ? 2 : 1);
  uint32_t landed = stream.landed, sent = stream.sent, acknowledged = stream.acknowledged;
  if (acknowledged != sent) {
    uint32_t count = TileSlot<Index>::at(noc::kOutstanding + 4 * kMulticastId), done = stream.countWhenDone;
    if ((count & kCountMask) != done && stream.receivers != 0)
      return;
    stream.left = sent;
    stream.acknowledged = sent;
    // The writer may turn to another FIFO now, and must leave nothing of this one under way.
    if (Index == 1 && static_cast<int32_t>(sent - stream.due) >= 0)
      return;
  }
  if (landed != sent && (stream.next + stream.pageBytes != stream.pageEnd || wordAt(stream.credit) == stream.receivers))
    multicast(stream, kSlot);
}

constexpr uint32_t receiversOf(uint32_t first, uint32_t last) {
  return (last % kWorkerColumns - first % kWorkerColumns + 1) * (last / kWorkerColumns - first / kWorkerColumns + 1) -
         1;
}

/// From the far end of a line, a multicast goes round the torus. It then need not come back to its sender, over links
/// that it has used already.
inline uint32_t rectangleOf(uint32_t noc, uint32_t first, uint32_t last) {
  uint32_t step = last - first < kWorkerColumns ? 1 : (last - first) % kWorkerColumns == 0 ? kWorkerColumns : 0;
  if (noc == 0)
    return Noc<0>::rectangle(tileOfWorker(first), tileOfWorker(own().worker == last ? last - step : last));
  return Noc<1>::rectangle(tileOfWorker(own().worker == first ? first + step : first), tileOfWorker(last));
}

/// A worker that others wait for must cover the latency, however few reads they may have in flight.
inline void readForOthers() {
  constexpr uint32_t kLeastInFlight = 8;
  if (own().inFlight < kLeastInFlight)
    own().inFlight = kLeastInFlight;
}

ROUTINE void openStream(FIFO_PARAMETERS, uint32_t noc, uint32_t counter, uint32_t first, uint32_t last) {
  readForOthers();
  volatile Stream &stream = shared().streams[number];
  stream.pushed = addressOf(&shared().pushed[number]);
  stream.start = address;
  stream.next = address;
  stream.pageEnd = address + pageBytes;
  stream.end = address + pages * pageBytes;
  stream.pageBytes = pageBytes;
  stream.firstCredit = addressOf(&shared().credits[counter]);
  stream.credit = addressOf(&shared().credits[counter]);
  stream.group = rectangleOf(noc, first, last);
  stream.receivers = receiversOf(first, last);
}

} // namespace tilewright::device
