#pragma once

// Packets on a link, and flow control. A packet is sent only into a slot that the receiver has declared free, and its
// own slot is kept until the receiver has declared it arrived, as the link may read it again until then.

#include "runtime/router/Hardware.h"

namespace tilewright::router {

/// A payload ends where its trailer starts, so that one transfer carries both and the trailer lands last.
struct alignas(16) Trailer {
  uint32_t header;
  uint32_t status;
  uint32_t unused;
  /// Wire::sent, this packet included.
  uint32_t count;
};

/// Follows the trailer. A packet's writes to L1 are in order only among those that agree in bit 4 of their address, and
/// those of two packets only where they overlap (NoC/Ordering.md). So a router that has written a payload to its
/// partner sends its last 32 bytes again, in one packet with the trailer and these. Once both are 1, all has landed.
struct Seals {
  alignas(16) uint32_t first;
  alignas(16) uint32_t second;
};

inline constexpr uint32_t kPayloadBytes = noc::kMaxBytes;
inline constexpr uint32_t kSlotBytes = kPayloadBytes + 2 * noc::kDramAlignment;
static_assert(kSlotsAddress + (kSendSlots + kReceiveSlots - 1) * kSlotBytes <= ethernet::kL1Bytes &&
              kSpareSlotAddress + kSlotBytes <= kTunnelBuffer);

/// Packets that pass through this chip take the send slots from this one on. If any do, its own have only the others.
inline constexpr uint32_t kFirstPassingSlot = 4;

// A header holds the packet's number in its lane, whether it is the block's last and so may be short, its sender's
// rank, and the hops that it has yet to go.
constexpr uint32_t headerOf(uint32_t packet, uint32_t isLast, uint32_t rank, uint32_t hops) {
  return packet << 13 | isLast << 12 | rank << 6 | hops;
}
constexpr uint32_t packetOf(uint32_t header) { return header >> 13; }
constexpr uint32_t isLastOf(uint32_t header) { return header >> 12 & 1; }
constexpr uint32_t rankOf(uint32_t header) { return header >> 6 & 63; }
constexpr uint32_t hopsOf(uint32_t header) { return header & 63; }

/// Space for a packet, and all that goes with it worked out beforehand. Every router has the same slots.
struct Slot {
  volatile Trailer &trailer() const { return *reinterpret_cast<volatile Trailer *>(end); }
  volatile Seals &seals() const { return *reinterpret_cast<volatile Seals *>(end + sizeof(Trailer)); }
  void setSeals(uint32_t value) const {
    seals().first = value;
    seals().second = value;
  }

  uint32_t end;
  Slot *next;
  /// The NoC requests that fill a send slot, or empty a receive slot, carry this tag and count at this address.
  uint32_t tag, counter;

  // Of a send slot.
  Slot *nextPassing;
  /// The address of its second seal.
  uint32_t signal;
  uint32_t ownHeader;
  /// The count of packets that must have arrived.
  uint32_t freeAfter;
};

inline bool hasReached(uint32_t count, uint32_t target) { return static_cast<int32_t>(count - target) >= 0; }

/// This end of a link, from the router's start on. Packets are counted in steps of kPacket. A status is the count of
/// packets for which a receiver has had room, plus the number that wait in its slots; so it only rises.
struct Wire {
  static constexpr uint32_t kPacket = 16;
  static_assert(kReceiveSlots < kPacket);

  Wire() {
    for (uint32_t index = 0; index < kSendSlots; ++index) {
      sendSlots[index] = {endOf(index),
                          &sendSlots[(index + 1) % kSendSlots],
                          noc::kTransactionId(1 + index),
                          ReadPort::unansweredAt(1 + index),
                          &sendSlots[index + 1 < kSendSlots ? index + 1 : kFirstPassingSlot],
                          endOf(index) + uint32_t{sizeof(Trailer) + __builtin_offsetof(Seals, second)},
                          0,
                          0};
      sendSlots[index].setSeals(0);
    }
    for (uint32_t index = 0; index < kReceiveSlots; ++index) {
      Slot &slot = receiveSlots[index];
      slot.end = endOf(kSendSlots + index);
      slot.next = &receiveSlots[(index + 1) % kReceiveSlots];
      slot.tag = noc::kTransactionId(1 + index);
      slot.counter = WritePort::unsentAt(1 + index);
      slot.trailer().count = 0;
      slot.setSeals(1);
    }
  }

  static constexpr uint32_t endOf(uint32_t index) {
    return (index ? kSlotsAddress + (index - 1) * kSlotBytes : kSpareSlotAddress) + kPayloadBytes;
  }

  INLINED void noteStatus(uint32_t news) {
    if (!hasReached(news, peerStatus)) [[unlikely]]
      return;
    peerStatus = news;
    limit = news / kPacket * kPacket;
    acknowledged = limit + (news % kPacket - kReceiveSlots) * kPacket;
  }

  /// The link must be free, and the peer have room.
  INLINED void sendPacket(Slot &slot, uint32_t header, uint32_t bytes) {
    volatile Trailer &trailer = slot.trailer();
    uint32_t count = sent + kPacket, news = status;
    trailer.header = header;
    trailer.status = news;
    trailer.count = count;
    uint32_t stored = trailer.count;
    prepareSending(slot.end - bytes, peerSlot->end - bytes, bytes + sizeof(Trailer));
    announced = news;
    sent = slot.freeAfter = count;
    peerSlot = peerSlot->next;
    await(stored);
    startSending();
  }

  /// For when no packet takes the status along.
  INLINED void announce() {
    storeAndWait(outbox().status, announced = status);
    send(addressOf(&outbox().status), addressOf(&signals().peerStatus), sizeof(uint32_t));
  }

  uint32_t sent = 0;
  /// The peer's status, and what it means for `sent`.
  uint32_t peerStatus = 0, limit = 0, acknowledged = -kReceiveSlots * kPacket;
  uint32_t arrived = 0, status = kReceiveSlots * kPacket, announced = 0;
  /// Where the next packet lands, at either end.
  Slot *peerSlot = receiveSlots, *arrivalSlot = receiveSlots;
  Slot sendSlots[kSendSlots], receiveSlots[kReceiveSlots];
};

} // namespace tilewright::router
