#pragma once

#include "tilewright/chip/Wormhole.h"

#include <array>

namespace tilewright::simulator {

/// A worker's registers that only keep what is written: the switches of clock gating, and the two registers of each
/// idle overlay stream in which the vendor's kernels count tiles (NoC/Overlay/AsGeneralUse.md).
class PlainRegisters {
public:
  PlainRegisters();

  /// Null if the address is not one of these.
  const uint32_t *find(uint32_t address) const {
    int index = indexOf(address);
    return index < 0 ? nullptr : &words_[index];
  }
  /// False if the address is not one of these.
  bool write(uint32_t address, uint32_t value);

private:
  static constexpr uint32_t kStreamWords = 2 * wormhole::mmio::kStreamCount, kOtherWords = 6;

  static int indexOf(uint32_t address);

  std::array<uint32_t, kStreamWords + kOtherWords> words_{};
};

} // namespace tilewright::simulator
