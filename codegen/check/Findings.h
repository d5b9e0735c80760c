#pragma once

// What following the workers through one kernel brings to light.

#include "codegen/check/Bytecode.h"
#include "tilewright/target/Peers.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::check {

/// Who touches memory: a worker's number, or one of these.
using Actor = int16_t;
inline constexpr Actor kSeveralWorkers = -1, kRouters = -2;
/// The address depends on data, so any worker that gets there may touch any part of the buffer.
inline constexpr Actor kAnybody = -3;

/// The first breach of a rule. The text continues a sentence that starts with the operation's name.
struct Breach {
  mlir::Operation *op = nullptr;
  Actor worker = 0;
  std::string text;
};
using Verdict = std::optional<Breach>;

/// Bytes of one worker's L1 or of one DRAM channel, counted from the address of their origin.
struct Touch {
  Origin origin = kNoOrigin;
  uint16_t place = 0;
  Actor actor = 0;
  uint32_t begin = 0, end = 0;
  const Site *site = nullptr;
  bool writes = false;
  bool overshoots = false;
  /// Who they are, if the actor is several workers or anybody.
  WorkerSet several;
};

/// The unpack and math threads count as one, which only ever waits longer than they do. The reader sends
/// whenever it waits, so its multicasts count as a thread of their own.
enum Strand : uint8_t { kReaderStrand, kComputeStrand, kPackStrand, kWriterStrand, kSendingStrand, kStrands };

/// Dst is one more FIFO, whose pages are its sections.
inline constexpr uint32_t kDstQueue = kMostFifos, kQueues = kMostFifos + 1;
/// A receiver's count of offered pages is apart from its pushed ones, which the sender counts. A
/// sender's reader hands parts of pages to the strand that sends them, and a writer counts the pages that it has
/// forwarded.
enum Counter : uint8_t { kPushed, kPopped, kOffered, kHandedOver, kForwarded, kCounters };

/// A thread waits until a counter of some worker reaches `target`; or, if that is 0, adds one to it.
struct Event {
  const Site *site;
  uint32_t target;
  uint16_t worker;
  uint8_t queue;
  Counter counter;
};

/// One worker's part in passing a page of a shared FIFO: it names the sender, or it is the sender. The group of one
/// that forwards is the next worker alone.
struct SharedPage {
  const Site *site;
  uint32_t page, counter;
  uint16_t sender, first = 0, last = 0;
  bool isMatched = false;
};

struct Trace {
  std::array<std::vector<Event>, kStrands> events;
  std::array<std::vector<SharedPage>, kMostFifos> shared, forwarded;
};

/// The counters of credits that a shared FIFO takes at its sender.
struct Claim {
  const Site *site;
  uint16_t sender;
  uint32_t counter;
};

/// What a kernel leaves for the check of memory.
struct Footprint {
  std::vector<Touch> touches;
  std::vector<Claim> claims;
};

inline auto hex(uint32_t value) { return "0x" + llvm::utohexstr(value, /*LowerCase=*/true); }

/// Calls `visit` with each worker in the rectangle between two corners.
template <typename Visit>
void forEachInGroup(uint32_t first, uint32_t last, const Chip &chip, Visit visit) {
  for (uint32_t row = first; row <= last; row += chip.workerColumns)
    for (uint32_t column = 0; column <= (last - first) % chip.workerColumns; ++column)
      visit(row + column);
}

/// Matches senders with receivers, and plays all threads of all workers to their ends.
Verdict checkWaits(llvm::MutableArrayRef<Trace> traces, const Chip &chip, std::vector<Claim> &claims);

} // namespace tilewright::check
