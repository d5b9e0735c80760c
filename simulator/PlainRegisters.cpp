#include "simulator/PlainRegisters.h"

#include "simulator/Fault.h"

#include <algorithm>

namespace tilewright::simulator {
namespace {

namespace mmio = wormhole::mmio;
namespace noc = wormhole::noc;

/// The start and the size of the stream's remote buffer, which follow each other and have 17 bits.
constexpr uint32_t kRemoteBufferStart = 0xC, kStreamRegisterMask = 0x1FFFF;

constexpr std::array kOtherAddresses = {noc::base(0) + noc::kInterfaceConfig,
                                        noc::base(1) + noc::kInterfaceConfig,
                                        noc::base(0) + noc::kRouterConfig,
                                        noc::base(1) + noc::kRouterConfig,
                                        mmio::kMoverClockGating,
                                        mmio::kDisabledFeatures};

} // namespace

PlainRegisters::PlainRegisters() {
  static_assert(kOtherAddresses.size() == kOtherWords);
  for (uint32_t index = 0; index < noc::kCount; ++index)
    words_[indexOf(noc::base(index) + noc::kInterfaceConfig)] = noc::kTranslationEnabled;
}

int PlainRegisters::indexOf(uint32_t address) {
  if (uint32_t stream = (address - mmio::kStreams) / mmio::kStreamStride; stream < mmio::kStreamCount) {
    uint32_t word = (address % mmio::kStreamStride - kRemoteBufferStart) / 4;
    return word < 2 ? static_cast<int>(2 * stream + word) : -1;
  }
  const auto *other = std::ranges::find(kOtherAddresses, address);
  return other == kOtherAddresses.end() ? -1 : static_cast<int>(kStreamWords + (other - kOtherAddresses.begin()));
}

bool PlainRegisters::write(uint32_t address, uint32_t value) {
  int index = indexOf(address);
  if (index < 0)
    return false;
  uint32_t &word = words_[index];
  if (static_cast<uint32_t>(index) < kStreamWords) {
    word = value & kStreamRegisterMask;
    return true;
  }
  // The other bits would change what the tile does.
  uint32_t harmless = address == mmio::kMoverClockGating ? 0x7F : address == mmio::kDisabledFeatures ? 0 : 0xFF;
  if ((word ^ value) & ~harmless)
    fail("writing {:#x} to the register at {:#x} is not modelled", value, address);
  word = value;
  return true;
}

} // namespace tilewright::simulator
