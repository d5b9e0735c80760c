#pragma once

// The Tenstorrent cards of this machine (docs/cards.md).

#include "absl/status/statusor.h"

#include <string>
#include <vector>

namespace tilewright {

struct CardListing {
  /// For Device::open.
  std::string name;
  /// What it is and where, or why it cannot be used.
  absl::StatusOr<std::string> description;
};

/// Disturbs none of them. With no card, the error says what to check.
absl::StatusOr<std::vector<CardListing>> listCards();

} // namespace tilewright
