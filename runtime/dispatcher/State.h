#pragma once

// The dispatcher's variables, its clock, and its waits for the NoC.

#include "runtime/dispatcher/Board.h"
#include "runtime/dispatcher/Protocol.h"
#include "tilewright/binary/Journal.h"
#include "tilewright/binary/Launch.h"

namespace tilewright::dispatch {

using namespace firmware;
using namespace wormhole;
using Port = Noc<0>;

inline constexpr uint32_t kHostTile = noc::highWord(kPcieTile, pcie::kHostBase);

enum class Phase : uint32_t { Idle, Blocked, Preparing, Launched };

struct QueueState {
  Command command;
  /// The start of `command`, or of the next one if idle.
  Progress progress;
  Phase phase;
  uint32_t resultPosition;
  uint32_t mark;
};

/// NoC requests read and write parts of this, so all of it is in L1 and volatile.
struct State {
  alignas(kGranule) uint32_t payload[kMaxLaunchPayload / sizeof(uint32_t)];
  QueueState queues[kQueues];
  LaunchResult result;
  Undo undo;
  JournalEntry journalEntry;
  Completion completion;
  /// Where a word of a worker is read to.
  alignas(16) uint32_t workerWord;
  uint32_t ownTile;
  /// The values of the NoC's counters once all requests so far are answered.
  uint32_t readsDue;
  uint32_t writesDue;
  /// The program whose segments are in the workers' L1, or 0.
  uint32_t residentProgram;
  /// From the start of a launch until its workers are back in reset. Only HeldWorkers changes it.
  uint32_t workersBusy;
  /// The count of finished workers that ends the launch; out of reach when none is being timed.
  uint32_t workersAwaited;
  uint32_t launchesRetired;
  uint32_t startLow;
  uint32_t startHigh;
};
static_assert(kStateAddress + sizeof(State) <= kDrainAddress);

inline constexpr uint32_t kNotAwaited = ~0U;

inline volatile State &state() { return *reinterpret_cast<volatile State *>(kStateAddress); }
inline volatile Mailbox &mailbox() { return *reinterpret_cast<volatile Mailbox *>(kMailboxAddress); }
inline NocAddress local(uint32_t address) { return {state().ownTile, address}; }
inline uint32_t smaller(uint32_t first, uint32_t second) { return first < second ? first : second; }

inline uint64_t wallClock() {
  uint32_t low = await(wordAt(mmio::kWallClockLow));
  return uint64_t{wordAt(mmio::kWallClockHighLatched)} << 32 | low;
}

/// Called from every wait, so that the other queue's transfers do not lengthen the measured time.
inline void stopClockIfDone() {
  if (state().completion.workersDone != state().workersAwaited)
    return;
  uint64_t cycles = wallClock() - (uint64_t{state().startHigh} << 32 | state().startLow);
  state().result.cyclesLow = cycles;
  state().result.cyclesHigh = cycles >> 32;
  state().workersAwaited = kNotAwaited;
}

/// Stores leave in order, so this one's arrival shows that the source of a write is up to date.
inline void awaitStores() { storeAndWait(state().writesDue, state().writesDue); }

inline void waitForReads() {
  while (Port::readsAnswered() != state().readsDue)
    stopClockIfDone();
}

inline void waitForWrites() {
  while (Port::writesAcknowledged() != state().writesDue)
    stopClockIfDone();
}

/// The vendor's firmware makes NoC requests of its own.
inline void takeOverNoc() {
  Port::waitForSlot();
  state().readsDue = Port::readsAnswered();
  state().writesDue = Port::writesAcknowledged();
}

/// What the tunnel needs of this chip.
struct ThisChip {
  static void read(NocAddress from, uint32_t to, uint32_t bytes) {
    Port::read(from, local(to), bytes);
    state().readsDue = state().readsDue + 1;
    waitForReads();
  }

  static void write(uint32_t from, NocAddress to, uint32_t bytes) {
    Port::write(local(from), to, bytes);
    state().writesDue = state().writesDue + 1;
    waitForWrites();
  }

  static void idle() { stopClockIfDone(); }

  /// Returns false if the host has asked for a stop first.
  template <typename Condition>
  static bool waitPatiently(Condition holds) {
    for (Patience patience; !holds() && !mailbox().stop;)
      patience.yieldIfExhausted();
    takeOverNoc();
    return holds();
  }
};

} // namespace tilewright::dispatch
