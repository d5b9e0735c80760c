#pragma once

// One way to compute a generic: steps, and how each operand gets to them.

#include "passes/cost/Price.h"

namespace tilewright::sched {

enum class Destination {
  /// In the L1 of the workers that compute it; and the same for only the row that the region's next member takes.
  WithWorkers,
  OneRow,
  /// With every worker that computes some of the same rows.
  Pushed,
  Interleaved,
  Dram
};

/// Where an operand lies before its generic is planned.
struct Source {
  Placement placement;
  /// The first of the generic's operands that reads the same tensor.
  unsigned first = 0;
  bool isReadLater = false;

  auto operator<=>(const Source &) const = default;
};

/// All that the candidates for a generic depend on.
struct Situation {
  /// Whether the generic takes rows from an earlier member of a region; and whether it is a member at all.
  bool continuesRegion() const;
  bool isMember() const { return continuesRegion() || llvm::is_contained(results, Destination::OneRow); }
  auto operator<=>(const Situation &) const = default;

  const Workload *work = nullptr;
  std::vector<Source> operands;
  std::vector<Destination> results;
};

/// A way to put an operand elsewhere before it is read. Ways.cpp lists them. An operand takes one at most, and later
/// readers find a tensor from DRAM where the reader or the region has put it.
struct Way {
  enum class Carrier {
    /// A `sched.copy` of weights, beside earlier regions or once for all calls.
    Copy,
    /// The step's own reader, as it goes along. The operand must come from DRAM, and end up in place.
    Reader,
    /// A region of its own, just before the step.
    Region
  };

  /// For remarks.
  llvm::StringLiteral name;
  Carrier carrier;
  /// Whether it can be of use to that operand.
  bool (*suits)(const Situation &situation, unsigned operand, const Chip &chip);
  /// Where it puts the operand for work that is sharded so, or else interleaved. Nothing if it cannot.
  std::optional<Placement> (*place)(const Operand &operand, const std::optional<Sharding> &work, const Chip &chip);
};

llvm::ArrayRef<Way> allWays();

/// A way for each operand, or null if it is read where it lies.
using Mix = std::vector<const Way *>;

/// The plainest comes first. Apart from a contraction's left and right, all operands that a way suits take it together.
std::vector<Mix> mixesFor(const Situation &situation, const Chip &chip);

struct Candidate {
  /// Nothing if one of the ways, or a region, does not allow that sharding.
  static std::optional<Candidate> of(const Situation &situation, const Mix &mix,
                                     const std::optional<Sharding> &sharding, const Chip &chip);

  /// Of one of the generic's own operands. A split reduction reads its inputs first, and the epilogue's last.
  const Supply &supplyOf(size_t operand) const;
  bool isInPlace(size_t operand) const;
  bool isCarriedBy(size_t operand, Way::Carrier carrier) const {
    return mix[operand] && mix[operand]->carrier == carrier;
  }
  /// A `sched.copy` of an operand's weights, or of their lead: what it takes of each worker, and how long.
  struct Copy {
    size_t operand;
    int64_t bytes;
    double cycles;
  };
  llvm::SmallVector<Copy, 2> copies(const Chip &chip) const;
  int64_t heldBytes(const Chip &chip) const;
  /// What the channels of its last step take if the operands in place have to go to DRAM after all. Nothing if they
  /// could not.
  std::optional<int64_t> mostChannelBytes(const Chip &chip) const;
  std::string describe() const;

  const Workload *work;
  Mix mix;
  /// The last gives the generic's results, and any before it partial ones.
  llvm::SmallVector<Step, 1> steps;
};

/// Where the results of a step go.
Placement placementFor(Destination destination, const Workload &work, const std::optional<Sharding> &sharding);

} // namespace tilewright::sched
