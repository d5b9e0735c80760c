#pragma once

// Which worker or DRAM channel has which tiles of a tensor, or of some work (docs/scheduler.md, "Layouts").

#include "tilewright/layout/Map.h"

#include <algorithm>
#include <optional>
#include <string>

namespace tilewright::layout {

/// Tiles are counted along three axes, which are the indices of a Triple.
inline constexpr unsigned kBatches = 0, kRows = 1, kColumns = 2;
inline constexpr std::array kAxes{kBatches, kRows, kColumns};
using Triple = std::array<int64_t, 3>;

constexpr int64_t volumeOf(const Triple &extents) { return extents[0] * extents[1] * extents[2]; }
constexpr int64_t divideUp(int64_t count, int64_t size) { return (count + size - 1) / size; }

/// Cuts each axis into `parts` of `block` tiles, of which the last may be short or empty. A worker's number is the sum
/// of its parts times their `strides`. Where `block` is 0, the axis is replicated: every part has all of it.
struct Sharding {
  static Sharding cutting(Triple tiles, Triple parts, Triple strides);

  /// The same parts for other extents. An axis of one tile is replicated.
  Sharding adaptedTo(Triple tiles) const;
  /// The same, but with all `tiles` of one axis in its first part.
  Sharding uncut(unsigned axis, int64_t tiles) const;
  /// The most tiles that a worker has along each axis.
  Triple shareOf(Triple tiles) const;
  /// How many parts of an axis differ and are not empty.
  int64_t partsUsed(unsigned axis, Triple tiles) const { return divideUp(tiles[axis], shareOf(tiles)[axis]); }
  bool replicates(unsigned axis) const { return block[axis] == 0; }
  /// How many workers have each tile.
  int64_t copies() const;
  int64_t lastWorker() const;

  /// Whether its numbers are in range, and no two blocks fall to one worker.
  bool isWellFormed() const;
  bool fits(Triple tiles, int64_t workers) const;
  /// Whether each set of workers that differ only along `axis` is a rectangle of more than one, in a grid so wide.
  bool formsRectangles(unsigned axis, int64_t gridWidth) const;
  /// The axis along which a worker's next tile mostly lies.
  unsigned fastestAxis() const { return block[kColumns] > 1 ? kColumns : block[kRows] > 1 ? kRows : kBatches; }

  /// A worker takes part if each of these is less than its count of parts, and the `rest` is 0.
  template <typename Index>
  std::array<Index, 3> partsOf(Index worker, Index &rest) const {
    std::array order = kAxes;
    std::ranges::sort(order, [&](unsigned a, unsigned b) { return strides[a] > strides[b]; });
    std::array<Index, 3> found{};
    rest = worker;
    for (unsigned axis : order) {
      if (parts[axis] == 1)
        continue;
      found[axis] = rest / strides[axis];
      rest = rest % strides[axis];
    }
    return found;
  }
  std::optional<Triple> partsOf(int64_t worker) const;

  /// As "1x8x9 workers".
  std::string describe() const;
  auto operator<=>(const Sharding &) const = default;

  Triple parts{1, 1, 1}, block{}, strides{};
};

/// The tiles of a tensor on the `units` of one chip, which are workers or DRAM channels. Without a sharding they are
/// interleaved: each goes to the next unit.
struct Layout {
  /// From a tile's batch, row and column to its owner, and its slot among the tiles there. Of replicas, the first.
  Map homes() const;
  /// From an element's batch, row and column to its tile's owner and slot, and its position in the tile.
  Map elementHomes() const { return Map::tiles().then(homes().beside(Map::identity(1))); }
  /// How many tiles each unit must have space for.
  int64_t slots() const;

  /// How far from the first replica that one lies which `worker` reads.
  template <typename Index>
  Index replicaFor(Index worker) const {
    Index offset = 0;
    for (unsigned axis : kAxes)
      if (sharding && sharding->replicates(axis))
        offset = offset + worker % sharding->parts[axis] * sharding->strides[axis];
    return offset;
  }

  Triple tiles;
  int64_t units;
  std::optional<Sharding> sharding;
  /// A worker keeps only the row of tiles that it is at, so that all rows share their slots.
  bool isOneRow = false;
};

} // namespace tilewright::layout
