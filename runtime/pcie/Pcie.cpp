#include "runtime/pcie/Pcie.h"

#include "runtime/Resources.h"
#include "runtime/pcie/CardFile.h"
#include "tilewright/chip/ArcStart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <unistd.h>

namespace tilewright::runtime {
namespace {

using namespace std::chrono_literals;
using namespace wormhole;

/// Shows BAR0 as the runtime knows it. The driver owns the TLBs, so each that the runtime configures is borrowed.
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

  void mayTake(unsigned other) { untaken_.push_back(other); }

  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    TILEWRIGHT_TRY_LET(place, locate(bar, offset, bytes.size()));
    for (size_t done = 0; done < bytes.size(); done += 4) {
      uint32_t word = place.memory->load(place.offset + done);
      std::memcpy(&bytes[done], &word, std::min<size_t>(4, bytes.size() - done));
    }
    return absl::OkStatus();
  }

  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    if (uint64_t bits = 0, tlb = (offset - pcie::kTlbConfig) / sizeof bits;
        bar == 0 && tlb < pcie::kTlbs && offset % sizeof bits == 0 && bytes.size() == sizeof bits) {
      std::memcpy(&bits, bytes.data(), sizeof bits);
      return configure(tlb, pcie::decodeTlb(tlb, bits));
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
    for (; index > others_.size() && !untaken_.empty(); untaken_.erase(untaken_.begin()))
      if (absl::StatusOr<std::unique_ptr<Card>> other = open(driver_, untaken_.front()); other.ok())
        others_.push_back(std::move(*other));
    return index == 0 ? this : index <= others_.size() ? others_[index - 1].get() : nullptr;
  }

private:
  struct Range {
    size_t bytes = 0;
    uint32_t tlb = 0;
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
    TILEWRIGHT_TRY_LET(answer, ask<kmd::QueryMappings>(*file_, "list the card's BARs"));
    for (const kmd::QueryMappings::Mapping &mapping : answer.mappings) {
      if (mapping.id != kmd::QueryMappings::kBar0Uncached || mapping.bytes < arc::kPeripheralsEnd)
        continue;
      Range &range = ranges_[arc::kMemory] = {arc::kPeripheralsEnd - arc::kMemory};
      return failure(file_->map(mapping.offset + arc::kMemory, range.bytes, range.memory), "map the ARC's registers");
    }
    return absl::FailedPreconditionError("the card has no BAR0 of 512 MiB; turn on Above 4G Decoding in the BIOS");
  }

  absl::Status configure(uint32_t tlb, const pcie::TlbTarget &target) {
    uint64_t start = pcie::tlbOffset(tlb);
    if (!ranges_.contains(start)) {
      Range range{size_t{1} << pcie::tlbShift(tlb)};
      TILEWRIGHT_TRY_LET(lent, ask(*file_, "lend a TLB", kmd::AllocateTlb{.bytes = range.bytes}));
      TILEWRIGHT_TRY(failure(file_->map(lent.uncachedOffset, range.bytes, range.memory), "map a TLB"));
      range.tlb = lent.id;
      ranges_[start] = std::move(range);
    }
    kmd::ConfigureTlb request{.id = ranges_[start].tlb,
                              .address = target.address,
                              .endX = static_cast<uint16_t>(target.end.x),
                              .endY = static_cast<uint16_t>(target.end.y),
                              .startX = static_cast<uint16_t>(target.start.x),
                              .startY = static_cast<uint16_t>(target.start.y),
                              .noc = static_cast<uint8_t>(target.noc),
                              .multicast = target.multicast,
                              .ordering = static_cast<uint8_t>(target.ordering),
                              .staticChannel = target.staticChannel};
    return ask(*file_, "point a TLB", request).status();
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
  std::vector<unsigned> untaken_;
};

} // namespace

absl::StatusOr<std::unique_ptr<Backend>> openPcie(Driver &driver, unsigned number, bool withOthers) {
  absl::StatusOr<std::unique_ptr<Card>> first = Card::open(driver, number);
  TILEWRIGHT_TRY(at(nameOf(number), first.status()));
  for (unsigned other : driver.list())
    if (withOthers && other != number)
      (*first)->mayTake(other);
  return std::move(*first);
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
