#include "simulator/HostMemory.h"

#include "simulator/Fault.h"

namespace tilewright::simulator {
namespace {

namespace pcie = wormhole::pcie;

/// Pinned memory gets DMA addresses this far apart, the same on every run.
constexpr uint64_t kDmaSpacing = uint64_t{1} << 40;

} // namespace

std::pair<std::span<uint8_t>, uint64_t> HostMemory::pin(size_t size) {
  std::span<uint8_t> bytes = pinned_.emplace_back(std::max<size_t>(size, 1)).bytes().first(size);
  return {bytes, pinned_.size() * kDmaSpacing};
}

uint32_t &HostMemory::regionRegister(uint64_t offset) {
  uint64_t region = (offset - pcie::kFirstRegion) / pcie::kRegionStride;
  uint64_t field = (offset - pcie::kFirstRegion) % pcie::kRegionStride;
  if (region >= pcie::kRegions || field > pcie::kRegionTargetHigh)
    fail("BAR2 has no register at {:#x}", offset);
  return regions_[region][field / 4];
}

uint64_t HostMemory::translate(uint64_t address, uint32_t bytes) const {
  uint64_t offset = address - pcie::kHostBase;
  for (const Region &region : regions_) {
    uint32_t base = region[pcie::kRegionBaseLow / 4];
    if (!(region[pcie::kRegionControl / 4] & pcie::kRegionEnable) || offset >= pcie::kHostBytes || offset < base ||
        offset + bytes - 1 > region[pcie::kRegionLimit / 4])
      continue;
    uint64_t target = uint64_t{region[pcie::kRegionTargetHigh / 4]} << 32 | region[pcie::kRegionTargetLow / 4];
    return target + offset - base;
  }
  fail("no region of the PCIe tile's address translation holds {} bytes at {:#x}", bytes, address);
}

uint8_t *HostMemory::findPinned(uint64_t address, uint32_t bytes) const {
  uint64_t start = kDmaSpacing;
  for (const Pages &pages : pinned_) {
    if (address >= start && address - start + bytes <= pages.bytes().size())
      return pages.data() + (address - start);
    start += kDmaSpacing;
  }
  fail("{} bytes at host address {:#x} are not pinned", bytes, address);
}

Space HostMemory::classify(uint64_t address, uint32_t bytes) const {
  if (uint64_t target = translate(address, bytes); !foreign_.read)
    findPinned(target, bytes);
  return Space::Host;
}

Service HostMemory::serve(uint64_t address, uint32_t bytes, bool isWrite, Time arrival) {
  return isWrite ? writes_.serve(timing::kHostWrite, bytes, arrival) : reads_.serve(timing::kHostRead, bytes, arrival);
}

void HostMemory::read(uint64_t address, std::span<uint8_t> bytes) {
  if (uint64_t target = translate(address, bytes.size()); foreign_.read)
    foreign_.read(target, bytes.data(), bytes.size());
  else
    std::memcpy(bytes.data(), findPinned(target, bytes.size()), bytes.size());
}

void HostMemory::write(uint64_t address, std::span<const uint8_t> bytes) {
  if (uint64_t target = translate(address, bytes.size()); foreign_.write)
    foreign_.write(target, bytes.data(), bytes.size());
  else
    std::memcpy(findPinned(target, bytes.size()), bytes.data(), bytes.size());
  written_ = true;
}

} // namespace tilewright::simulator
