#pragma once

// Copies from DRAM that the reader works on whenever it would otherwise wait.

#include "codegen/device/Tensors.h"

namespace tilewright::device {

using PrefetchSlot = Noc<0, 3>;

/// Few enough that other requests do not queue behind them: two tiles, or as many as have so many bytes. Each has a
/// transaction id of its own, past the batches'.
inline constexpr uint32_t kPrefetchedAtOnce = 4, kPrefetchedBytes = 4096;
constexpr uint32_t idOfPrefetchedTile(uint32_t count) { return 1 + kBatches + count % kPrefetchedAtOnce; }

inline volatile Prefetch &queuedPrefetch(uint32_t number) { return shared().prefetches[number % kQueuedPrefetches]; }
inline bool isPrefetching() { return own().tilesLanded != own().tilesQueued; }

inline void startNextTile(uint32_t count) {
  volatile Prefetch &job = queuedPrefetch(own().prefetchesStarted);
  uint32_t local = job.local, base = job.base, tile = job.tile, bytesPerTile = job.tileBytes, bytes = job.bytes;
  uint32_t row = own().nextRow, column = own().nextColumn, slot = own().nextSlot;
  PrefetchSlot::fill(noc::kRead, locate(Space::Dram, bytesPerTile, base, tile + row + column),
                     {own().ownTile, local + slot * bytesPerTile}, bytes,
                     noc::kTransactionId(idOfPrefetchedTile(count)));
  add(own().readsStarted, 1);
  own().tilesStarted = ++count;
  ++slot;
  if (count == job.end) {
    add(own().prefetchesStarted, 1);
    row = column = slot = 0;
  } else if (++column == job.columns) {
    row += job.pitch;
    slot += job.localGap;
    column = 0;
  }
  own().nextRow = row;
  own().nextColumn = column;
  own().nextSlot = slot;
  PrefetchSlot::waitForSlot();
}

ROUTINE void advancePrefetch() {
  uint32_t landed = own().tilesLanded, started = own().tilesStarted;
  if (landed != started && ReadSlot::at(noc::kOutstanding + 4 * idOfPrefetchedTile(landed)) == 0)
    own().tilesLanded = ++landed;
  uint32_t ahead = started - landed;
  if (ahead < kPrefetchedAtOnce && started != own().tilesQueued &&
      (ahead < 2 || ahead * queuedPrefetch(own().prefetchesStarted).bytes < kPrefetchedBytes))
    startNextTile(started);
}

inline void awaitPrefetchedTiles(uint32_t count) {
  while (!hasReached(own().tilesLanded, count))
    advancePrefetch();
}

[[gnu::always_inline]] inline void prefetchUntil(volatile uint32_t &counter, uint32_t target,
                                                 uint32_t missingBits = 0) {
  while (isPrefetching() && !hasReached(counter, target, missingBits))
    advancePrefetch();
  awaitCount(counter, target, missingBits);
}

/// Waits for the prefetch whose place in the queue it takes.
ROUTINE volatile Prefetch *queuePrefetch(uint32_t tiles) {
  uint32_t number = own().prefetchesQueued;
  volatile Prefetch &job = queuedPrefetch(number);
  if (number >= kQueuedPrefetches)
    awaitPrefetchedTiles(job.end);
  own().prefetchesQueued = number + 1;
  job.end = add(own().tilesQueued, tiles);
  return &job;
}

INLINE_ROUTINE void prefetch(uint32_t local, uint32_t base, uint32_t tile, int32_t rows, int32_t columns,
                             uint32_t bytes, Format format, uint32_t localPitch, uint32_t pitch) {
  if (rows <= 0 || columns <= 0)
    return;
  volatile Prefetch &job = *queuePrefetch(rows * columns);
  job.local = local;
  job.base = base;
  job.tile = tile;
  job.columns = columns;
  job.pitch = pitch;
  job.localGap = localPitch - columns;
  job.tileBytes = tileBytes(format);
  job.bytes = bytes;
}

/// The buffer's prefetch is the latest one to its address, if this worker has a share of it.
ROUTINE void awaitPrefetch(uint32_t local) {
  uint32_t queued = own().prefetchesQueued;
  for (uint32_t age = 1; age <= kQueuedPrefetches && age <= queued; ++age) {
    volatile Prefetch &job = queuedPrefetch(queued - age);
    uint32_t target = job.local, end = job.end;
    if (target == local || hasReached(own().tilesLanded, end))
      return awaitPrefetchedTiles(end);
  }
}

INLINE_ROUTINE uint32_t isUnprepared() { return shared().isPrepared == 0; }

} // namespace tilewright::device
