#pragma once

// Exchanges between chips. Worker 0 hands them to the routers (tilewright/binary/Exchange.h).

#include "codegen/device/Groups.h"

namespace tilewright::device {

inline volatile ChipPlace &place() { return *reinterpret_cast<volatile ChipPlace *>(kPlaceAddress); }

INLINE_ROUTINE uint32_t chipCoordinate(uint32_t axis) { return place().coordinates[axis]; }

ROUTINE void route(uint32_t from, uint32_t to) { shared().job.routes[from] = to; }

ROUTINE void postJob(ExchangePattern pattern, MeshAxes group) {
  volatile ExchangeJob &job = shared().job;
  job.pattern = pattern;
  job.group = group;
  job.doneTile = own().ownTile;
  storeAndWait(job.doneAddress, addressOf(&shared().routersDone));
  uint32_t bytes = pattern == ExchangePattern::Permute ? sizeof(ExchangeJob) : __builtin_offsetof(ExchangeJob, routes);
  volatile ChipPlace::Routers &routers = place().routers[static_cast<uint32_t>(group)];
  for (uint32_t left = routers.count, tiles = routers.tiles; left != 0; --left, tiles >>= 4) {
    uint32_t router = noc::highWord(ethernet::tile(tiles & 15));
    SignalSlot::write(here(&job), {router, kJobAddress}, bytes);
    SignalSlot::writeWord(1, {router, kJobPostedAddress}, own().ownTile);
    add(own().writesDue, 2);
  }
}

inline void describeBlocks(volatile BlockLayout &layout, Space space, uint32_t base, uint32_t run, uint32_t stride,
                           uint32_t step) {
  layout.workers = space == Space::L1 ? kWorkers : 0;
  layout.base = base;
  layout.run = run;
  layout.stride = stride;
  layout.step = step;
}

ROUTINE void exchange(uint32_t tiles, uint32_t fromBase, uint32_t fromRun, uint32_t fromStride, uint32_t fromStep,
                      uint32_t toBase, uint32_t toRun, uint32_t toStride, uint32_t toStep, Format format,
                      Space fromSpace, MeshAxes group, ExchangePattern pattern, Space toSpace) {
  if (own().worker != 0)
    return;
  volatile ExchangeJob &job = shared().job;
  job.tiles = tiles;
  job.tileBytes = tileBytes(format);
  describeBlocks(job.from, fromSpace, fromBase, fromRun, fromStride, fromStep);
  describeBlocks(job.to, toSpace, toBase, toRun, toStride, toStep);
  postJob(pattern, group);
}

ROUTINE void awaitExchange() {
  if (own().worker == 0)
    awaitAndClear(shared().routersDone, place().routers[static_cast<uint32_t>(shared().job.group)].count);
}

} // namespace tilewright::device
