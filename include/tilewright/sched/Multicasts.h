#pragma once

// Who multicasts a contraction's operands to whom (docs/kernels.md, "Multicasts").

#include "tilewright/sched/Ops.h"
#include "tilewright/target/Multicast.h"

namespace tilewright::sched {

/// A `#sched.multicast` as a value. From where its NoC enters a group, a multicast keeps to the group's routers. From
/// elsewhere it goes round the torus, so the group needs its row or column to itself.
struct MulticastRoute {
  static MulticastRoute of(MulticastAttr attribute) {
    return {attribute.getNoc(), attribute.getSenders(), attribute.getYields()};
  }
  MulticastAttr attribute(mlir::MLIRContext *context) const {
    return MulticastAttr::get(context, noc, senders, yields);
  }

  unsigned noc = 1;
  Senders senders = Senders::Edge;
  bool yields = false;
};

/// The workers that differ only along `axis` of the sharding are a group, and one of them sends to the others.
struct MulticastGroups : MulticastRoute {
  MulticastGroups(const MulticastRoute &route, const Sharding &sharding, bool isLeft, int64_t gridWidth);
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

  Sharding sharding;
  unsigned axis, otherAxis;
  int64_t members, stride, groups, gridWidth;
};

} // namespace tilewright::sched
