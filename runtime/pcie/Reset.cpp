// The warm reset of the vendor's user-mode driver, tt-umd.

#include "runtime/Sighting.h"
#include "runtime/pcie/CardFile.h"
#include "runtime/pcie/Pcie.h"
#include "tilewright/chip/EthernetStart.h"

#include <fmt/format.h>

#include <algorithm>

namespace tilewright::runtime {
namespace {

using namespace std::chrono_literals;
namespace ethernet = wormhole::ethernet;

struct TakenCard {
  std::string location;
  std::unique_ptr<DeviceFile> file;
};

/// Fails if the card cannot tell, as one that needs a reset may well not.
absl::StatusOr<bool> isCabled(Driver &driver, unsigned number) {
  TILEWRIGHT_TRY_LET(card, openPcie(driver, number, /*withOthers=*/false));
  TILEWRIGHT_TRY_LET(port, ChipPort::open(*card));
  TILEWRIGHT_TRY_LET(links, readLinks(port, EthernetTiles().set()));
  if (!std::ranges::all_of(links, &Sighting::staysOnCard))
    return true;
  for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile) {
    // tt-metal stops only cores without a link.
    TILEWRIGHT_TRY_LET(isStopped, port.isStopped(tile));
    TILEWRIGHT_TRY_LET(status, port.read(tile, ethernet::kLinkStatus));
    TILEWRIGHT_TRY_LET(reason, port.read(tile, ethernet::kReasonUnused));
    TILEWRIGHT_TRY_LET(isDisabled, port.isDisabled(tile));
    if (!isStopped && !isDisabled && status != ethernet::kLinkTrained && reason < ethernet::kNothingPluggedIn)
      return absl::UnknownError("a link has failed, or is still training");
  }
  return false;
}

absl::StatusOr<TakenCard> take(Driver &driver, unsigned number) {
  TILEWRIGHT_TRY_LET(file, openFile(driver, number, /*isExclusive=*/true));
  TILEWRIGHT_TRY(identify(*file).status());
  TILEWRIGHT_TRY_LET(info, ask<kmd::GetDeviceInfo>(*file, "identify the card"));
  return TakenCard{locationOf(info), std::move(file)};
}

/// Cabled chips tell each other who they are only while both boot, so a card that is reset alone loses its links. One
/// that cannot tell whether it has any takes the free cards along.
absl::StatusOr<std::vector<TakenCard>> takeGroup(Driver &driver, unsigned number) {
  absl::StatusOr<bool> hasCables = isCabled(driver, number);
  TILEWRIGHT_TRY_LET(first, take(driver, number));
  std::vector<TakenCard> group;
  group.push_back(std::move(first));
  for (unsigned other : driver.list()) {
    if (other == number || !hasCables.value_or(true))
      continue;
    absl::StatusOr<TakenCard> card = take(driver, other);
    if (card.ok())
      group.push_back(std::move(*card));
    else if (hasCables.ok() && !absl::IsFailedPrecondition(card.status()))
      return at(fmt::format("the card is cabled to others, and all must be reset together: {}", nameOf(other)),
                card.status());
  }
  return group;
}

absl::Status requestReset(DeviceFile &file, uint32_t step) {
  TILEWRIGHT_TRY_LET(answer, ask(file, "reset the card", kmd::ResetDevice{.step = step}));
  return answer.hasFailed
             ? absl::UnavailableError("the card does not respond to a reset; switch the machine off and on")
             : absl::OkStatus();
}

/// A card that has left the bus may come back under another number, which this gives.
absl::StatusOr<unsigned> finishReset(Driver &driver, const std::string &location) {
  constexpr std::chrono::milliseconds kRetryTime = 200ms;
  constexpr int kRetries = 50;
  for (int retry = 0; retry < kRetries; ++retry, driver.pause(kRetryTime)) {
    for (unsigned number : driver.list()) {
      std::unique_ptr<DeviceFile> file;
      kmd::GetDeviceInfo info;
      if (driver.open(number, /*isExclusive=*/false, file) != 0 || file->control(info.kCode, &info) != 0 ||
          locationOf(info) != location)
        continue;
      TILEWRIGHT_TRY(requestReset(*file, kmd::ResetDevice::kFinish));
      return number;
    }
  }
  return absl::DeadlineExceededError("the card has not come back from its reset; switch the machine off and on");
}

absl::Status awaitBoot(Driver &driver, unsigned number, const DeviceOptions &options) {
  TILEWRIGHT_TRY_LET(card, openPcie(driver, number, /*withOthers=*/false));
  TILEWRIGHT_TRY_LET(port, ChipPort::open(*card));
  return checkHealth(port, options).status();
}

} // namespace

absl::Status resetPcie(Driver &driver, unsigned number, const DeviceOptions &options) {
  if (driver.isOnArmHost())
    return absl::UnimplementedError("the vendor finds a reset unstable on Arm hosts; restart the machine instead");
  TILEWRIGHT_TRY_LET(group, takeGroup(driver, number));
  // A link that does not come back shows in the next step.
  for (const TakenCard &card : group)
    requestReset(*card.file, kmd::ResetDevice::kResetLink).IgnoreError();
  // Until its last step the driver refuses a card, so one that fails must not keep the others from theirs.
  absl::Status status;
  for (TakenCard &card : group) {
    status.Update(at(card.location, requestReset(*card.file, kmd::ResetDevice::kResetChip)));
    card.file.reset();
  }
  // The last step cannot be tried twice, so the chips get the time that the vendor gives them.
  driver.pause(std::max<std::chrono::milliseconds>(2s, 400ms * group.size()));
  std::vector<unsigned> numbers;
  for (const TakenCard &card : group) {
    absl::StatusOr<unsigned> found = finishReset(driver, card.location);
    status.Update(at(card.location, found.status()));
    numbers.push_back(found.value_or(0));
  }
  TILEWRIGHT_TRY(status);
  for (unsigned each : numbers)
    TILEWRIGHT_TRY(awaitBoot(driver, each, options));
  return absl::OkStatus();
}

} // namespace tilewright::runtime
