#pragma once

// The words of a worker's L1 through which tools observe a program (docs/profiling.md, checks.md). Freestanding, so
// that firmware can include it.

#include <stdint.h>

namespace tilewright {

/// Reader, unpack, math, pack and writer.
inline constexpr uint32_t kWorkerThreads = 5;

/// One worker's part in one region, as low words of its wall clock. Zone 0 is the start of the launch.
struct alignas(32) Zone {
  uint32_t begin;
  uint32_t end;
  uint32_t threadEnds[kWorkerThreads];
  /// Only if the program branches or loops (binary/Loops.h).
  uint32_t region;
};

/// Zones leave L1 this many at a time, for a tensor of i32 in DRAM: worker `w` fills tile `w`, then `w + workers`, ...
inline constexpr uint32_t kZonesPerBatch = 32;
inline constexpr uint32_t kZonesPerTile = 4096 / sizeof(Zone);

inline constexpr uint32_t kWatchedFifos = 4;

/// What a program that was compiled with --watch keeps up to date.
struct Watch {
  /// For each thread, one more than the number of the last site that it has reached.
  uint32_t waypoints[kWorkerThreads];
  /// Where the worker counts its regions, and the pages of each FIFO. They are 0 until it has started.
  uint32_t regionAddress, pushedAddress, poppedAddress;
};

/// A FaultReport's `message` from here on names a site. Its `worker` then holds the region too.
inline constexpr uint32_t kFaultAtSite = 1U << 31;
inline constexpr uint32_t kFaultRegionShift = 8;

/// It lies at the binary's `monitorAddress`, in a segment of zeros that a tool may change before it loads the binary.
struct Monitor {
  /// The address in L1 of the launch argument that holds the base of the zones' tensor; 0 records nothing.
  uint32_t zonesArgument;
  Zone zones[kZonesPerBatch];
  Watch watch;
};

} // namespace tilewright
