#pragma once

// What all five threads share: the frame of a kernel, and waiting for a page.

#include "codegen/device/Zones.h"

namespace tilewright::device {

INLINE_ROUTINE uint32_t workerNumber() { return own().worker; }

INLINE_ROUTINE uint32_t argument(uint32_t number) {
  return wordAt(kArgumentsAddress + __builtin_offsetof(LaunchArguments, weightsBase) + 4 * number);
}

inline void rewindFifos(uint32_t fifos) {
#pragma unroll
  for (uint32_t fifo = 0; fifo < kFifos && fifo < fifos; ++fifo) {
    own().pages[fifo] = 0;
    own().pageOffset[fifo] = 0;
  }
}

ROUTINE void followerBegin(uint32_t dstSections, uint32_t fifos, uint32_t /*window*/) {
  own().section = 0;
  own().sectionFlip = dstSections == 2 ? kDstRows32 / 2 : 0;
  rewindFifos(fifos);
  awaitCount(shared().kernelsBegun, add(own().kernels, 1));
}

inline void followerEnd(Follower thread) {
  markThreadEnd(1 + thread);
  shared().kernelsEnded[thread] = own().kernels;
}

INLINE_ROUTINE uint32_t frontPage(FIFO_PARAMETERS) {
  awaitCount(shared().pushed[number], own().pages[number] + 1);
  return FIFO.page();
}

INLINE_ROUTINE uint32_t pageAhead(FIFO_PARAMETERS, uint32_t ahead) {
  awaitCount(shared().pushed[number], own().pages[number] + ahead + 1);
  uint32_t page = FIFO.page() + ahead * pageBytes;
  return page < address + pages * pageBytes ? page : page - pages * pageBytes;
}

INLINE_ROUTINE void nextSection() { own().section = own().section ^ own().sectionFlip; }

} // namespace tilewright::device
