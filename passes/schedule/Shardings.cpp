#include "passes/schedule/Shardings.h"

#include <set>

namespace tilewright::sched {
namespace {

/// The fewest parts whose blocks are no larger than those of so many `parts`.
int64_t fewestParts(int64_t tiles, int64_t parts) { return divideUp(tiles, divideUp(tiles, parts)); }

/// Every way to cut the tiles that leaves no part empty and no gap among the workers.
void addDense(Triple tiles, const Chip &chip, std::set<Sharding> &shardings) {
  for (int64_t columns = 1; columns <= std::min(tiles[kColumns], chip.workers()); ++columns)
    for (int64_t rows = 1; rows <= std::min(tiles[kRows], chip.workers() / columns); ++rows)
      if (fewestParts(tiles[kColumns], columns) == columns && fewestParts(tiles[kRows], rows) == rows)
        shardings.insert(
            Sharding::cutting(tiles, {fewestParts(tiles[kBatches], chip.workers() / (rows * columns)), rows, columns},
                              {rows * columns, columns, 1}));
}

/// Those that lay the rows or the columns along the grid's rows, with gaps or empty parts where that makes a rectangle
/// of the workers that share an operand.
void addAligned(Triple tiles, const Chip &chip, std::set<Sharding> &shardings) {
  int64_t width = chip.workerColumns, workers = chip.workers();
  for (auto [inner, outer] : {std::pair(kColumns, kRows), std::pair(kRows, kColumns)}) {
    for (int64_t parts = 1; parts <= std::min<int64_t>(llvm::alignTo(tiles[inner], width), workers); ++parts) {
      if (fewestParts(tiles[inner], parts) != parts &&
          parts != static_cast<int64_t>(llvm::alignTo(fewestParts(tiles[inner], parts), width)))
        continue;
      for (int64_t alignment : {int64_t{1}, width / 2, width}) {
        auto stride = static_cast<int64_t>(llvm::alignTo(parts, alignment));
        for (int64_t others = 1; others <= std::min(tiles[outer], workers / stride); ++others) {
          Triple counts{fewestParts(tiles[kBatches], workers / (stride * others))}, strides{stride * others};
          std::tie(counts[inner], counts[outer], strides[inner], strides[outer]) = std::tuple(parts, others, 1, stride);
          if (fewestParts(tiles[outer], others) == others)
            shardings.insert(Sharding::cutting(tiles, counts, strides));
        }
      }
    }
  }
}

} // namespace

std::vector<Sharding> shardingsFor(const Workload &work, const Chip &chip) {
  std::set<Sharding> shardings;
  addDense(work.tiles, chip, shardings);
  if (work.contraction)
    addAligned(work.tiles, chip, shardings);
  return {shardings.begin(), shardings.end()};
}

std::vector<Sharding> shardingsLikeOperands(const Situation &situation, const Chip &) {
  const Workload &work = *situation.work;
  std::set<Sharding> shardings;
  for (const Source &source : situation.operands)
    if (const std::optional<Sharding> &stored = source.placement.sharding)
      shardings.insert(work.contraction ? Sharding::cutting(work.tiles, stored->parts, stored->strides)
                                        : stored->adaptedTo(work.tiles));
  return {shardings.begin(), shardings.end()};
}

} // namespace tilewright::sched
