#pragma once

// What the host, the dispatchers and the routers agree on (docs/meshes.md). Freestanding, and all in whole words.
//
// A router runs at each end of a link. It carries exchanges, and on the link between the two chips behind a card it
// also carries the tunnel through which the dispatcher of the far one reaches the host.

#include "runtime/dispatcher/Protocol.h"
#include "tilewright/binary/Exchange.h"

namespace tilewright::router {

/// A router's part in the exchanges of one group. The group is a path of chips, which this router sees in the direction
/// in which it sends.
struct Route {
  uint32_t size;
  uint32_t isRing;
  /// Neighbours share this many links, and packets are interleaved over them.
  uint32_t lanes;
  uint32_t lane;
  uint32_t isBackward;
  /// This chip's, on the path.
  uint32_t position;
  uint32_t copiesOwnBlock;
  /// The router on this chip that serves the same lane in the other direction. Each sends on what the other receives.
  uint32_t partnerTile;
  uint32_t rankAt[kMaxChips];
  uint32_t positionOf[kMaxChips];
};

enum class TunnelEnd : uint32_t { None, Near, Far };

struct Setup {
  TunnelEnd tunnel;
  /// At the far end.
  uint32_t dispatcherTile;
  Route routes[kMeshAxesCount];
};

/// Has the near router move bytes between the far one's tunnel buffer and an address on its own chip's NoC.
struct alignas(16) TunnelRequest {
  uint32_t tile;
  uint32_t address;
  /// With kTunnelWrite if they come from the buffer.
  uint32_t bytes;
  /// Counts the requests. The answer repeats it.
  uint32_t number;
};
inline constexpr uint32_t kTunnelWrite = 1U << 31;

/// A packet's slot at the sender's end of a link, and at the receiver's.
inline constexpr uint32_t kSendSlots = 12;
inline constexpr uint32_t kReceiveSlots = 8;

/// The words that others write to a router. They start at zero.
struct Signals {
  alignas(16) uint32_t stop;
  /// Counts changes to the far dispatcher's mailbox, of which each end of the tunnel has a copy at the same address.
  alignas(16) uint32_t bell;
  TunnelRequest request;
  alignas(16) uint32_t answered;
  /// As Wire::status.
  alignas(16) uint32_t peerStatus;
  /// How many packets the partner has had room for in this exchange.
  alignas(16) uint32_t partnerCredits;
};

// A router's L1. Behind the code lie one more slot, and the tunnel buffer.
inline constexpr uint32_t kSpareSlotAddress = 0xCF00;
inline constexpr uint32_t kTunnelBytes = wormhole::noc::kMaxBytes;
inline constexpr uint32_t kTunnelBuffer = wormhole::ethernet::kReservedBegin - kTunnelBytes;
inline constexpr uint32_t kSignalsAddress = 0x18300;
inline constexpr uint32_t kSetupAddress = 0x18500;
inline constexpr uint32_t kOutboxAddress = 0x18C00;
inline constexpr uint32_t kSlotsAddress = 0x19000;

static_assert(dispatch::kMailboxAddress + sizeof(dispatch::Mailbox) <= kJobPostedAddress &&
              kJobAddress + sizeof(ExchangeJob) <= kSignalsAddress &&
              kSignalsAddress + sizeof(Signals) <= kSetupAddress && kSetupAddress + sizeof(Setup) <= kOutboxAddress);

} // namespace tilewright::router
