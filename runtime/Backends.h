#pragma once

#include "tilewright/runtime/Device.h"

namespace tilewright::runtime {

/// Takes the names that Device::open does.
absl::StatusOr<std::unique_ptr<Backend>> openBackend(std::string_view name, const DeviceOptions &options);

/// Whether the name is that of a simulator whose unwritten memory holds NaNs.
bool holdsGarbage(std::string_view name);

absl::Status resetBackend(std::string_view name, const DeviceOptions &options);

/// The vendor's simulator. It ends its process on any error, and so gets one of its own.
absl::StatusOr<std::unique_ptr<Backend>> openTtsim(const std::string &path, const DeviceOptions &options);

/// The same in this process. The device reaches no host memory but `hostMemory`.
absl::StatusOr<std::unique_ptr<Backend>> startTtsim(const std::string &path, std::span<std::byte> hostMemory);

} // namespace tilewright::runtime
