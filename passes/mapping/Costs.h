#pragma once

// Rough cycle counts by which the passes compare their choices. Nothing but speed depends on them.

#include "passes/mapping/TileAccess.h"

namespace tilewright::tt {

/// Near enough for every target.
inline constexpr int64_t kTypicalWorkers = 72;
inline constexpr int64_t kBarrierCycles = 600;
/// Filling and draining the five threads.
inline constexpr int64_t kKernelCycles = 400;
/// A read from another tile.
inline constexpr int64_t kLatencyCycles = 500;
/// One more kernel that moves its operands and results.
inline constexpr int64_t kStageCycles = kBarrierCycles + kKernelCycles + 2 * kLatencyCycles;
inline constexpr int64_t kLinkBytesPerCycle = 30;
/// Moving one tile into or out of Dst.
inline constexpr int64_t kTileMoveCycles = 80;
/// Combining the rows or columns of a tile, for each scalar op of the combiner.
inline constexpr int64_t kFoldCycles = 250;
/// One tile product on the matrix unit, and on the vector unit.
inline constexpr int64_t kMatrixProductCycles = 32;
inline constexpr int64_t kVectorProductCycles = 3300;
/// What DRAM, or the NoC under traffic between all workers, moves in a cycle.
inline constexpr int64_t kChipBytesPerCycle = 220;

/// The same when all read whole rows of tiles from others.
inline constexpr int64_t kScatteredBytesPerCycle = 150;
/// What one worker's prefetches move in a cycle.
inline constexpr int64_t kPrefetchBytesPerCycle = 8;

/// Running a region of scalar ops over one tile.
int64_t cyclesOf(mlir::Region &scalars);

/// Assembling one tile.
int64_t cyclesOf(ReadKind kind);
int64_t cyclesOf(const TileAccess &read);
inline int64_t cyclesOfRuns(int64_t runs) { return kTileMoveCycles + 110 * runs; }

} // namespace tilewright::tt
