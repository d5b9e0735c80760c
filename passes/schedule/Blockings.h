#pragma once

// The blockings that the search tries for a contraction.

#include "passes/schedule/Candidate.h"

namespace tilewright::sched {

/// Channels are compared by their size in so many bytes.
inline constexpr int64_t kChannelBytesStep = 96 << 10;

struct PricedBlocking {
  Blocking blocking;
  double cycles;
};

/// The fastest blocking of `candidate` for each size of its channels that is faster than all smaller sizes; the
/// fastest last. If that one forwards, the fastest that does not is among them. Unless it `isThorough`, it tries only a
/// few.
std::vector<PricedBlocking> bestBlockingsOf(Candidate candidate, bool isThorough, const Chip &chip);

} // namespace tilewright::sched
