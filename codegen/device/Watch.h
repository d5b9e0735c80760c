#pragma once

// What a guarded program tells the host (docs/checks.md).

#include "codegen/device/Zones.h"

namespace tilewright::device {

ROUTINE void startWatch() {
  volatile Watch &watch = monitor().watch;
  watch.regionAddress = addressOf(&shared().kernelsBegun);
  watch.pushedAddress = addressOf(shared().pushed);
  watch.poppedAddress = addressOf(shared().popped);
}
static_assert(kFifos >= kWatchedFifos);

INLINE_ROUTINE void waypoint(uint32_t site, uint32_t thread) { monitor().watch.waypoints[thread] = site + 1; }

/// Keeps the first fault, which the reader reports at the end of the launch.
ROUTINE void failAtSite(uint32_t value, uint32_t site, uint32_t /*thread*/) {
  volatile FaultReport &fault = shared().fault;
  if (fault.message != 0)
    return;
  fault.message = kFaultAtSite + site;
  fault.value = static_cast<int32_t>(value);
  storeAndWait(fault.worker, own().kernels << kFaultRegionShift | own().worker);
}

} // namespace tilewright::device
