#pragma once

// The profile's zones. Unless a tool has asked for them, each mark costs a load from private RAM and a branch.

#include "codegen/device/Tensors.h"
#include "tilewright/binary/Monitor.h"

namespace tilewright::device {

static_assert(kMonitorAddress + sizeof(Monitor) <= kCountersAddress + kCountersBytes);
static_assert(kCountersAddress + sizeof(Shared) <= kMonitorAddress);

inline volatile Monitor &monitor() { return *reinterpret_cast<volatile Monitor *>(kMonitorAddress); }
inline volatile Zone &currentZone() { return monitor().zones[own().kernels % kZonesPerBatch]; }
inline uint32_t wallClock() { return wordAt(mmio::kWallClockLow); }

/// Comes before the variables are set.
inline void markLaunch() {
  if (monitor().zonesArgument != 0) [[unlikely]]
    monitor().zones[0].begin = wallClock();
}

inline void markBegin() {
  if (own().isProfiled) [[unlikely]]
    currentZone().begin = wallClock();
}

/// The reader is thread 0, and its followers come next.
inline void markThreadEnd(uint32_t thread) {
  if (own().isProfiled) [[unlikely]]
    storeAndWait(currentZone().threadEnds[thread], wallClock());
}

/// Sends the batch that holds the current zone, as far as that zone.
ROUTINE void sendZones() {
  uint32_t count = own().kernels % kZonesPerBatch + 1;
  uint32_t first = own().kernels + 1 - count;
  NocAddress to = locate(Space::Dram, tileBytes(Format::I32),
                         wordAt(monitor().zonesArgument) + first % kZonesPerTile * sizeof(Zone),
                         first / kZonesPerTile * kWorkers + own().worker);
  await(currentZone().end);
  Noc<0, 1>::write({own().ownTile, addressOf(monitor().zones)}, to, count * sizeof(Zone));
  add(own().writesDue, 1);
  ReadSlot::awaitSent();
}

ROUTINE void closeZone() {
  currentZone().end = wallClock();
  if (own().kernels % kZonesPerBatch == kZonesPerBatch - 1)
    sendZones();
}

inline void markEnd() {
  if (own().isProfiled) [[unlikely]]
    closeZone();
}

inline void sendLastZones() {
  if (own().isProfiled && own().kernels % kZonesPerBatch != kZonesPerBatch - 1) [[unlikely]]
    sendZones();
}

} // namespace tilewright::device
