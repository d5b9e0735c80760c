#pragma once

// Who multicasts a contraction's factors, and on which NoC. The multicasts of one stage never meet (docs/kernels.md).

#include "passes/mapping/Blocking.h"
#include "tilewright/chip/L1Map.h"
#include "tilewright/target/Multicast.h"

namespace tilewright::tt {

/// The workers that differ only along `axis` of the deal are a group, and one of them sends to the others.
struct Sharing {
  /// `source` says how the factor lies, and `isOtherShared` whether the other factor is multicast too.
  Sharing(const BlockPlan &plan, unsigned input, const std::optional<Deal> &source, bool isOtherShared);
  /// Nothing unless the factor is multicast.
  static std::optional<Sharing> of(GenericOp contraction, unsigned input);

  template <typename Index>
  Index lastOf(Index first) const {
    return first + (members - 1) * step;
  }

  /// `part` is the group's along the other axis.
  template <typename Index>
  Index senderOf(Index first, Index part) const {
    // A worker that sent both factors would hold up all others. So if it can be helped, the row where the columns'
    // NoC enters sends them, all but the first, whose worker there sends the row.
    Index isFirst = yields ? (groups - part) / groups : 0, isLast = yields ? (part + 1) / groups : 0;
    if (isDiagonal)
      return first + (first / kGridWidth + 1) % members * (1 - (noc == 0 ? isLast : isFirst));
    return first + (noc == 0 ? isFirst : 1 - isFirst) * ((members - 1) * step);
  }

  unsigned axis, otherAxis;
  int64_t members, step, groups;
  uint32_t noc;
  /// From where its NoC enters a group, a multicast keeps to the group's routers. From elsewhere it goes round the
  /// torus, so the group needs its row or column to itself; and from the middle it has half the rate. But the senders
  /// of rows lie on a diagonal where they can, or what they read would share one column's links; unless each row holds
  /// its tiles itself.
  bool isDiagonal, yields;
};

/// None unless it is a contraction.
llvm::SmallVector<Multicast, 0> multicastsOf(mlir::Operation *link);

} // namespace tilewright::tt
