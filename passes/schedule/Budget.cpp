#include "passes/schedule/Budget.h"

namespace tilewright::sched {
namespace {

/// A narrow beam is enough to compare budgets.
constexpr size_t kWidth = 6;

/// The candidates: the weights' share of L1, and the prefetches' share of that, in sixteenths; and the rent, in what it
/// takes for all workers to read a byte each from DRAM.
const std::array<std::vector<double>, 3> kShares{
    {{8, 0, 1, 4, 6, 10, 12, 13}, {0, 1, 4, 8, 12, 16}, {0, 0.03, 0.1, 0.2, 0.4, 0.8}}};

} // namespace

// Tries the candidates for one share at a time, until none helps.
std::vector<Budget> bestBudgetsFor(const Graph &graph, Catalog &catalog, int64_t dataBytes) {
  const Chip &chip = catalog.chip;
  if (llvm::none_of(graph.tensors, [](const Graph::Tensor &tensor) { return tensor.value.getDefiningOp<WeightsOp>(); }))
    return {{dataBytes}};
  std::map<Budget, double> tried;
  auto cyclesUnder = [&](std::array<double, 3> shares) {
    auto shareOf = [&](int64_t bytes, double sixteenths) {
      return static_cast<int64_t>(
          llvm::alignDown(std::llround(static_cast<double>(bytes) * sixteenths / 16), chip.channelAlignment));
    };
    int64_t weightBytes = shareOf(dataBytes, shares[0]), prefetchBytes = shareOf(weightBytes, shares[1]);
    double rent = shares[2] * static_cast<double>(chip.workers()) * chip.prices.dramReadByte;
    auto [entry, isNew] = tried.try_emplace(
        {dataBytes - weightBytes, weightBytes, prefetchBytes, prefetchBytes == weightBytes ? 0 : rent}, INFINITY);
    for (const Path &path : isNew ? searchPaths(graph, catalog, entry->first, kWidth, 1) : std::vector<Path>())
      entry->second = path.cycles;
    return entry->second;
  };

  std::array<double, 3> best{kShares[0][0], kShares[1][0], kShares[2][0]};
  for (std::array<double, 3> before{-1}; before != best;) {
    before = best;
    for (size_t which : {2, 1, 0}) {
      for (std::array<double, 3> other = best; double share : kShares[which]) {
        other[which] = share;
        best = cyclesUnder(other) < cyclesUnder(best) ? other : best;
      }
    }
  }
  // Of equals, those that leave tensors more come first.
  auto sorted = llvm::filter_to_vector(llvm::make_first_range(llvm::reverse(tried)),
                                       [&](const Budget &budget) { return std::isfinite(tried[budget]); });
  llvm::stable_sort(sorted, [&](const Budget &a, const Budget &b) { return tried[a] < tried[b]; });
  return {sorted.begin(), sorted.end()};
}

} // namespace tilewright::sched
