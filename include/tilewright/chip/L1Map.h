#pragma once

// How a worker's L1 is divided. Freestanding: the device library includes it too.

#include "tilewright/chip/Wormhole.h"

namespace tilewright {

/// The grid that programs are compiled for.
inline constexpr uint32_t kMostWorkers = wormhole::kWorkerColumns * wormhole::kWorkerRowsUnharvested;

/// Code and its constants fill L1 from address 0 up to here.
inline constexpr uint32_t kCodeLimit = 0x30000;
/// A large program's code goes on at the end of L1, in this much at most.
inline constexpr uint32_t kLargestCodeReserve = 0xA0000;

/// The launch's arguments, one word each.
inline constexpr uint32_t kArgumentsAddress = kCodeLimit;
inline constexpr uint32_t kMaxArguments = 1000;

/// In a mesh, the ChipPlace.
inline constexpr uint32_t kPlaceAddress = kArgumentsAddress + 0xFE0;

/// The words through which threads and workers synchronise.
inline constexpr uint32_t kCountersAddress = kArgumentsAddress + 0x1000;
inline constexpr uint32_t kCountersBytes = 0x2000;
/// The last part of them is the Monitor.
inline constexpr uint32_t kMonitorAddress = kCountersAddress + 0x1B00;
inline constexpr uint32_t kFifos = 12;
inline constexpr uint32_t kMulticastCounters = 128;
/// What follows each page of a shared FIFO, and tells a receiver that the page has landed.
inline constexpr uint32_t kSealBytes = 32;
/// A further prefetch waits for the oldest.
inline constexpr uint32_t kQueuedPrefetches = 16;

/// The cache behind `tensix.fetch`.
inline constexpr uint32_t kFetchLineBytes = 512;
inline constexpr uint32_t kFetchLines = 128;
inline constexpr uint32_t kFetchLinesAddress = kCountersAddress + kCountersBytes;

/// FIFO pages and tensors take the rest.
inline constexpr uint32_t kDataStart = kFetchLinesAddress + kFetchLines * kFetchLineBytes;

static_assert(kArgumentsAddress + 4 * kMaxArguments <= kPlaceAddress && kDataStart % 32 == 0);

} // namespace tilewright
