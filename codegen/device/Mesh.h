#pragma once

// Exchanges between chips. Worker 0 hands them to the routers (tilewright/binary/Exchange.h).

#include "codegen/device/Groups.h"

namespace tilewright::device {

/// Defined by each program: whether an exchange is the first thing that it does. Worker 0 then posts that before it
/// sets itself up, and its `ownTile` is 0 until it has.
extern "C" const uint32_t kStartsWithExchange;
ROUTINE void setUpWorker();

inline volatile ChipPlace &place() { return *reinterpret_cast<volatile ChipPlace *>(kPlaceAddress); }

INLINE_ROUTINE uint32_t chipCoordinate(uint32_t axis) { return place().coordinates[axis]; }

ROUTINE void route(uint32_t from, uint32_t to) { shared().job.routes[from] = to; }

/// The writes ask for no acknowledgement, since the routers' own answers tell that they have landed.
inline void postJob(ExchangePattern pattern, MeshAxes group) {
  constexpr uint32_t kOwnTile = tileOfWorker(0);
  volatile ExchangeJob &job = shared().job;
  volatile ChipPlace::Routers &routers = place().routers[static_cast<uint32_t>(group)];
  uint32_t left = routers.count, tiles = routers.tiles;
  job.pattern = pattern;
  job.group = group;
  job.doneTile = kOwnTile;
  storeAndWait(job.doneAddress, addressOf(&shared().routersDone));
  uint32_t bytes = pattern == ExchangePattern::Permute ? sizeof(ExchangeJob) : __builtin_offsetof(ExchangeJob, routes);
  for (; left != 0; --left, tiles >>= 4) {
    uint32_t router = noc::highWord(ethernet::tile(tiles & 15));
    SignalSlot::start(noc::kWrite & ~noc::kAcknowledge, {kOwnTile, addressOf(&job)}, {router, kJobAddress}, bytes);
    SignalSlot::start(noc::kWrite & ~noc::kAcknowledge, {kOwnTile, addressOf(&shared().one)},
                      {router, kJobPostedAddress}, sizeof(uint32_t));
  }
  SignalSlot::waitForSlot();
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
  if (own().ownTile == 0)
    setUpWorker();
}

/// The next job is posted only after a later store has taken effect, so this one need not be waited for.
[[gnu::always_inline]] inline void awaitRouters() {
  prefetchUntil(shared().routersDone.value, place().routers[static_cast<uint32_t>(shared().job.group)].count);
  shared().routersDone.value = 0;
}

ROUTINE void awaitExchange() {
  if (own().worker == 0)
    awaitRouters();
}

/// The workers mostly come before the routers have done, so they are counted first.
ROUTINE void barrierAfterExchange() { meet(awaitRouters); }

} // namespace tilewright::device
