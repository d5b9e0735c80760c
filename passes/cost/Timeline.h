#pragma once

// The price of a whole program: its regions, and the waits, copies and exchanges between them.

#include "passes/cost/Price.h"

namespace tilewright::sched {

struct Prediction {
  double cycles = 0;
  /// For each region, from the end of the one before.
  std::vector<double> regions;
};

/// What a `sched.program` does, apart from the IR.
class Timeline {
public:
  /// `workloads` must outlive it.
  Timeline(ProgramOp program, Workloads &workloads);

  Prediction price(const Chip &chip) const;

private:
  struct Work {
    llvm::SmallVector<Step, 1> members;
    /// The number of the member that works beside the first, or 0.
    size_t beside = 0;
    bool hasFlag = false, isFallback = false;
  };
  struct Update {
    int64_t tiles;
  };
  struct Exchange {
    Route route;
    MeshAxes axes;
    int64_t bytes;
  };
  struct Wait {
    Scope scope;
    /// How many of the program's copies must have ended.
    size_t copies;
    Peers peers;
  };

  Mesh mesh_;
  std::vector<std::variant<Work, Update, WeightsCopy, Exchange, Wait>> events_;
};

/// What each chip sends each other one of its group.
int64_t blockBytesOf(const Mesh &mesh, Route route, MeshAxes axes, llvm::ArrayRef<int64_t> shape, Format format);

/// Sets the `predicted_cycles` of the program and of its regions.
Prediction predictCycles(ProgramOp program, Workloads &workloads);

} // namespace tilewright::sched
