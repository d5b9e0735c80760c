#pragma once

// Which routers a multicast among workers passes (docs/kernels.md, "Multicasts").

#include "tilewright/target/Chip.h"

#include <algorithm>
#include <compare>

namespace tilewright {

/// One worker's multicasts to its group, the rectangle of workers with the corners `first` and `last`.
struct Multicast {
  uint32_t noc, sender, first, last;

  /// Whether both may need the same router at once. One sender's never do, since it waits for each to be acknowledged.
  bool canMeet(const Multicast &other, const Chip &chip) const {
    return noc == other.noc && sender != other.sender && first != last && other.first != other.last &&
           columns(chip).overlaps(other.columns(chip)) && rows(chip).overlaps(other.rows(chip));
  }

  auto operator<=>(const Multicast &) const = default;

private:
  struct Span {
    int64_t least, most;

    bool overlaps(Span other) const { return std::max(least, other.least) <= std::min(most, other.most); }
  };

  /// NoC 0 flows from the first worker to the last, and NoC 1 back. What starts further on goes round the torus, as
  /// does a group whose corners have changed places.
  Span reach(int64_t from, Span group) const {
    bool staysWithin = group.least <= group.most && from == (noc == 0 ? group.least : group.most);
    return staysWithin ? group : Span{0, INT64_MAX};
  }
  Span columns(const Chip &chip) const {
    return reach(sender % chip.workerColumns, {first % chip.workerColumns, last % chip.workerColumns});
  }
  Span rows(const Chip &chip) const {
    return reach(sender / chip.workerColumns, {first / chip.workerColumns, last / chip.workerColumns});
  }
};

} // namespace tilewright
