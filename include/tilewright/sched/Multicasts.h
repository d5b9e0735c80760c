#pragma once

// Who multicasts a contraction's operands to whom (docs/kernels.md, "Multicasts").

#include "tilewright/sched/Sharing.h"
#include "tilewright/target/Multicast.h"

namespace tilewright::sched {

/// From where its NoC enters a group, a multicast keeps to the group's routers. From elsewhere it goes round the torus,
/// so the group needs its row or column to itself.
struct MulticastGroups : Sharers {
  explicit MulticastGroups(const Sharers &sharers) : Sharers(sharers), groups(sharding.parts[otherAxis]) {}
  /// Nothing unless the channel is multicast.
  static std::optional<MulticastGroups> of(ChannelOp channel);

  template <typename Index>
  Index lastOf(Index first) const {
    return first + (members - 1) * stride;
  }

  /// `part` is the group's along the other axis.
  template <typename Index>
  Index senderOf(Index first, Index part) const {
    // A worker that sent both operands would hold up all others. So if it can be helped, the row where the columns'
    // NoC enters sends them, all but the first, whose worker there sends the row.
    Index isFirst = yields ? (groups - part) / groups : 0, isLast = yields ? (part + 1) / groups : 0;
    if (senders == Senders::Diagonal)
      return first + (first / gridWidth + 1) % members * (1 - (noc == 0 ? isLast : isFirst));
    return first + (noc == 0 ? isFirst : 1 - isFirst) * ((members - 1) * stride);
  }

  llvm::SmallVector<Multicast, 0> list() const;

  int64_t groups;
};

} // namespace tilewright::sched
