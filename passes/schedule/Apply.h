#pragma once

#include "passes/schedule/Beam.h"

namespace tilewright::sched {

/// How one generic runs, wherever its tensors end up.
struct Task {
  struct Read {
    /// Of the weights that a `sched.copy` brings.
    std::optional<Placement> held;
    /// The first also goes for a lead.
    bool isResident = false, takesBothNocs = false;
  };

  std::optional<Sharding> sharding;
  Blocking blocking;
  llvm::SmallVector<Read, 4> operands;
  /// Of a copy, which the first reader of its result makes itself if that stays in place.
  bool isLeftToReader = false;
  bool isBeside = false;
};

struct Plan {
  llvm::DenseMap<mlir::Operation *, Task> tasks;
  /// A tensor that is not here lies in DRAM.
  llvm::DenseMap<mlir::Value, Placement> placements;
};

/// Gives the graph's function the copies and the split reductions that a path has chosen.
Plan applyPath(const Graph &graph, const Path &path);

} // namespace tilewright::sched
