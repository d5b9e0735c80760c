#include "passes/front/Selection.h"

#include "passes/front/Search.h"

namespace tilewright::tt {
namespace {

using llvm::divideCeilSigned;

/// Of the vector unit, for each element: making a key, and comparing two keys or two values with their indices.
constexpr int64_t kKeyInstructions = 16, kCompareKeys = 12, kComparePairs = 24;
/// Each round and each pass of a sort is code of its own.
constexpr int64_t kMostRounds = 64, kMostPasses = 8;
/// A group of half a tile's row or more is gathered by runs.
constexpr int64_t kGroupSizes[] = {4, 16, 32};

} // namespace

bool Selection::hasKeys(int64_t bound) const { return problem_.isNarrow && bound <= Keys::kLargestBound; }

int64_t Selection::sweep(int64_t tiles, int64_t instructions, int64_t moreEach) const {
  return estimates_.region + divideCeilSigned(tiles, estimates_.chip.workers()) *
                                 (instructions * kTileSide + 2 * estimates_.tileMove + moreEach);
}

int64_t Selection::turning(int64_t length) const { return 2 * sweep(tilesOf(length), kComparePairs); }

int64_t Selection::sorting(int64_t length) const {
  auto stepOf = [&](int64_t kept, bool isSorted) {
    return std::llround(sched::sortCyclesOf(tilesAlong(kept), isSorted, problem_.lines, estimates_.chip.prices));
  };
  int64_t cycles = 0;
  for (int64_t done = 0; done < problem_.count; done += kSortedAtOnce) {
    int64_t kept = std::min(kSortedAtOnce, problem_.count - done), merging = INT64_MAX;
    int64_t parts = std::min(tilesAlong(length), estimates_.chip.workers() / tilesAlong(problem_.lines));
    for (int64_t atOnce : {2, 3, 4}) {
      int64_t tree = 0;
      for (int64_t left = parts; left > 1; left = divideCeilSigned(left, atOnce))
        tree += estimates_.region + (std::min(left, atOnce) - 1) * stepOf(kept, true);
      merging = std::min(merging, tree);
    }
    cycles += sweep(tilesOf(length), kKeyInstructions, stepOf(kept, false)) + merging;
  }
  return cycles;
}

int64_t Selection::inRounds(int64_t length, bool isKeyed) const {
  // A few lines are cut into rows, which fill their tiles.
  bool isCut = 2 * problem_.lines <= kTileSide && length % kTileSide == 0;
  int64_t tiles = isCut ? problem_.lines * tilesAlong(length / kTileSide) : tilesOf(length);
  // Workers that share a line combine their parts in a further region.
  bool isShared = length > kTileSide && 2 * tilesAlong(problem_.lines) <= estimates_.chip.workers();
  // The vector unit skips the rows that no line fills.
  auto ofFilledRows = [&](int64_t instructions) {
    return 2 * problem_.lines > kTileSide || isCut ? instructions
                                                   : instructions * divideCeilSigned(problem_.lines, 4) / 8;
  };
  int64_t round = estimates_.tileReduction + (isShared ? estimates_.region : 0) +
                  (isKeyed ? 1 : 3) * sweep(tiles, ofFilledRows(isKeyed ? kCompareKeys : kComparePairs));
  return sweep(tilesOf(length), kKeyInstructions) + problem_.count * round;
}

int64_t Selection::overPairs(int64_t rows, int64_t length, int64_t instructions) const {
  // Each pair is a tile's element, for which rows of both sides are repeated.
  return estimates_.region + sweep(tilesAlong(problem_.lines * rows) * tilesAlong(length), instructions,
                                   estimates_.cyclesOf(ReadKind::Runs));
}

int64_t Selection::byCounting(int64_t length, bool isKeyed) const {
  return turning(length) + overPairs(length, length, isKeyed ? kCompareKeys : kComparePairs) +
         overPairs(problem_.count, length, kCompareKeys);
}

int64_t Selection::leaders(int64_t length, int64_t size) const {
  return estimates_.region + sweep(tilesAlong(problem_.lines * (length / size)) * tilesAlong(size), kCompareKeys,
                                   estimates_.tileReduction / tilesAlong(size) +
                                       (size < kTileSide ? estimates_.cyclesOf(ReadKind::Runs) : 0));
}

int64_t Selection::gather(int64_t size) const {
  int64_t pieces = problem_.lines * problem_.count * (size < kFaceSide ? size : tilesAlong(size));
  int64_t each = std::max(divideCeilSigned(pieces, estimates_.chip.workers()), std::min(pieces, kTileSide));
  return estimates_.region + each * (size < kFaceSide ? estimates_.latency : estimates_.tileMove);
}

Selection::Direct Selection::among(int64_t length, int64_t bound, bool needsOrder) const {
  if (problem_.isConstant && problem_.count <= kMostRounds)
    return {0, Method::Rounds};
  bool isKeyed = hasKeys(bound);
  // Without keys, the winners' values are fetched afterwards.
  int64_t fetching = isKeyed || !needsOrder ? 0 : gather(1);
  Direct best{byCounting(length, isKeyed) + fetching, Method::Counting};
  auto offer = [&](int64_t cycles, Method method) {
    if (cycles + fetching < best.cycles)
      best = {cycles + fetching, method};
  };
  if (problem_.count <= kMostRounds)
    offer(inRounds(length, isKeyed), Method::Rounds);
  if (!canSort(length))
    return best;
  int64_t preparing = problem_.isNarrow && length == bound ? 0 : turning(length);
  if (isKeyed)
    offer(preparing + sorting(length) + estimates_.region, Method::Sorting);
  if (!isKeyed && problem_.isWord && problem_.count <= kSortedAtOnce && bound - 1 <= kLastIndex)
    offer(preparing + 2 * sorting(length) + estimates_.region +
              (needsOrder ? gather(1) + byCounting(problem_.count, false) : 0),
          Method::Sorting);
  return best;
}

bool Selection::canSort(int64_t length) const {
  return problem_.isOneChip && !problem_.isConstant && length > 1 && problem_.count <= kMostPasses * kSortedAtOnce;
}

Selection::Grouping Selection::ofLines(int64_t length, bool needsOrder) const {
  int64_t count = problem_.count;
  Direct direct = among(length, length, needsOrder);
  Grouping best{direct.cycles, {}};
  if (!problem_.isOneChip && count <= kMostRounds)
    return best;
  // The other methods take long enough over each tile to hide its arrival.
  int64_t arriving =
      estimates_.crossingCycles(tilesOf(length) * tileBytesOf(problem_.isNarrow ? Format::BF16 : Format::F32));
  for (int64_t size : kGroupSizes) {
    if (length < 2 * count * size)
      break;
    int64_t first = arriving + leaders(length, size) + ofLines(length / size, false).cycles + gather(size);
    auto offer = [&](int64_t cycles, const Shape &sizes) {
      int64_t members = count * sizes.back() + length % size;
      cycles += !hasKeys(length) && hasKeys(members)
                    ? (canSort(count) ? sorting(count) : byCounting(count, true)) +
                          among(members, members, true).cycles + overPairs(count, count, kCompareKeys)
                    : among(members, length, needsOrder).cycles;
      if (cycles < best.cycles)
        best = {cycles, sizes};
    };
    offer(first, {size});
    for (int64_t smaller : kGroupSizes)
      if (smaller < size)
        offer(first + leaders(count * size, smaller) + among(count * size / smaller, length / smaller, false).cycles +
                  gather(smaller),
              {size, smaller});
  }
  return best;
}

} // namespace tilewright::tt
