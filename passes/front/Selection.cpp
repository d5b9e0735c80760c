#include "passes/front/Selection.h"

namespace tilewright::tt {
namespace {

using llvm::divideCeilSigned;

/// Of the vector unit, for each element: making a key, and comparing two keys or two values with their indices.
constexpr int64_t kKeyInstructions = 16, kCompareKeys = 12, kComparePairs = 24;

} // namespace

int64_t Selection::sweep(int64_t tiles, int64_t instructions, int64_t moreEach) const {
  return estimates_.region + divideCeilSigned(tiles, estimates_.chip.workers()) *
                                 (instructions * kTileSide + 2 * estimates_.tileMove + moreEach);
}

int64_t Selection::gather(int64_t length, ReadKind kind) const {
  int64_t tiles = tilesAlong(lines_) * tilesAlong(length);
  int64_t pieces = divideCeilSigned(lines_ * length, tiles * (kind == ReadKind::Runs ? kLongGroup : 1));
  return sweep(tiles, 0, std::min(pieces, 2 * kTileSide) * estimates_.latency + pieces * estimates_.tileMove);
}

int64_t Selection::bySorting(int64_t length) const {
  constexpr int64_t kMergedAtOnce = 4;
  const Prices &prices = estimates_.chip.prices;
  int64_t pass = sweep(tilesAlong(lines_) * tilesAlong(length), kKeyInstructions, std::llround(prices.sortTile));
  for (int64_t parts = std::min(tilesAlong(length), estimates_.chip.workers() / tilesAlong(lines_)); parts > 1;
       parts = divideCeilSigned(parts, kMergedAtOnce))
    pass += estimates_.region + std::min(parts, kMergedAtOnce) * std::llround(prices.mergeSortedTile);
  return divideCeilSigned(count_, kTopK) * pass + 2 * estimates_.region;
}

int64_t Selection::inRounds(int64_t length) const {
  // A few lines are cut into rows, which fill their tiles.
  bool isCut = 2 * lines_ <= kTileSide && length % kTileSide == 0;
  int64_t tiles = isCut ? lines_ * tilesAlong(length / kTileSide) : tilesAlong(lines_) * tilesAlong(length);
  // Workers that share a line combine their parts in a further region.
  bool isShared = length > kTileSide && 2 * tilesAlong(lines_) <= estimates_.chip.workers();
  int64_t round = estimates_.tileReduction + (isShared ? estimates_.region : 0) +
                  (isKeyed_ ? 1 : 3) * sweep(tiles, isKeyed_ ? kCompareKeys : kComparePairs);
  return ofValues(length) + count_ * round;
}

int64_t Selection::ofValues(int64_t length) const {
  return sweep(tilesAlong(lines_) * tilesAlong(length), kKeyInstructions) + gather(count_, ReadKind::Elements);
}

int64_t Selection::byCounting(int64_t length) const {
  // Each pair is a tile's element, for which rows of both sides are repeated.
  auto overPairs = [&](int64_t rows, int64_t instructions) {
    return estimates_.region +
           sweep(tilesAlong(lines_ * rows) * tilesAlong(length), instructions, estimates_.cyclesOf(ReadKind::Runs));
  };
  return overPairs(length, isKeyed_ ? kCompareKeys : kComparePairs) + overPairs(count_, kCompareKeys) +
         2 * estimates_.region;
}

Selection::Grouping Selection::byGroups(int64_t length) const {
  Grouping best{byCounting(length), 1};
  for (int64_t size : {kShortGroup, kLongGroup}) {
    if (length < 2 * count_ * size || (size == kShortGroup && length >= 2 * count_ * kLongGroup))
      continue;
    int64_t groups = divideCeilSigned(length, size);
    int64_t cycles = sweep(tilesAlong(lines_ * groups), kCompareKeys,
                           estimates_.tileReduction + estimates_.cyclesOf(ReadKind::Runs)) +
                     byGroups(groups).cycles +
                     (isKeyed_ ? 0 : byCounting(count_) + gather(count_, ReadKind::Elements)) +
                     gather(count_ * size, size == kLongGroup ? ReadKind::Runs : ReadKind::Elements) +
                     byGroups(count_ * size).cycles + gather(count_, ReadKind::Elements);
    if (cycles < best.cycles)
      best = {cycles, size};
  }
  return best;
}

} // namespace tilewright::tt
