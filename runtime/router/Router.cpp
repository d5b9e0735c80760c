// The firmware at one end of an Ethernet link (docs/meshes.md).

#include "runtime/router/Exchange.h"

namespace tilewright::router {

extern "C" void serve() {
  const uint32_t ownTile = Noc<0>::ownTile();
  Tunnel tunnel(ownTile);
  const Homes homes(ownTile);
  Wire wire;
  for (uint32_t index = 0; index < noc::kCount; ++index)
    clearOutstandingRequests(index);
  spoilJob();
  wire.announce();

  // The host starts and stops a chip without PCIe through the vendor's firmware at the tunnel's ends, which thus gets
  // every idle turn. Elsewhere one turn now and then keeps the link alive, and a job seldom has to wait for it.
  for (Patience patience = Patience::exhausted();;) {
    uint32_t posted = wordAt(kJobPostedAddress), status = signals().peerStatus;
    uint32_t errands = Tunnel::errands(), stop = signals().stop;
    if (stop)
      break;
    wire.noteStatus(status);
    // An exchange shares out the send slots anew, so they must all be free.
    if (posted && wire.acknowledged == wire.sent && hasJobLanded()) {
      Exchange(wire, homes, ownTile).run(tunnel);
      patience = {};
    } else if (errands != tunnel.errandsDone()) {
      tunnel.runErrands();
      patience = {};
    } else if (patience.yieldIfExhausted() && setup().tunnel == TunnelEnd::None) {
      patience = {};
    }
  }
  storeAndWait(wordAt(ethernet::kGo), 0);
}

TILEWRIGHT_ETHERNET_ENTRY(serve);

} // namespace tilewright::router
