#include "runtime/pcie/CardFile.h"

#include "tilewright/chip/Wormhole.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

namespace tilewright::runtime {

namespace pcie = wormhole::pcie;

std::string nameOf(unsigned number) { return fmt::format("pcie:{}", number); }

absl::Status failure(int error, std::string_view action) {
  if (error == 0)
    return absl::OkStatus();
  // The driver refuses almost everything between the two steps of a reset, even if the first has failed.
  return absl::UnavailableError(fmt::format(
      "the driver cannot {}: {}{}", action, std::strerror(error),
      error == ENODEV ? "; the card has left the bus or a reset is unfinished, so try tt-exec --reset" : ""));
}

absl::StatusOr<std::unique_ptr<DeviceFile>> openFile(Driver &driver, unsigned number, bool isExclusive) {
  std::unique_ptr<DeviceFile> file;
  switch (int error = driver.open(number, isExclusive, file)) {
  case 0:
    return file;
  case ENOENT: {
    std::vector<unsigned> numbers = driver.list();
    return absl::NotFoundError(
        numbers.empty() ? std::string(kNoCard)
                        : fmt::format("there is no such card; the numbers are {}", fmt::join(numbers, ", ")));
  }
  case EACCES:
  case EPERM:
    return absl::PermissionDeniedError(fmt::format(
        "no permission for /dev/tenstorrent/{}; install tt-kmd's udev rule, or give a container the device", number));
  case EAGAIN:
    return absl::UnavailableError(
        fmt::format("the card is in use; `fuser -v /dev/tenstorrent/{}` shows by what", number));
  default:
    return failure(error, "open the card");
  }
}

std::string locationOf(const kmd::GetDeviceInfo &info) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", info.domain, info.location >> 8, info.location >> 3 & 31,
                     info.location & 7);
}

absl::StatusOr<std::string> identify(DeviceFile &file) {
  TILEWRIGHT_TRY_LET(driver, ask<kmd::GetDriverInfo>(file, "give its version"));
  TILEWRIGHT_TRY_LET(card, ask<kmd::GetDeviceInfo>(file, "identify the card"));
  if (card.vendor != pcie::kVendorId || card.device != pcie::kDeviceId)
    return absl::FailedPreconditionError(
        fmt::format("the card, {:04x}:{:04x}, is not a Wormhole", card.vendor, card.device));
  if (driver.interfaceVersion < kmd::kInterfaceVersion ||
      std::array{driver.major, driver.minor, driver.patch} < kmd::kOldestRelease)
    return absl::FailedPreconditionError(
        fmt::format("the driver is too old; install tt-kmd {} or later", fmt::join(kmd::kOldestRelease, ".")));
  return fmt::format("Wormhole at {}, tt-kmd {}.{}.{}", locationOf(card), driver.major, driver.minor, driver.patch);
}

} // namespace tilewright::runtime
