#pragma once

// What all five threads share: the frame of a kernel, and waiting for a page.

#include "codegen/device/Tallies.h"
#include "codegen/device/Zones.h"

namespace tilewright::device {

INLINE_ROUTINE uint32_t workerNumber() { return own().worker; }

INLINE_ROUTINE uint32_t argument(uint32_t number) {
  return wordAt(kArgumentsAddress + __builtin_offsetof(LaunchArguments, weightsBase) + 4 * number);
}

inline void rewindFifo(uint32_t fifo) {
  own().pages[fifo] = 0;
  own().pageOffset[fifo] = 0;
}

inline void awaitKernel(uint32_t dstSections) {
  own().section = 0;
  own().sectionFlip = dstSections == 2 ? kDstRows32 / 2 : 0;
  awaitCount(shared().kernelsBegun, add(own().kernels, 1));
}

ROUTINE void followerBegin(uint32_t dstSections, uint32_t /*fifos*/, uint32_t /*inFlight*/) {
#pragma unroll
  for (uint32_t fifo = 0; fifo < kFifos; ++fifo)
    rewindFifo(fifo);
  awaitKernel(dstSections);
}

inline void followerEnd(Follower thread) {
  markThreadEnd(1 + thread);
  wordAt(endedTally(thread)) = own().kernels;
}

INLINE_ROUTINE uint32_t frontPage(FIFO_PARAMETERS) {
  awaitCount(shared().pushed[number], own().pages[number] + 1);
  return FIFO.page();
}

INLINE_ROUTINE uint32_t pageAhead(FIFO_PARAMETERS, uint32_t ahead) {
  awaitCount(shared().pushed[number], own().pages[number] + ahead + 1);
  return FIFO.page(ahead);
}

INLINE_ROUTINE uint32_t frontPackedPage(FIFO_PARAMETERS) {
  awaitTally(packedTally(number), own().pages[number] + 1);
  return FIFO.page();
}

INLINE_ROUTINE uint32_t packedPageAhead(FIFO_PARAMETERS, uint32_t ahead) {
  awaitTally(packedTally(number), own().pages[number] + ahead + 1);
  return FIFO.page(ahead);
}

INLINE_ROUTINE void nextSection() { own().section = own().section ^ own().sectionFlip; }

} // namespace tilewright::device
