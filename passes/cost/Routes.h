#pragma once

// The channels that a step needs, and the order in which its workers go through their tiles.

#include "passes/cost/Step.h"
#include "tilewright/sched/Sharing.h"

namespace tilewright::sched {

/// What the channels of a step share of L1, but for those of a contraction's left and right operands and their norms.
inline constexpr int64_t kSmallChannelBytes = 96 << 10;

struct Channel {
  int64_t bytes(const Chip &chip) const { return pages * (pageBytes + (sharing ? chip.sealBytes : 0)); }

  Cargo cargo;
  int64_t pages, pageBytes;
  std::optional<SharedRoute> sharing;
};

struct Routes {
  Routes(const Step &step, const Chip &chip);

  /// Null if there is none.
  const Channel *find(Cargo cargo) const;
  int64_t bytes(const Chip &chip) const;

  struct Read {
    bool isInPlace = false, isSteady = false;
    std::optional<Cargo> cargo;
  };
  llvm::SmallVector<Read, 4> operands;
  llvm::SmallVector<bool, 2> areResultsInPlace;
  llvm::SmallVector<Channel, 6> channels;
  /// Of a contraction.
  std::optional<LoopNest> nest;
};

/// The most workers for which one reads the pages of a shared channel.
int64_t groupSizeOf(const Channel &channel, const Sharding &work, const Chip &chip);

/// The axis along which a worker of element-wise work finds its next tile.
unsigned lineAxisOf(const Step &step);

/// Whether a copy finds the runs of a whole row of tiles at once.
bool copiesLines(const Step &step, const Routes &routes);

/// Whether neighbours start at different columns, and at different steps of a reduction.
bool staggersColumns(const Step &step, const Routes &routes);
bool staggersSteps(const Step &step);
Numbering numberingOf(const Step &step, const Routes &routes, const Chip &chip);
OrderAttr orderOf(const Step &step, const Routes &routes, const Chip &chip, mlir::MLIRContext *context);

/// How many long reads each reader keeps in flight.
int64_t readsInFlightOf(const Step &step, const Routes &routes, const Chip &chip);

} // namespace tilewright::sched
