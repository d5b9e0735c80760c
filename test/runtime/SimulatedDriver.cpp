#include "test/runtime/SimulatedDriver.h"

#include "runtime/pcie/Kmd.h"
#include "test/runtime/Support.h"

#include <map>

namespace tilewright::runtime {
namespace {

using namespace wormhole;

/// The real driver's offsets are as arbitrary.
constexpr uint64_t kBar0Offset = uint64_t{1} << 36, kTlbsOffset = uint64_t{6} << 36;
constexpr uint32_t kOwnTlb = pcie::kTlbs - 1;
/// Not 0, so that nothing can rely on getting the TLBs and addresses that it would choose itself.
constexpr uint32_t kFirstFreeTlb = 7, kFirstFreeAddress = 0x30000;

template <typename Value>
void store(Backend &card, unsigned bar, uint64_t offset, Value value) {
  card.write(bar, offset, {reinterpret_cast<const std::byte *>(&value), sizeof value}).IgnoreError();
}

uint32_t load(Backend &card, uint64_t offset) {
  uint32_t word = ~0U;
  card.read(0, offset, {reinterpret_cast<std::byte *>(&word), sizeof word}).IgnoreError();
  return word;
}

/// Gives the address's offset in BAR0.
uint64_t point(Backend &card, uint32_t tlb, const pcie::TlbTarget &target) {
  store(card, 0, pcie::kTlbConfig + uint64_t{8} * tlb, pcie::encodeTlb(tlb, target));
  return pcie::tlbOffset(tlb) + target.address % (1U << pcie::tlbShift(tlb));
}

} // namespace

class SimulatedDriver::Memory final : public DeviceMemory {
public:
  Memory(SimulatedDriver &driver, Backend &card, uint64_t start, size_t bytes)
      : driver_(driver), card_(card), start_(start), bytes_(bytes) {}

  uint32_t load(size_t offset) override {
    return reaches(offset) ? driver_.onLoad(start_ + offset, runtime::load(card_, start_ + offset)) : ~0U;
  }
  void store(size_t offset, uint32_t word) override {
    if (start_ + offset == arc::kMessage)
      driver_.arcMessages.push_back(word - arc::kMessagePrefix);
    if (reaches(offset))
      runtime::store(card_, 0, start_ + offset, word);
  }

private:
  bool reaches(size_t offset) {
    EXPECT_TRUE(offset % 4 == 0 && offset < bytes_);
    driver_.onStep();
    return !driver_.hasVanished && !driver_.ignoresProcess;
  }

  SimulatedDriver &driver_;
  Backend &card_;
  uint64_t start_;
  size_t bytes_;
};

class SimulatedDriver::File final : public DeviceFile {
public:
  File(SimulatedDriver &driver, unsigned number, bool isExclusive)
      : driver_(driver), number_(number), isExclusive_(isExclusive) {}

  ~File() override {
    if (cleanup_)
      driver_.poke({cleanup_->x, cleanup_->y}, cleanup_->address, cleanup_->value, number_);
    if (isExclusive_) {
      driver_.held_.erase(number_);
      driver_.runsFast = false;
    }
  }

  int control(uint32_t code, void *request) override {
    if (driver_.resetting.contains(number_) && code != kmd::GetDeviceInfo::kCode && code != kmd::GetDriverInfo::kCode &&
        code != kmd::ResetDevice::kCode)
      return ENODEV;
    int error = EINVAL;
    auto tryAs = [&]<typename... Requests>(Requests...) {
      ((code == Requests::kCode ? error = serve(*static_cast<Requests *>(request)) : 0), ...);
    };
    tryAs(kmd::GetDeviceInfo(), kmd::QueryMappings(), kmd::GetDriverInfo(), kmd::ResetDevice(), kmd::PinPages(),
          kmd::TakeLock(), kmd::AllocateTlb(), kmd::ConfigureTlb(), kmd::SetCleanup(), kmd::SetPower());
    return error;
  }

  int map(uint64_t offset, size_t bytes, std::unique_ptr<DeviceMemory> &mapped) override {
    uint64_t start = offset - (offset >= kTlbsOffset ? kTlbsOffset : kBar0Offset);
    if (offset % 4096 || (offset >= kTlbsOffset && (!owns(start >> 20) || bytes > 1 << 20)))
      return EINVAL;
    mapped = std::make_unique<Memory>(driver_, card(), start, bytes);
    return 0;
  }

  std::span<std::byte> allocate(size_t bytes, bool inHugePage) override {
    if (inHugePage && !driver_.hasHugePages)
      return {};
    PinnedMemory memory = valueOf(card().pin(bytes));
    if (inHugePage || driver_.hasIommu)
      contiguous_[reinterpret_cast<uintptr_t>(memory.bytes.data())] = memory.dmaAddress;
    return {memory.bytes.data(), bytes};
  }

private:
  Backend &card() { return *driver_.chips_->card(number_); }
  bool owns(uint32_t tlb) const { return tlb >= kFirstFreeTlb && tlb < nextTlb_; }

  int serve(kmd::GetDeviceInfo &info) {
    info = {
        .vendor = pcie::kVendorId, .device = driver_.deviceId, .location = static_cast<uint16_t>((number_ + 1) << 8)};
    return 0;
  }

  int serve(kmd::GetDriverInfo &info) const {
    info = {.interfaceVersion = 2, .major = 2, .minor = driver_.minorRelease, .patch = driver_.patchRelease};
    return 0;
  }

  static int serve(kmd::QueryMappings &query) {
    query.mappings[0] = {.id = 1, .offset = kBar0Offset, .bytes = 512 << 20};
    return 0;
  }

  int serve(kmd::ResetDevice &reset) {
    driver_.resetSteps.emplace_back(number_, reset.step);
    if (reset.step == kmd::ResetDevice::kResetChip)
      driver_.resetting.insert(number_);
    else if (reset.step == kmd::ResetDevice::kFinish)
      reset.hasFailed = !driver_.resetting.erase(number_);
    if (reset.step == kmd::ResetDevice::kResetChip)
      driver_.reboot();
    return 0;
  }

  int serve(kmd::PinPages &pin) {
    if (pin.flags != kmd::PinPages::kForNoc || pin.bytes % 4096 || !contiguous_.contains(pin.address))
      return EINVAL;
    pin.dmaAddress = contiguous_[pin.address];
    uint32_t base = std::exchange(nextAddress_, nextAddress_ + pin.bytes);
    uint64_t region = pcie::kFirstRegion + regions_++ * pcie::kRegionStride;
    store<uint32_t>(card(), 2, region + pcie::kRegionBaseLow, base);
    store<uint32_t>(card(), 2, region + pcie::kRegionLimit, nextAddress_ - 1);
    store<uint64_t>(card(), 2, region + pcie::kRegionTargetLow, pin.dmaAddress);
    store<uint32_t>(card(), 2, region + pcie::kRegionControl, pcie::kRegionEnable);
    pin.nocAddress = pcie::kHostBase + base;
    return 0;
  }

  static int serve(kmd::TakeLock &lock) {
    lock.isTaken = 1;
    return 0;
  }

  int serve(kmd::AllocateTlb &tlb) {
    tlb.id = nextTlb_++;
    tlb.uncachedOffset = kTlbsOffset + pcie::tlbOffset(tlb.id);
    return tlb.bytes == 1 << 20 ? 0 : EINVAL;
  }

  int serve(kmd::ConfigureTlb &tlb) {
    if (!owns(tlb.id))
      return EPERM;
    point(card(), tlb.id,
          {tlb.address,
           {tlb.endX, tlb.endY},
           {tlb.startX, tlb.startY},
           tlb.noc,
           tlb.multicast != 0,
           static_cast<pcie::Ordering>(tlb.ordering)});
    return 0;
  }

  int serve(kmd::SetCleanup &cleanup) {
    cleanup_ = cleanup;
    return 0;
  }

  int serve(kmd::SetPower &power) {
    driver_.runsFast = power.switches & 1;
    return 0;
  }

  SimulatedDriver &driver_;
  unsigned number_;
  bool isExclusive_;
  uint32_t nextTlb_ = kFirstFreeTlb, nextAddress_ = kFirstFreeAddress, regions_ = 0;
  std::map<uintptr_t, uint64_t> contiguous_;
  std::optional<kmd::SetCleanup> cleanup_;
};

std::vector<unsigned> SimulatedDriver::list() {
  std::vector<unsigned> numbers;
  while (isInstalled && chips_->card(numbers.size()))
    numbers.push_back(numbers.size());
  return numbers;
}

int SimulatedDriver::open(unsigned number, bool isExclusive, std::unique_ptr<DeviceFile> &opened) {
  if (int error = number >= list().size() ? ENOENT : held_.contains(number) ? EAGAIN : openError)
    return error;
  if (isExclusive)
    held_.insert(number);
  opened = std::make_unique<File>(*this, number, isExclusive);
  return 0;
}

void SimulatedDriver::pause(std::chrono::microseconds) {
  onStep();
  // A card has no way to tell of a broken rule. It then reads all ones here.
  if (!hasVanished && !isFrozen && !ignoresProcess)
    brokenRule.Update(chips_->letRun());
}

void SimulatedDriver::reboot() {
  SimulatorOptions options = options_;
  options.boot = {.arc = 1000, .dram = 2000, .ethernet = 3000};
  // Chips tell each other who they are only while both boot.
  options.hasCables = resetting.size() == list().size();
  chips_ = createSimulator(options);
  hasVanished = isFrozen = false;
}

uint32_t SimulatedDriver::peek(Coordinate tile, uint32_t address, unsigned card) {
  return load(*chips_->card(card), point(*chips_->card(card), kOwnTlb, {address, tile}));
}

void SimulatedDriver::poke(Coordinate tile, uint32_t address, uint32_t value, unsigned card) {
  store(*chips_->card(card), 0, point(*chips_->card(card), kOwnTlb, {address, tile}), value);
}

} // namespace tilewright::runtime
