#pragma once

// The routers' ends of the tunnel. It has a buffer of its own, so an exchange that waits cannot hold it up.

#include "runtime/router/Hardware.h"

namespace tilewright::router {

class Tunnel {
public:
  explicit Tunnel(uint32_t ownTile) : ownTile_(ownTile) {}

  /// All three only count up.
  static uint32_t errands() { return signals().bell + signals().request.number + signals().answered; }
  uint32_t errandsDone() const { return bell_ + request_ + answered_; }

  [[gnu::noinline]] void runErrands() {
    if (uint32_t bell = signals().bell; bell != bell_) {
      bell_ = bell;
      relayMailbox();
    }
    if (uint32_t number = signals().request.number; number != request_) {
      request_ = number;
      end_ == TunnelEnd::Near ? serveRequest() : relayRequest();
    }
    if (uint32_t answered = signals().answered; answered != answered_) {
      answered_ = answered;
      TunnelPort::writeWord(answered, {setup().dispatcherTile, dispatch::kBoardAddress + kAnsweredOffset}, ownTile_, 0);
      awaitAnswer();
    }
  }

private:
  static constexpr uint32_t kAnsweredOffset = __builtin_offsetof(dispatch::Board, answered);

  /// Acknowledged writes to the host need id 0.
  static void awaitAnswer() {
    TunnelPort::awaitFree();
    while (wordAt(TunnelPort::unansweredAt(0)) != 0) {
    }
  }

  static void sendToSameAddress(uint32_t address, uint32_t bytes) { send(address, address, bytes); }

  void relayMailbox() const {
    constexpr uint32_t kAddress = dispatch::kMailboxAddress, kBytes = sizeof(dispatch::Mailbox);
    if (end_ == TunnelEnd::Near) {
      sendToSameAddress(kAddress, kBytes);
      return sendToSameAddress(addressOf(&signals().bell), sizeof(uint32_t));
    }
    TunnelPort::prepare(noc::kWrite, 0, kBytes);
    TunnelPort::start({ownTile_, kAddress}, {setup().dispatcherTile, kAddress});
    awaitAnswer();
  }

  static void relayRequest() {
    if (uint32_t bytes = signals().request.bytes; bytes & kTunnelWrite)
      sendToSameAddress(kTunnelBuffer, bytes - kTunnelWrite);
    sendToSameAddress(addressOf(&signals().request), sizeof(TunnelRequest));
  }

  void serveRequest() const {
    uint32_t bytes = signals().request.bytes;
    NocAddress here{ownTile_, kTunnelBuffer}, there{signals().request.tile, signals().request.address};
    bool isWrite = bytes & kTunnelWrite;
    TunnelPort::prepare(isWrite ? noc::kWrite : noc::kRead, 0, bytes & ~kTunnelWrite);
    TunnelPort::start(isWrite ? here : there, isWrite ? there : here);
    awaitAnswer();
    if (!isWrite)
      sendToSameAddress(kTunnelBuffer, bytes);
    storeAndWait(outbox().answered, request_);
    send(addressOf(&outbox().answered), addressOf(&signals().answered), sizeof(uint32_t));
  }

  const uint32_t ownTile_;
  const TunnelEnd end_ = setup().tunnel;
  uint32_t bell_ = 0, request_ = 0, answered_ = 0;
};

} // namespace tilewright::router
