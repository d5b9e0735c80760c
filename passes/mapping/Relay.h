#pragma once

// The few workers that hold a statistic would serve it to all others, so several may take a copy first.

#include "passes/mapping/Deal.h"

namespace tilewright::tt {

struct Relay {
  /// For so many `reads` of the tiles behind `operand`. Nothing if they had best come from where they are.
  static std::optional<Relay> of(const Alignment &operand, int64_t reads);

  /// Of the copy.
  Deal deal;
  /// For the copy and the reads.
  int64_t cycles;
};

} // namespace tilewright::tt
