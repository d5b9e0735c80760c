#pragma once

// The search over a whole function: a beam of partial plans, each of which knows where the live tensors lie.

#include "passes/schedule/Catalog.h"
#include "passes/schedule/Graph.h"

namespace tilewright::sched {

/// How each worker's L1 is shared out.
struct Budget {
  /// What tensors and channels have; what weights have; and the part of that which copies fill in turn.
  int64_t tensorBytes = 0, weightBytes = 0, prefetchBytes = 0;
  /// What a byte of resident weights must save in cycles, since other weights could have had it.
  double rent = 0;

  auto operator<=>(const Budget &) const = default;
};

/// What the search has chosen for a node.
struct Decision {
  /// Both are empty for an exchange or an update.
  const Offer *offer = nullptr;
  llvm::ArrayRef<Offer> alternatives;
  /// A bit for each operand whose copy is resident.
  uint32_t residentOperands = 0;
  /// Whether it works beside its region's first member.
  bool isBeside = false;
  /// The tensors that leave L1 first, and an exchange's result that finds no space there.
  llvm::SmallVector<size_t, 0> evicted;
};

struct Path {
  double cycles;
  Budget budget;
  std::vector<Decision> decisions;
};

/// The best `count` paths that a beam of `width` finds, the best first. None if the budget is too tight.
std::vector<Path> searchPaths(const Graph &graph, Catalog &catalog, const Budget &budget, size_t width, size_t count);

} // namespace tilewright::sched
