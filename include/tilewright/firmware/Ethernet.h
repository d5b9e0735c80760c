#pragma once

// Sharing an Ethernet core with the vendor's firmware (EthernetTile/BabyRISCV/CallingIntoCustomerCode.md).

#include "tilewright/chip/Wormhole.h"
#include "tilewright/firmware/Memory.h"

namespace tilewright::firmware {

/// Keeps the link alive, and may change the NoC's and the link's registers.
inline void letVendorRun() { reinterpret_cast<void (*)()>(wordAt(wormhole::ethernet::kCallback))(); }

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
