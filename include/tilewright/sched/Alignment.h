#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// How the tiles that an operand reads line up with the tiles of its generic's work.
struct Alignment {
  static Alignment of(mlir::OpOperand &operand, const TileAccess &read);
  /// Of whole tiles at the work's own coordinates.
  static Alignment alike(Triple tiles) { return {tiles, true, true, {true, true, true}}; }

  /// Whether it reads whole tiles, each at the work's own coordinates or broadcast.
  bool isParallel() const;
  /// The same, with a column of its own for each of so many.
  bool hasColumns(int64_t columns) const { return isParallel() && sourceTiles[kColumns] == columns; }
  /// Whether each row of the work needs only that row of the source.
  bool takesOwnRow() const;
  /// Whether each worker finds the tiles that it needs in its own L1, ready to unpack.
  bool isInPlace(const std::optional<Sharding> &work, const Placement &source) const;
  /// How the source would have to lie for that.
  std::optional<Sharding> shardingToBeInPlace(const Sharding &work, int64_t workers) const;

  Triple sourceTiles{1, 1, 1};
  bool needsNoAssembly = false, interleavesAlike = false;
  std::array<bool, 3> follows{};
  /// Of a contraction's left or right operand.
  std::optional<unsigned> contractedAxis;
};

/// Whether results that lie as `stored` says are with the workers that compute them. Partial ones of a split
/// `reducedAxis` are with the first of their parts, or with all. So are those that are pushed.
bool staysWithWorkers(const Sharding &work, std::optional<unsigned> reducedAxis, const Sharding &stored);

/// Whether each worker's results go to all workers that have the same rows.
inline bool isPushed(const std::optional<Sharding> &work, const Placement &result) {
  return work && result.sharding && result.sharding->replicates(kColumns) && !work->replicates(kColumns);
}

/// Whether the packer can put such results straight in their buffer.
inline bool isWrittenInPlace(const std::optional<Sharding> &work, bool arePartial, const Placement &result) {
  return result.isInL1() && !arePartial && work.has_value() == result.sharding.has_value() && !isPushed(work, result);
}

} // namespace tilewright::sched
