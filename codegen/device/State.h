#pragma once

// The library's variables. All are volatile words, so that LLVM cannot narrow an access to one.

#include "codegen/device/Operands.h"
#include "codegen/device/PrivateRam.h"
#include "tilewright/binary/Exchange.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/chip/L1Map.h"
#include "tilewright/firmware/Memory.h"

/// A routine that is compiled into each kernel, where most of its arguments are constants.
#define INLINE_ROUTINE extern "C" [[gnu::always_inline]]
/// A routine of which the image has one copy.
#define ROUTINE extern "C" [[gnu::noinline]]

namespace tilewright::device {

using namespace firmware;
using namespace wormhole;

/// Defined by each program, so that its kernels divide by a constant.
extern "C" const uint32_t kWorkers;
/// Likewise: whether the host reads the FIFOs' counts, to explain a hang.
extern "C" const uint32_t kIsWatched;

/// The threads other than the reader, which leads them from kernel to kernel.
enum Follower : uint32_t { kUnpackThread, kMathThread, kPackThread, kWriterThread, kFollowers };

/// A word that the NoC reads or changes.
struct alignas(16) Signal {
  uint32_t value;
};

/// A `tensix.prefetch` in the queue. It has landed when `end` tiles have, counted since the launch began.
struct Prefetch {
  uint32_t local, base, tile, columns, pitch, localGap, tileBytes, bytes, end;
};

/// What a worker sends of a shared FIFO.
struct Stream {
  /// Bytes since the program was loaded, at each step on their way. `due` is how far the writer's kernel has come.
  uint32_t handedOver, landed, sent, left, acknowledged, due;
  /// The address of the sender's count of pushed pages, and where the pages lie.
  uint32_t pushed, start, end, pageBytes;
  /// The next byte to send, and the end of its page.
  uint32_t next, pageEnd;
  /// The addresses of the counters of credits: for the first page, and for the one at `next`.
  uint32_t firstCredit, credit;
  uint32_t group, receivers;
  /// What the NoC's count of open multicasts will be once all receivers have answered.
  uint32_t countWhenDone;
};

/// What a worker passes on of a forwarded FIFO.
struct Relay {
  /// Pages since the program was loaded: those that the reader has left to the writer, and those that are on their way.
  uint32_t due, sent;
};

/// The words in L1. Those that other workers change start at zero, and every launch leaves them so.
struct Shared {
  /// How many receivers have room for a page, or how many peers have come to a meeting.
  Signal credits[kMulticastCounters];
  /// The barrier: how many workers have come, and whether they may go on.
  Signal arrived;
  Signal released;
  Signal one;
  Signal discarded;
  Signal routersDone;
  ExchangeJob job;
  FaultReport fault;
  uint32_t worker;
  /// Even a program without kernels waits for this, or it would leave a full bank of SrcA to the next.
  uint32_t isDstDefined;
  uint32_t kernelsBegun;
  /// In a shared FIFO, a receiver counts a page when it offers it. Only the reader's pushes are waited for here: the
  /// other counts are copies of tallies, made only if `kIsWatched`.
  uint32_t pushed[kFifos];
  uint32_t popped[kFifos];
  Stream streams[kFifos];
  Relay relays[kFifos];
  /// Zero only in the launch that follows the writing of the segments.
  uint32_t isPrepared;
  Prefetch prefetches[kQueuedPrefetches];
  /// Each is one face of the widest format, full of zeros or of the reader's `patternWord`.
  alignas(32) uint32_t zeros[kFaceSide * kFaceSide];
  alignas(32) uint32_t pattern[kFaceSide * kFaceSide];
  /// A face of bf16, full of the unpack thread's `patternWord` unless that is 0.
  alignas(16) uint32_t padding[kFaceSide * kFaceSide / 2];
  /// For `tensix.decide`: the start of its tile, and for each follower 1 more than the answer until it has taken that.
  alignas(32) uint32_t fetchedFlag[8];
  uint32_t decisions[kFollowers];
};
static_assert(sizeof(Shared) <= kCountersBytes);

/// How many pushed pages may wait for their reads.
inline constexpr uint32_t kBatches = 8;

/// When some reads have landed, the reader stores `count` at the address `counter`.
struct Batch {
  uint32_t counter, count;
};

/// The words in private RAM. Each core has its own copy, and clears it when it starts.
struct Variables {
  uint32_t worker;
  uint32_t kernels;
  uint32_t isProfiled;

  // The reader and the writer.
  uint32_t ownTile;
  uint32_t writesDue;
  uint32_t atomicsDue;
  uint32_t readsStarted;
  /// How many long reads may be in flight.
  uint32_t inFlight;
  /// The address of the Stream that the reader sends in this kernel, or 0.
  uint32_t stream;
  uint32_t patternWord;
  /// Reads on NoC 1: the first worker that they serve, their count, and one more than the last batch that had any.
  uint32_t firstUpstream, upstreamReads, upstreamBatches;
  uint32_t batchesClosed;
  uint32_t batchesPublished;
  /// Counts of prefetches, and of their tiles.
  uint32_t prefetchesQueued, prefetchesStarted;
  uint32_t tilesQueued, tilesStarted, tilesLanded;
  /// Where the next tile lies in the prefetch that is being started, in the source and here.
  uint32_t nextRow, nextColumn, nextSlot;

  // The threads of the coprocessor.
  /// The first row of the current section of Dst, and what turns it into the next one's.
  uint32_t section;
  uint32_t sectionFlip;
  /// What the unpacker or the packers are set up for; 0 for nothing.
  uint32_t setup;

  // From here on, nothing needs clearing.
  Batch batches[kBatches];
  uint32_t bankTiles[kDramBanks];
  /// This thread's end of each FIFO: how many pages it has passed, and where the next one lies.
  uint32_t pages[kFifos];
  uint32_t pageOffset[kFifos];
};
static_assert(sizeof(Variables) <= kVariablesBytes);

inline volatile Shared &shared() { return *reinterpret_cast<volatile Shared *>(kCountersAddress); }
inline volatile Variables &own() { return *reinterpret_cast<volatile Variables *>(kVariablesAddress); }

inline uint32_t add(volatile uint32_t &word, uint32_t amount) {
  uint32_t sum = word + amount;
  word = sum;
  return sum;
}

inline uint32_t smaller(uint32_t first, uint32_t second) { return first < second ? first : second; }

/// A counter that is narrower than a word lacks its `missingBits`, and wraps sooner.
inline bool hasReached(volatile uint32_t &counter, uint32_t target, uint32_t missingBits = 0) {
  return static_cast<int32_t>((counter - target) << missingBits) >= 0;
}

inline void awaitCount(volatile uint32_t &counter, uint32_t target, uint32_t missingBits = 0) {
  while (!hasReached(counter, target, missingBits)) {
  }
}

/// One thread's end of a FIFO. The routines take these four words in this order.
struct Fifo {
  uint32_t number, address, pageBytes, pages;

  uint32_t page() const { return pages == 1 ? address : address + own().pageOffset[number]; }
  uint32_t page(uint32_t ahead) const {
    uint32_t later = page() + ahead * pageBytes;
    return later < address + pages * pageBytes ? later : later - pages * pageBytes;
  }
  /// The count of popped pages that leaves one free.
  uint32_t poppedForCredit() const { return own().pages[number] + 1 - pages; }

  /// Moves to the next page, and returns how many have been passed.
  uint32_t advance() const {
    if (pages != 1) {
      uint32_t next = own().pageOffset[number] + pageBytes;
      own().pageOffset[number] = next == pages * pageBytes ? 0 : next;
    }
    return add(own().pages[number], 1);
  }
};

#define FIFO_PARAMETERS uint32_t number, uint32_t address, uint32_t pageBytes, uint32_t pages
#define FIFO (Fifo{number, address, pageBytes, pages})

} // namespace tilewright::device
