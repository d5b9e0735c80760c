#pragma once

#include "codegen/device/Kernel.h"
#include "codegen/device/Tensors.h"

namespace tilewright::device {

INLINE_ROUTINE void writeTile(uint32_t local, uint32_t base, uint32_t tile, uint32_t offset, uint32_t bytes,
                              Format format, Space space) {
  if (bytes == 0)
    return;
  NocAddress to = locate(space, tileBytes(format), base + offset, tile);
  WriteSlot::awaitFree();
  WriteSlot::start(local, to.address, noc::kReturnHigh, to.tile, bytes);
  add(own().writesDue, 1);
}

INLINE_ROUTINE uint32_t peek(uint32_t local) { return wordAt(local); }

/// The page is free once its data has left; only the end of the kernel waits for it to land.
INLINE_ROUTINE void writerPop(FIFO_PARAMETERS) {
  uint32_t popped = FIFO.advance();
  WriteSlot::awaitSent();
  wordAt(poppedTally(number)) = popped;
  if (kIsWatched)
    shared().popped[number] = popped;
}

ROUTINE void writerEnd() {
  WriteSlot::awaitAcknowledged();
  followerEnd(kWriterThread);
}

inline void setUpWriter() { WriteSlot::setUp(noc::kWrite, noc::kTargetHigh); }

} // namespace tilewright::device
