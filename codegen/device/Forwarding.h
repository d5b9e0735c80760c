#pragma once

// Forwarded FIFOs (docs/kernels.md, "Forwarding"). The writer passes each page on to the next worker, on either NoC.

#include "codegen/device/Groups.h"

namespace tilewright::device {

inline constexpr uint32_t kForwardingId = kMulticastId + 1;

/// How many forwarded packets have yet to be read out of L1.
template <unsigned Index>
inline volatile uint32_t &packetsLeaving() {
  return TileSlot<Index>::at(noc::kWritesOutgoing + 4 * kForwardingId);
}

/// A page may be popped before it has left. It has left once a later one is on its way, or nothing is leaving.
template <unsigned Index>
[[gnu::always_inline]] inline uint32_t reserveForwarded(FIFO_PARAMETERS) {
  volatile Relay &relay = shared().relays[number];
  uint32_t page = readerReserve(number, address, pageBytes, pages), target = relay.due - (pages - 1);
  if (!hasReached(relay.sent, target + 1)) {
    readerAwait(relay.sent, target);
    while (packetsLeaving<Index>() != 0 && relay.sent == target) {
    }
  }
  return page;
}

INLINE_ROUTINE uint32_t reserveForwardedOnNoc0(FIFO_PARAMETERS) {
  return reserveForwarded<0>(number, address, pageBytes, pages);
}

INLINE_ROUTINE uint32_t reserveForwardedOnNoc1(FIFO_PARAMETERS) {
  return reserveForwarded<1>(number, address, pageBytes, pages);
}

INLINE_ROUTINE void pushSealed(FIFO_PARAMETERS) {
  readForOthers();
  Seal::of(FIFO.page(), pageBytes).set(1);
  readerPush(number, address, pageBytes, pages);
}

INLINE_ROUTINE void readerForward(uint32_t number, uint32_t /*address*/, uint32_t /*pageBytes*/, uint32_t /*pages*/,
                                  uint32_t /*counter*/, uint32_t /*next*/) {
  add(shared().relays[number].due, 1);
}

/// The packets overlap as those of a multicast do, so that the seal lands last. Nothing acknowledges them, since the
/// next worker's kernel cannot end before they have landed.
template <unsigned Index>
[[gnu::always_inline]] inline void passOn(uint32_t page, uint32_t pageBytes, volatile uint32_t &credit, uint32_t tile) {
  // The reader has this slot of NoC 0 only for a multicast, which never shares a kernel with this.
  using Slot = Noc<Index, Index == 0 ? 2 : 1>;
  awaitCount(credit, 1);
  storeAndWait(credit, 0);
  awaitSeal(page, pageBytes);
  while (packetsLeaving<Index>() != 0) {
  }
  for (uint32_t from = page, end = page + pageBytes;;) {
    uint32_t bytes = firstPacketOf(end - from);
    Slot::fill(noc::kWrite & ~noc::kAcknowledge, {own().ownTile, from}, {tile, from}, bytes,
               noc::kTransactionId(kForwardingId));
    Slot::waitForSlot();
    if (from + bytes == end)
      return;
    from += bytes - kSealBytes;
  }
}

ROUTINE void passOnNoc0(uint32_t page, uint32_t pageBytes, volatile uint32_t &credit, uint32_t tile) {
  passOn<0>(page, pageBytes, credit, tile);
}

ROUTINE void passOnNoc1(uint32_t page, uint32_t pageBytes, volatile uint32_t &credit, uint32_t tile) {
  passOn<1>(page, pageBytes, credit, tile);
}

template <unsigned Index>
[[gnu::always_inline]] inline void writerForward(FIFO_PARAMETERS, uint32_t counter, uint32_t next) {
  volatile uint32_t &credit = shared().credits[counter + own().pages[number] % pages].value;
  (Index == 0 ? passOnNoc0 : passOnNoc1)(frontPage(number, address, pageBytes, pages), pageBytes, credit,
                                         tileOfWorker(next));
  FIFO.advance();
  add(shared().relays[number].sent, 1);
}

INLINE_ROUTINE void forwardOnNoc0(FIFO_PARAMETERS, uint32_t counter, uint32_t next) {
  writerForward<0>(number, address, pageBytes, pages, counter, next);
}

INLINE_ROUTINE void forwardOnNoc1(FIFO_PARAMETERS, uint32_t counter, uint32_t next) {
  writerForward<1>(number, address, pageBytes, pages, counter, next);
}

/// Later kernels may put anything where the pages lay.
ROUTINE void endForwarding() {
  while ((packetsLeaving<0>() | packetsLeaving<1>()) != 0) {
  }
}

} // namespace tilewright::device
