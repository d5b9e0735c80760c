#pragma once

// Packets on a link, and flow control. A packet is sent only into a slot that the receiver has declared free, and its
// own slot is kept until the receiver has declared it arrived, as the link may read it again until then.

#include "runtime/router/Hardware.h"

namespace tilewright::router {

/// A payload ends where its trailer starts, so that one transfer carries both and the trailer lands last. A slot goes
/// by the address of its trailer.
struct alignas(16) Trailer {
  uint32_t header;
  uint32_t status;
  uint32_t unused;
  /// Wire::sent, this packet included.
  uint32_t count;
};

inline constexpr uint32_t kPayloadBytes = noc::kMaxBytes;
inline constexpr uint32_t kSlotBytes = kPayloadBytes + noc::kDramAlignment;
static_assert(kSlotsAddress + (kSendSlots + kReceiveSlots) * kSlotBytes <= ethernet::kL1Bytes);

constexpr uint32_t sendSlot(uint32_t index) { return kSlotsAddress + index * kSlotBytes + kPayloadBytes; }
constexpr uint32_t receiveSlot(uint32_t index) { return sendSlot(kSendSlots + index); }
inline volatile Trailer &trailerOf(uint32_t slot) { return *reinterpret_cast<volatile Trailer *>(slot); }

// A header holds the packet's number in its lane, its sender's rank, and the hops that it has yet to go.
constexpr uint32_t headerOf(uint32_t packet, uint32_t rank, uint32_t hops) { return packet << 12 | rank << 6 | hops; }
constexpr uint32_t packetOf(uint32_t header) { return header >> 12; }
constexpr uint32_t rankOf(uint32_t header) { return header >> 6 & 63; }
constexpr uint32_t hopsOf(uint32_t header) { return header & 63; }

/// The index after `index` in a ring of those from `first` up to `end`.
[[gnu::always_inline]] inline uint32_t nextInRing(uint32_t index, uint32_t first, uint32_t end) {
  if (++index == end) [[unlikely]]
    index = first;
  return index;
}

inline bool hasReached(uint32_t count, uint32_t target) { return static_cast<int32_t>(count - target) >= 0; }

/// This end of a link, from the router's start on. Packets are counted in steps of kPacket. A status is the count of
/// packets for which a receiver has had room, plus the number that wait in its slots; so it only rises.
struct Wire {
  static constexpr uint32_t kPacket = 16;
  static_assert(kReceiveSlots < kPacket);

  uint32_t peerRoom() const { return peerStatus / kPacket * kPacket - sent; }
  /// Whether the first `count` of `sent` have arrived.
  bool isAcknowledged(uint32_t count) const {
    return hasReached((peerStatus / kPacket + peerStatus % kPacket - kReceiveSlots) * kPacket, count);
  }

  void noteStatus(uint32_t news) {
    if (hasReached(news, peerStatus)) [[likely]]
      peerStatus = news;
  }

  /// The link must be free, and the peer have room.
  [[gnu::always_inline]] void sendPacket(uint32_t slot, uint32_t header, uint32_t bytes) {
    volatile Trailer &trailer = trailerOf(slot);
    trailer.header = header;
    trailer.status = announced = status;
    trailer.count = sent += kPacket;
    uint32_t stored = trailer.count, to = receiveSlot(peerSlot);
    peerSlot = nextInRing(peerSlot, 0, kReceiveSlots);
    await(stored);
    startSending(slot - bytes, to - bytes, bytes + sizeof(Trailer));
  }

  /// For when no packet takes the status along.
  [[gnu::always_inline]] void announce() {
    storeAndWait(outbox().status, announced = status);
    send(addressOf(&outbox().status), addressOf(&signals().peerStatus), sizeof(uint32_t));
  }

  uint32_t sent = 0, peerStatus = 0, peerSlot = 0;
  uint32_t arrived = 0, status = kReceiveSlots * kPacket, announced = 0;
  /// Where the next packet lands.
  uint32_t arrivalSlot = 0;
};

} // namespace tilewright::router
