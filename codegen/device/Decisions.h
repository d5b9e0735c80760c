#pragma once

// A boolean in a tensor steers all five threads. The reader fetches it, and hands it to each of the others.

#include "codegen/device/Reader.h"

namespace tilewright::device {

inline uint32_t announceDecision(bool holds) {
  uint32_t isTrue = holds ? 1 : 0;
  for (volatile uint32_t &mailbox : shared().decisions)
    mailbox = 1 + isTrue;
  // The next decision, or the next launch, must find the mailboxes empty.
  for (volatile uint32_t &mailbox : shared().decisions)
    while (mailbox != 0) {
    }
  return isTrue;
}

ROUTINE uint32_t readerDecide(uint32_t base, Space space) {
  constexpr uint32_t kSizeBits = 0x7FFF;
  startRead(addressOf(shared().fetchedFlag), locate(space, tileBytes(Format::BF16), base, 0),
            sizeof(Shared::fetchedFlag));
  awaitReads();
  return announceDecision((shared().fetchedFlag[0] & kSizeBits) != 0);
}

ROUTINE uint32_t takeDecision(Follower thread) {
  uint32_t news = 0;
  while (news == 0)
    news = shared().decisions[thread];
  storeAndWait(shared().decisions[thread], 0);
  return news - 1;
}

INLINE_ROUTINE uint32_t unpackDecide(uint32_t /*base*/, Space /*space*/) { return takeDecision(kUnpackThread); }
INLINE_ROUTINE uint32_t mathDecide(uint32_t /*base*/, Space /*space*/) { return takeDecision(kMathThread); }
INLINE_ROUTINE uint32_t packDecide(uint32_t /*base*/, Space /*space*/) { return takeDecision(kPackThread); }
INLINE_ROUTINE uint32_t writerDecide(uint32_t /*base*/, Space /*space*/) { return takeDecision(kWriterThread); }

} // namespace tilewright::device
