#pragma once

// The workers that need the same pages of a contraction's operand, and the chains along which they can forward them.

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// A `#sched.sharing` as a value.
struct SharedRoute {
  /// Nothing unless the channel is shared. It may be null.
  static std::optional<SharedRoute> of(ChannelOp channel);
  SharingAttr attribute(mlir::MLIRContext *context) const { return SharingAttr::get(context, noc, senders, yields); }

  unsigned noc = 1;
  Senders senders = Senders::Edge;
  bool yields = false;
  /// Else it multicasts.
  bool forwards = false;
};

/// So many `members` differ only along `axis` of the sharding, and lie a `stride` apart.
struct Sharers : SharedRoute {
  Sharers(const SharedRoute &route, const Sharding &sharding, bool isLeft, int64_t gridWidth);
  static std::optional<Sharers> of(ChannelOp channel);

  /// Those that read pages for the others.
  llvm::SmallVector<int64_t> readers() const;

  Sharding sharding;
  unsigned axis, otherAxis;
  int64_t members, stride, gridWidth;
};

/// Sharers that forward are cut into chains that share as few links as can be: rows or columns of the grid, where
/// the stride allows. A chain's *head* reads the pages, which then go with the NoC, round to its other end.
struct Chains : Sharers {
  explicit Chains(const Sharers &sharers);

  /// A worker's place, and the head's, count from the first of so many `members`.
  template <typename Index>
  struct Chain {
    Index place, head, members;
  };

  /// `part` is the worker's along `axis`.
  template <typename Index>
  Chain<Index> around(Index worker, Index part) const {
    using std::min;
    Index before = part / (step / stride), after = (members - 1 - part) / (step / stride);
    if (step == 1) {
      before = min(before, worker % gridWidth);
      after = min(after, gridWidth - 1 - worker % gridWidth);
    }
    Index last = before + after;
    Index head = senders == Senders::Diagonal ? min((worker / gridWidth + 1) % longest, last) : noc == 0 ? 0 : last;
    return {before, head, last + 1};
  }

  /// How many chains pass the busiest link, if all workers forward.
  int64_t onOneLink() const;

  /// From one member of a chain to the next, and the most members that one has.
  int64_t step, longest;
};

} // namespace tilewright::sched
