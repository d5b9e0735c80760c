#include "runtime/pcie/Pcie.h"

#include "runtime/Resources.h"
#include "runtime/pcie/Kmd.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <unistd.h>

namespace tilewright::runtime {
namespace {

using namespace std::chrono_literals;
using namespace wormhole;

constexpr std::string_view kNoCard = "there is no card in /dev/tenstorrent; if `lspci -d 1e52:` shows one, install "
                                     "tt-kmd and run `modprobe tenstorrent`";

std::string nameOf(unsigned number) { return fmt::format("pcie:{}", number); }

absl::Status failure(int error, std::string_view action) {
  if (error == 0)
    return absl::OkStatus();
  // The driver refuses almost everything between the two steps of a reset, even if the first has failed.
  return absl::UnavailableError(fmt::format(
      "the driver cannot {}: {}{}", action, std::strerror(error),
      error == ENODEV ? "; the card has left the bus or a reset is unfinished, so try tt-exec --reset" : ""));
}

template <typename Request>
absl::StatusOr<Request> ask(DeviceFile &file, std::string_view action, Request request = {}) {
  TILEWRIGHT_TRY(failure(file.control(Request::kCode, &request), action));
  return request;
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

/// Fails unless both card and driver are ones that the runtime can use.
absl::StatusOr<std::string> identify(DeviceFile &file) {
  TILEWRIGHT_TRY_LET(driver, ask<kmd::GetDriverInfo>(file, "give its version"));
  TILEWRIGHT_TRY_LET(card, ask<kmd::GetDeviceInfo>(file, "identify the card"));
  if (card.vendor != pcie::kVendorId || card.device != pcie::kDeviceId)
    return absl::FailedPreconditionError(
        fmt::format("the card, {:04x}:{:04x}, is not a Wormhole", card.vendor, card.device));
  if (driver.interfaceVersion < kmd::kInterfaceVersion || std::pair(driver.major, driver.minor) < kmd::kOldestRelease)
    return absl::FailedPreconditionError(fmt::format("the driver is too old; install tt-kmd {}.{} or later",
                                                     kmd::kOldestRelease.first, kmd::kOldestRelease.second));
  return fmt::format("Wormhole at {}, tt-kmd {}.{}.{}", locationOf(card), driver.major, driver.minor, driver.patch);
}

/// Shows BAR0 as the runtime knows it. The driver owns the windows, so each that the runtime configures is borrowed.
class Card final : public Backend {
public:
  Card(Driver &driver, std::unique_ptr<DeviceFile> file) : driver_(driver), file_(std::move(file)) {}

  static absl::StatusOr<std::unique_ptr<Card>> open(Driver &driver, unsigned number) {
    TILEWRIGHT_TRY_LET(file, openFile(driver, number, /*isExclusive=*/true));
    TILEWRIGHT_TRY(identify(*file).status());
    auto card = std::make_unique<Card>(driver, std::move(file));
    TILEWRIGHT_TRY(card->takeEthernetTiles());
    TILEWRIGHT_TRY(card->mapArc());
    // Where driver and firmware know this request, they would otherwise keep the clock low. The runtime also tells each
    // chip's ARC itself, which covers older ones, and chips without PCIe.
    ask<kmd::SetPower>(*card->file_, "raise the clock").IgnoreError();
    return card;
  }

  void addOther(std::unique_ptr<Card> other) { others_.push_back(std::move(other)); }

  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    TILEWRIGHT_TRY_LET(place, locate(bar, offset, bytes.size()));
    for (size_t done = 0; done < bytes.size(); done += 4) {
      uint32_t word = place.memory->load(place.offset + done);
      std::memcpy(&bytes[done], &word, std::min<size_t>(4, bytes.size() - done));
    }
    return absl::OkStatus();
  }

  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    if (uint64_t bits = 0, window = (offset - pcie::kWindowConfig) / sizeof bits;
        bar == 0 && window < pcie::kWindows && offset % sizeof bits == 0 && bytes.size() == sizeof bits) {
      std::memcpy(&bits, bytes.data(), sizeof bits);
      return configure(window, pcie::decodeWindow(window, bits));
    }
    TILEWRIGHT_TRY_LET(place, locate(bar, offset, bytes.size()));
    for (size_t done = 0; done < bytes.size(); done += 4) {
      size_t size = std::min<size_t>(4, bytes.size() - done);
      uint32_t word = size < 4 ? place.memory->load(place.offset + done) : 0;
      std::memcpy(&word, &bytes[done], size);
      place.memory->store(place.offset + done, word);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<PinnedMemory> pin(size_t size) override {
    // Without an IOMMU, the driver refuses pages that do not follow one another in physical memory.
    int error = EINVAL;
    for (bool inHugePage : {false, true}) {
      std::span<std::byte> memory = file_->allocate(roundUp(size, getpagesize()), inHugePage);
      if (memory.empty())
        continue;
      kmd::PinPages request{.address = reinterpret_cast<uintptr_t>(memory.data()), .bytes = memory.size()};
      error = file_->control(request.kCode, &request);
      if (error == 0)
        return PinnedMemory{{memory.data(), size}, request.dmaAddress, request.nocAddress - pcie::kHostBase};
      if (error != EINVAL)
        return failure(error, "pin the rings");
    }
    return absl::ResourceExhaustedError(
        "the rings need contiguous memory; turn on the IOMMU, or reserve a 1 GiB hugepage for each chip in "
        "/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages");
  }

  absl::Status writeOnClose(Coordinate tile, uint32_t address, uint32_t value) override {
    kmd::SetCleanup request{
        .x = static_cast<uint8_t>(tile.x), .y = static_cast<uint8_t>(tile.y), .address = address, .value = value};
    return ask(*file_, "clean up after this process", request).status();
  }

  absl::Status letRun() override {
    driver_.pause(10us);
    return absl::OkStatus();
  }

  bool hasTiming() const override { return true; }

  Backend *card(size_t index) override {
    return index == 0 ? this : index <= others_.size() ? others_[index - 1].get() : nullptr;
  }

private:
  struct Range {
    size_t bytes = 0;
    uint32_t window = 0;
    std::unique_ptr<DeviceMemory> memory;
  };
  struct Place {
    DeviceMemory *memory;
    size_t offset;
  };

  /// A driver that ignores O_EXCL still has these.
  absl::Status takeEthernetTiles() {
    for (uint8_t tile = 0; tile < static_cast<uint8_t>(ethernet::kTiles); ++tile) {
      TILEWRIGHT_TRY_LET(answer, ask(*file_, "lock the card", kmd::TakeLock{.lock = tile}));
      if (!answer.isTaken)
        return absl::UnavailableError(fmt::format("the card is in use: another process holds Ethernet core {}", tile));
    }
    return absl::OkStatus();
  }

  absl::Status mapArc() {
    constexpr uint32_t kLargestPageBytes = 1 << 16, kStart = arc::kScratch / kLargestPageBytes * kLargestPageBytes;
    TILEWRIGHT_TRY_LET(answer, ask<kmd::QueryMappings>(*file_, "list the card's BARs"));
    for (const kmd::QueryMappings::Mapping &mapping : answer.mappings) {
      if (mapping.id != kmd::QueryMappings::kBar0Uncached || mapping.bytes < kStart + kLargestPageBytes)
        continue;
      Range &range = ranges_[kStart] = {kLargestPageBytes};
      return failure(file_->map(mapping.offset + kStart, range.bytes, range.memory), "map the ARC's registers");
    }
    return absl::FailedPreconditionError("the card has no BAR0 of 512 MiB; turn on Above 4G Decoding in the BIOS");
  }

  absl::Status configure(uint32_t window, const pcie::WindowTarget &target) {
    uint64_t start = pcie::windowOffset(window);
    if (!ranges_.contains(start)) {
      Range range{size_t{1} << pcie::windowShift(window)};
      TILEWRIGHT_TRY_LET(lent, ask(*file_, "lend a window", kmd::AllocateWindow{.bytes = range.bytes}));
      TILEWRIGHT_TRY(failure(file_->map(lent.uncachedOffset, range.bytes, range.memory), "map a window"));
      range.window = lent.id;
      ranges_[start] = std::move(range);
    }
    kmd::ConfigureWindow request{.id = ranges_[start].window,
                                 .address = target.address,
                                 .endX = static_cast<uint16_t>(target.end.x),
                                 .endY = static_cast<uint16_t>(target.end.y),
                                 .startX = static_cast<uint16_t>(target.start.x),
                                 .startY = static_cast<uint16_t>(target.start.y),
                                 .noc = static_cast<uint8_t>(target.noc),
                                 .multicast = target.multicast,
                                 .ordering = static_cast<uint8_t>(target.ordering),
                                 .staticChannel = target.staticChannel};
    return ask(*file_, "point a window", request).status();
  }

  absl::StatusOr<Place> locate(unsigned bar, uint64_t offset, size_t bytes) {
    if (auto next = ranges_.upper_bound(offset); bar == 0 && offset % 4 == 0 && next != ranges_.begin())
      if (auto &[start, range] = *std::prev(next); offset - start + bytes <= range.bytes)
        return Place{range.memory.get(), offset - start};
    return absl::InternalError(fmt::format("{} bytes at {:#x} of BAR{} are not mapped", bytes, offset, bar));
  }

  Driver &driver_;
  std::unique_ptr<DeviceFile> file_;
  /// By their start in BAR0.
  std::map<uint64_t, Range> ranges_;
  std::vector<std::unique_ptr<Card>> others_;
};

absl::Status requestReset(DeviceFile &file, uint32_t step) {
  TILEWRIGHT_TRY_LET(answer, ask(file, "reset the card", kmd::ResetDevice{.step = step}));
  return answer.hasFailed
             ? absl::UnavailableError("the card does not respond to a reset; switch the machine off and on")
             : absl::OkStatus();
}

} // namespace

absl::StatusOr<std::unique_ptr<Backend>> openPcie(Driver &driver, unsigned number, bool withOthers) {
  absl::StatusOr<std::unique_ptr<Card>> first = Card::open(driver, number);
  TILEWRIGHT_TRY(at(nameOf(number), first.status()));
  for (unsigned other : driver.list())
    if (withOthers && other != number)
      if (absl::StatusOr<std::unique_ptr<Card>> card = Card::open(driver, other); card.ok())
        (*first)->addOther(std::move(*card));
  return std::move(*first);
}

absl::Status resetPcie(Driver &driver, unsigned number) {
  // The second step cannot be tried twice, so the chip gets the time that the vendor's own tool gives it.
  constexpr std::chrono::milliseconds kResetTime = 2s, kRetryTime = 200ms;
  constexpr int kRetries = 50;
  TILEWRIGHT_TRY_LET(file, openFile(driver, number, /*isExclusive=*/true));
  TILEWRIGHT_TRY(identify(*file).status());
  TILEWRIGHT_TRY_LET(before, ask<kmd::GetDeviceInfo>(*file, "identify the card"));
  TILEWRIGHT_TRY(requestReset(*file, kmd::ResetDevice::kResetChip));
  file.reset();
  driver.pause(kResetTime);
  // A card that has left the bus may come back under another number.
  for (int retry = 0; retry < kRetries; ++retry, driver.pause(kRetryTime)) {
    for (unsigned each : driver.list()) {
      kmd::GetDeviceInfo info;
      if (driver.open(each, /*isExclusive=*/false, file) == 0 && file->control(info.kCode, &info) == 0 &&
          locationOf(info) == locationOf(before))
        return requestReset(*file, kmd::ResetDevice::kFinish);
    }
  }
  return absl::DeadlineExceededError("the card has not come back from its reset; switch the machine off and on");
}

absl::StatusOr<std::vector<CardListing>> listCards(Driver &driver) {
  std::vector<CardListing> cards;
  for (unsigned number : driver.list()) {
    absl::StatusOr<std::unique_ptr<DeviceFile>> file = openFile(driver, number, /*isExclusive=*/false);
    cards.push_back({nameOf(number), file.ok() ? identify(**file) : file.status()});
  }
  if (cards.empty())
    return absl::NotFoundError(std::string(kNoCard));
  return cards;
}

} // namespace tilewright::runtime

absl::StatusOr<std::vector<tilewright::CardListing>> tilewright::listCards() {
  return runtime::listCards(runtime::Driver::ofSystem());
}
