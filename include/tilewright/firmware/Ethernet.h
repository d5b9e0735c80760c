#pragma once

// Sharing an Ethernet core with the vendor's firmware (EthernetTile/BabyRISCV/CallingIntoCustomerCode.md).

#include "tilewright/chip/Wormhole.h"
#include "tilewright/firmware/Memory.h"

namespace tilewright::firmware {

/// One turn of the vendor's loop, which retrains a dropped link and serves the host's request queue. It changes the
/// NoC's and the link's registers, and returns only once every count of outstanding NoC requests is 0.
inline void letVendorRun() { reinterpret_cast<void (*)()>(wordAt(wormhole::ethernet::kCallback))(); }

inline void clearOutstandingRequests(uint32_t index) {
  namespace noc = wormhole::noc;
  wordAt(noc::base(index) + noc::kClearOutstanding) = (1U << noc::kTransactionIds) - 1;
}

/// A turn takes longer than most waits do, so only a wait that has lasted gives the vendor its turns. Every wait that a
/// dropped link can prolong must have one of these.
class Patience {
public:
  /// For a wait that is known to be long.
  static Patience exhausted() {
    Patience patience;
    patience.start_ -= 1U << kCyclesShift;
    return patience;
  }

  /// Returns whether it was.
  [[gnu::always_inline]] bool yieldIfExhausted() const {
    // The time itself stays in no register, so the simulator sees a loop that changes nothing, and lets it sleep.
    uint32_t isExhausted = 0;
    asm volatile("lw %0, %1\n sub %0, %0, %2\n srli %0, %0, %3\n snez %0, %0"
                 : "=&r"(isExhausted)
                 : "m"(wordAt(wormhole::mmio::kWallClockLow)), "r"(start_), "i"(kCyclesShift));
    if (isExhausted) [[unlikely]]
      letVendorRun();
    return isExhausted;
  }

private:
  static constexpr uint32_t kCyclesShift = 15;
  uint32_t start_ = wordAt(wormhole::mmio::kWallClockLow);
};

} // namespace tilewright::firmware

// This core cannot be reset, and only 128 consecutive instructions clear its cache of earlier code
// (EthernetTile/BabyRISCV/InstructionCache.md). ttsim's single chip has no firmware to return to, and leaves ra at 0.
#define TILEWRIGHT_ETHERNET_ENTRY(function)                                                                            \
  asm(".section .text.start, \"ax\"\n"                                                                                 \
      ".globl _start\n"                                                                                                \
      "_start: .rept 128\n nop\n .endr\n"                                                                              \
      "beqz ra, 1f\n j " #function "\n"                                                                                \
      "1: jal " #function "\n"                                                                                         \
      "2: j 2b\n")
