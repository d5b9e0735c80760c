#pragma once

#include "tilewright/runtime/Device.h"

namespace tilewright::runtime {

/// Takes the names that Device::open does.
absl::StatusOr<std::unique_ptr<Backend>> openBackend(std::string_view name, const DeviceOptions &options);

/// The vendor's simulator. A process can have one open at a time, and its errors end the process with status 1.
absl::StatusOr<std::unique_ptr<Backend>> openTtsim(const std::string &path, std::chrono::milliseconds timeout);

} // namespace tilewright::runtime
