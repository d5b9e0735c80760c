// The firmware at one end of an Ethernet link (docs/meshes.md).

#include "runtime/router/Exchange.h"

namespace tilewright::router {

extern "C" void serve() {
  const uint32_t ownTile = Noc<0>::ownTile();
  Tunnel tunnel(ownTile);
  const Homes homes(ownTile);
  Wire wire;
  constexpr uint32_t kAllIds = (1U << noc::kTransactionIds) - 1;
  ReadPort::at(noc::kClearOutstanding) = kAllIds;
  WritePort::at(noc::kClearOutstanding) = kAllIds;
  wire.announce();

  while (true) {
    uint32_t posted = wordAt(kJobPostedAddress), status = signals().peerStatus;
    uint32_t errands = Tunnel::errands(), stop = signals().stop;
    if (stop)
      break;
    // The job is read only now.
    asm volatile("" : : : "memory");
    wire.noteStatus(status);
    // An exchange shares out the send slots anew, so they must all be free.
    if (posted && wire.acknowledged == wire.sent)
      Exchange(wire, homes, ownTile).run(tunnel);
    else if (errands != tunnel.errandsDone())
      tunnel.runErrands();
    else
      letVendorRun();
  }
  storeAndWait(wordAt(ethernet::kGo), 0);
}

TILEWRIGHT_ETHERNET_ENTRY(serve);

} // namespace tilewright::router
