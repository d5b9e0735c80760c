#include "simulator/AccessLog.h"

#include "tilewright/chip/Wormhole.h"

namespace tilewright::simulator {
namespace {

/// Requests to one region are served in order.
uint32_t regionOf(uint32_t address) { return address < wormhole::mmio::kPrivateRam ? 0 : address >> 16; }

} // namespace

bool AccessLog::hasLeftQueue(uint32_t store, uint32_t load) const {
  uint32_t laterStores = 0;
  for (uint32_t age = store; age > load; --age) {
    if (!before(age).isStore)
      continue;
    if (age != store && ++laterStores == timing::kStoreQueueEntries - 1)
      return true;
    // A load waits for a store to its own address, and stores leave in order.
    for (uint32_t later = age - 1; later > 0 && later >= load; --later)
      if (!before(later).isStore && before(later).address == before(age).address)
        return true;
  }
  return false;
}

bool AccessLog::wasReadBack(uint32_t store, Time now) const {
  for (uint32_t age = store - 1; age > 0; --age) {
    const Access &load = before(age);
    if (!load.isStore && load.time <= now && regionOf(load.address) == regionOf(before(store).address) &&
        hasLeftQueue(store, age))
      return true;
  }
  return false;
}

} // namespace tilewright::simulator
