// A lone worker that sends linked multicasts to the rest of its row, for as long as core T0, which stands for the
// consumers of a compiled program, is out of reset.

#include "tilewright/chip/SoftReset.h"
#include "tilewright/firmware/Noc.h"

namespace tilewright {

using namespace firmware;
using namespace wormhole;

extern "C" void multicastForEver() {
  // The dispatcher's NoC.
  using Port = Noc<0>;
  constexpr uint32_t kPage = 0x40000, kPackets = 32, kReceivers = kWorkerColumns - 1;
  constexpr uint32_t kJumpToItself = 0x6F, kConsumer = reset::bitOf(Core::T0);
  storeAndWait(wordAt(facts(Core::T0).resetPc), kJumpToItself);
  storeAndWait(wordAt(mmio::kSoftReset), kResetAllButB & ~kConsumer);
  while (!(wordAt(mmio::kSoftReset) & kConsumer)) {
    uint32_t due = await(Port::writesAcknowledged()) + kPackets * kReceivers;
    for (uint32_t packet = 1; packet <= kPackets; ++packet) {
      uint32_t address = kPage + packet * kPacketBytes;
      Port::issue(noc::kMulticast | (packet < kPackets ? noc::kLinked : 0), {Port::ownTile(), address},
                  {Port::rectangle(workerAt(1, 0), workerAt(kReceivers, 0)), address}, kPacketBytes);
    }
    while (Port::writesAcknowledged() != due) {
    }
  }
}

asm(R"(
  .section .text.start, "ax"
  .globl _start
_start:
  li sp, 0xFFB01000
  jal multicastForEver
1:
  j 1b
)");

} // namespace tilewright
