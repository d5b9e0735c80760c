#pragma once

// The Tenstorrent cards of this machine (docs/cards.md).

#include "absl/status/statusor.h"

#include <functional>
#include <string>
#include <vector>

namespace tilewright {

struct DeviceOptions;

struct CardListing {
  /// For Device::open.
  std::string name;
  /// What it is and where, or why it cannot be used.
  absl::StatusOr<std::string> description;
};

/// Disturbs none of them. With no card, the error says what to check.
absl::StatusOr<std::vector<CardListing>> listCards();

/// Takes the name of a step, and what it has found or why it has failed.
using StepObserver = std::function<void(std::string_view, const absl::StatusOr<std::string> &)>;

/// Examines a device's first chip in steps, without starting anything on it, and stops at the first that fails.
absl::Status inspectDevice(std::string_view name, const DeviceOptions &options, const StepObserver &observe);

} // namespace tilewright
