#pragma once

// Which routers a multicast among workers passes (docs/kernels.md, "Multicasts").

#include "tilewright/codegen/L1Map.h"

#include <algorithm>
#include <compare>

namespace tilewright {

/// One worker's multicasts to its group, the rectangle of workers with the corners `first` and `last`.
struct Multicast {
  uint32_t noc, sender, first, last;

  /// Whether both may need the same router at once. One sender's never do, since it waits for each to be acknowledged.
  bool canMeet(const Multicast &other) const {
    return noc == other.noc && sender != other.sender && first != last && other.first != other.last &&
           columns().overlaps(other.columns()) && rows().overlaps(other.rows());
  }

  auto operator<=>(const Multicast &) const = default;

private:
  static constexpr uint32_t kWidth = wormhole::kWorkerColumns;

  struct Span {
    uint32_t least, most;

    bool overlaps(Span other) const { return std::max(least, other.least) <= std::min(most, other.most); }
  };

  /// NoC 0 flows from the first worker to the last, and NoC 1 back. What starts further on goes round the torus, as
  /// does a group whose corners have changed places.
  Span reach(uint32_t from, Span group) const {
    bool staysWithin = group.least <= group.most && from == (noc == 0 ? group.least : group.most);
    return staysWithin ? group : Span{0, kMostWorkers};
  }
  Span columns() const { return reach(sender % kWidth, {first % kWidth, last % kWidth}); }
  Span rows() const { return reach(sender / kWidth, {first / kWidth, last / kWidth}); }
};

} // namespace tilewright
