#pragma once

// What a dispatcher does because its card has two chips: the one without PCIe reaches the host through the routers'
// tunnel, and the two start a launch together.

#include "runtime/router/Protocol.h"
#include "tilewright/firmware/Ethernet.h"
#include "tilewright/firmware/Noc.h"

namespace tilewright::dispatch {

inline volatile Board &board() { return *reinterpret_cast<volatile Board *>(kBoardAddress); }

/// `Local` moves bytes on this chip, and returns when they have landed.
template <typename Local>
class Tunnel {
public:
  /// `there` is on the NoC of the card's chip.
  static void read(firmware::NocAddress there, uint32_t here, uint32_t bytes) {
    request(there, bytes);
    Local::read({board().routerTile, router::kTunnelBuffer}, here, bytes);
  }

  static void write(uint32_t here, firmware::NocAddress there, uint32_t bytes) {
    Local::write(here, {board().routerTile, router::kTunnelBuffer}, bytes);
    request(there, bytes | router::kTunnelWrite);
  }

  /// The far chip hears of a launch later. Without this, the near one's time would include waiting for it.
  static void meetPartner() {
    if (!board().partnerTile)
      return;
    uint32_t launches = board().launches + 1;
    firmware::storeAndWait(board().launches, launches);
    if (board().routerTile)
      return write(firmware::addressOf(&board().launches),
                   {board().partnerTile, firmware::addressOf(&board().partnerLaunches)}, sizeof(uint32_t));
    auto hasCome = [&] { return static_cast<int32_t>(board().partnerLaunches - launches) >= 0; };
    if (hasCome() || !Local::waitPatiently(hasCome))
      return;
    for (uint32_t turn = 0; turn < kTurnsOfAnswer; ++turn)
      asm volatile("");
  }

private:
  /// The answer's way back to the far dispatcher, in turns of an empty loop.
  static constexpr uint32_t kTurnsOfAnswer = 440;

  static void request(firmware::NocAddress there, uint32_t bytes) {
    auto &request = *reinterpret_cast<volatile router::TunnelRequest *>(board().request);
    uint32_t number = board().answered + 1;
    request.tile = there.tile;
    request.address = there.address;
    request.bytes = bytes;
    firmware::storeAndWait(request.number, number);
    Local::write(firmware::addressOf(&request),
                 {board().routerTile, router::kSignalsAddress + __builtin_offsetof(router::Signals, request)},
                 sizeof request);
    while (board().answered != number)
      Local::idle();
  }
};

} // namespace tilewright::dispatch
