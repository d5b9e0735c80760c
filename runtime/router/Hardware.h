#pragma once

// A router's L1, its link and its NoC requests. The vendor's firmware uses the same registers, so every field is
// written each time. Its requests are complete when it returns, so they never count among ours.

#include "runtime/router/Protocol.h"
#include "tilewright/firmware/Ethernet.h"
#include "tilewright/firmware/Noc.h"

/// For what the loop of an exchange is made of.
#define INLINED [[gnu::always_inline]]

namespace tilewright::router {

using namespace firmware;
using namespace wormhole;

/// Words that the link or the NoC read from L1 or leave there.
struct Outbox {
  alignas(16) uint32_t status;
  alignas(16) uint32_t answered;
  alignas(16) uint32_t discarded;
};

inline volatile Signals &signals() { return *reinterpret_cast<volatile Signals *>(kSignalsAddress); }
inline const Setup &setup() { return *reinterpret_cast<const Setup *>(kSetupAddress); }
inline volatile Outbox &outbox() { return *reinterpret_cast<volatile Outbox *>(kOutboxAddress); }

inline uint32_t smaller(uint32_t first, uint32_t second) { return first < second ? first : second; }

inline uint32_t isLinkBusy() { return wordAt(ethernet::transmit::kCommand); }

/// The link must not be busy. Transfers arrive in order, and may read their source again until the peer answers.
inline void prepareSending(uint32_t from, uint32_t to, uint32_t bytes) {
  wordAt(ethernet::transmit::kSource) = from;
  wordAt(ethernet::transmit::kDestination) = to;
  wordAt(ethernet::transmit::kBytes) = bytes;
}
inline void startSending() { wordAt(ethernet::transmit::kCommand) = ethernet::transmit::kWriteL1; }

[[gnu::noinline]] inline void awaitLink() {
  for (Patience patience; isLinkBusy();)
    patience.yieldIfExhausted();
}

inline void send(uint32_t from, uint32_t to, uint32_t bytes) {
  if (isLinkBusy()) [[unlikely]]
    awaitLink();
  prepareSending(from, to, (bytes + 15) / 16 * 16);
  startSending();
}

/// Unlike firmware::Noc, this waits before a request and not after it.
template <unsigned Index, unsigned Number>
struct Port {
  static volatile uint32_t &at(uint32_t offset) { return wordAt(noc::base(Index, Number) + offset); }

  static void awaitFree() {
    while (at(noc::kGo) & 1) [[unlikely]] {
    }
  }

  static void prepare(uint32_t control, uint32_t tag, uint32_t length) {
    awaitFree();
    at(noc::kControl) = control;
    at(noc::kTag) = tag;
    at(noc::kLength) = length;
  }

  static void start(NocAddress target, NocAddress answer) {
    at(noc::kTargetLow) = target.address;
    at(noc::kTargetHigh) = target.tile;
    at(noc::kReturnLow) = answer.address;
    at(noc::kReturnHigh) = answer.tile;
    at(noc::kGo) = 1;
  }

  /// Keeps a later load of a counter from overtaking the last request.
  static void awaitIssue() { static_cast<void>(uint32_t{at(noc::kGo)}); }

  static void writeWord(uint32_t value, NocAddress to, uint32_t ownTile, uint32_t id) {
    prepare(noc::kInlineWrite, noc::kTransactionId(id), 0xF);
    at(noc::kData) = value;
    start(to, {ownTile, 0});
    awaitIssue();
  }

  /// The counters of the whole NoC's requests with this id: those not yet answered, and writes that have not left L1.
  static uint32_t unansweredAt(uint32_t id) { return noc::base(Index) + noc::kOutstanding + 4 * id; }
  static uint32_t unsentAt(uint32_t id) { return noc::base(Index) + noc::kWritesOutgoing + 4 * id; }
};

using ReadPort = Port<0, 0>;
using WritePort = Port<1, 0>;
using PassPort = Port<0, 1>;
using SealPort = Port<0, 2>;
using SignalPort = Port<0, 3>;
using TunnelPort = SignalPort;

} // namespace tilewright::router
