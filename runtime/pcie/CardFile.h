#pragma once

// Opening a card's device file and asking the driver, with errors that say what to do.

#include "runtime/pcie/Driver.h"
#include "runtime/pcie/Kmd.h"
#include "tilewright/tensor/Status.h"

#include "absl/status/statusor.h"

namespace tilewright::runtime {

inline constexpr std::string_view kNoCard =
    "there is no card in /dev/tenstorrent; if `lspci -d 1e52:` shows one, install "
    "tt-kmd and run `modprobe tenstorrent`";

std::string nameOf(unsigned number);
std::string locationOf(const kmd::GetDeviceInfo &info);

/// `error` is an errno value, or 0.
absl::Status failure(int error, std::string_view action);

template <typename Request>
absl::StatusOr<Request> ask(DeviceFile &file, std::string_view action, Request request = {}) {
  TILEWRIGHT_TRY(failure(file.control(Request::kCode, &request), action));
  return request;
}

absl::StatusOr<std::unique_ptr<DeviceFile>> openFile(Driver &driver, unsigned number, bool isExclusive);

/// Fails unless both card and driver are ones that the runtime can use.
absl::StatusOr<std::string> identify(DeviceFile &file);

} // namespace tilewright::runtime
