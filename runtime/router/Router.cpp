// The firmware at one end of an Ethernet link (docs/meshes.md).

#include "runtime/router/Exchange.h"

namespace tilewright::router {

extern "C" void serve() {
  const uint32_t ownTile = Noc<0>::ownTile();
  const DramPorts ports(ownTile);
  Tunnel tunnel(ownTile);
  SendSlots slots;
  Wire wire;
  outbox().zero = 0;
  outbox().one = 1;
  for (uint32_t index = 0; index < kReceiveSlots; ++index)
    trailerOf(receiveSlot(index)).count = 0;
  constexpr uint32_t kAllIds = (1U << noc::kTransactionIds) - 1;
  ReadPort::at(noc::kClearOutstanding) = kAllIds;
  WritePort::at(noc::kClearOutstanding) = kAllIds;
  wire.announce();

  while (true) {
    uint32_t posted = wordAt(kJobPostedAddress), status = signals().peerStatus;
    uint32_t errands = Tunnel::errands(), stop = signals().stop;
    if (stop)
      break;
    wire.noteStatus(status);
    // An exchange shares out the send slots anew, so they must all be free.
    if (posted && wire.isAcknowledged(wire.sent))
      Exchange(wire, slots, ownTile, ports).run(tunnel);
    else if (errands != tunnel.errandsDone())
      tunnel.runErrands();
    else
      letVendorRun();
  }
  storeAndWait(wordAt(ethernet::kGo), 0);
}

TILEWRIGHT_ETHERNET_ENTRY(serve);

} // namespace tilewright::router
