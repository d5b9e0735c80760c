#pragma once

// Starting and stopping the workers.

#include "runtime/dispatcher/Stream.h"
#include "tilewright/chip/SoftReset.h"

namespace tilewright::dispatch {

/// Writes the workers' soft reset registers one by one, since a multicast could meet one of theirs. Each column has a
/// slot of its own, on the NoC that reaches it sooner.
class ResetWriter {
public:
  /// The other columns stay in reset.
  ResetWriter(uint32_t value, uint32_t columns) {
    for (uint32_t column = 0; column < kWorkerColumns; ++column) {
      slot(column, noc::kControl) = noc::kInlineWrite;
      slot(column, noc::kData) = column < columns ? value : kResetAllCores;
      slot(column, noc::kLength) = 0xF;
      slot(column, noc::kTag) = 0;
      slot(column, noc::kTargetLow) = mmio::kSoftReset;
      slot(column, noc::kReturnLow) = 0;
      slot(column, noc::kReturnHigh) = state().ownTile;
    }
  }

  /// Returns when all have the value.
  void writeTo(uint32_t rows) const {
    uint32_t busy[noc::kCount] = {};
    for (uint32_t row = 0; row < rows; ++row) {
      // One NoC's slots are filled while the load of the other's state is under way.
#pragma unroll
      for (uint32_t index = 0; index < noc::kCount; ++index) {
        while (busy[index]) [[unlikely]]
          busy[index] = isBusy(index);
#pragma unroll
        for (uint32_t column = index * noc::kSlots; column < (index + 1) * noc::kSlots; ++column) {
          slot(column, noc::kTargetHigh) = workerAt(column, row);
          slot(column, noc::kGo) = 1;
        }
        busy[index] = isBusy(index);
      }
    }
    while (wordAt(noc::base(0) + noc::kOutstanding) | wordAt(noc::base(1) + noc::kOutstanding))
      stopClockIfDone();
    takeOverNoc();
  }

private:
  static volatile uint32_t &slot(uint32_t column, uint32_t offset) {
    return wordAt(noc::base(column / noc::kSlots, column % noc::kSlots) + offset);
  }

  /// Slots empty in the order in which they were started, so the last one speaks for all.
  static uint32_t isBusy(uint32_t index) { return wordAt(noc::base(index, noc::kSlots - 1) + noc::kGo); }
};

inline void setResets(uint32_t value) { ResetWriter(value, kWorkerColumns).writeTo(mailbox().workerRows); }

/// Leaves the cores in reset, and the units as after power-up.
inline void holdWorkers() {
  if (mailbox().drainBytes)
    setResets(kResetAllCores | reset::kAllUnits);
  setResets(kResetAllCores);
}

/// A launch's workers before their release, and the firmware's only means of multicasting. One exists only within
/// `tryLaunch`, and leaves nothing under way, which is the dispatcher's half of the contract in binary/Launch.h.
class HeldWorkers {
public:
  HeldWorkers(const HeldWorkers &) = delete;

  /// Calls `load` with them and releases them, unless the last launch has yet to end.
  template <typename Load>
  static bool tryLaunch(uint32_t columns, uint32_t rows, Load load) {
    if (state().workersBusy)
      return false;
    state().workersBusy = 1;
    state().completion.workersDone = 0;
    state().completion.fault.message = 0;
    load(HeldWorkers(columns, rows));

    const ResetWriter release(kResetAllButB, columns);
    state().workersAwaited = columns * rows;
    uint64_t start = wallClock();
    state().startLow = start;
    state().startHigh = start >> 32;
    release.writeTo(rows);
    return true;
  }

  /// Puts the workers back into reset, if all have reported.
  static bool tryEndLaunch() {
    stopClockIfDone();
    if (state().workersAwaited != kNotAwaited)
      return false;
    setResets(kResetAllCores);
    state().workersBusy = 0;
    return true;
  }

  /// No packet is linked, and each is acknowledged before the next reserves its path.
  void write(const volatile void *from, uint32_t to, uint32_t bytes) const {
    awaitStores();
    for (uint32_t done = 0; done < bytes; done += kPacketBytes) {
      Port::multicast(local(addressOf(from) + done), {rectangle_, to + done}, smaller(bytes - done, kPacketBytes));
      state().writesDue = state().writesDue + count_;
      waitForWrites();
    }
    // A multicast counts as one outstanding request, and each of its acknowledgements takes one off. The vendor's
    // firmware would wait for ever for that count to be 0.
    clearOutstandingRequests(0);
  }

private:
  HeldWorkers(uint32_t columns, uint32_t rows)
      : rectangle_(Port::rectangle(workerAt(0, 0), workerAt(columns - 1, rows - 1))), count_(columns * rows) {}

  uint32_t rectangle_, count_;
};

template <typename Action>
void forEachWorker(Action action) {
  for (uint32_t worker = 0; worker < kWorkerColumns * mailbox().workerRows; ++worker)
    action(workerAt(worker % kWorkerColumns, worker / kWorkerColumns));
}

/// `word` is at a multiple of 16.
inline uint32_t readWord(NocAddress word) {
  Stream(word).read(&state().workerWord, sizeof(uint32_t));
  return state().workerWord;
}

inline void spin(uint32_t turns) {
  for (uint32_t turn = 0; turn < turns; ++turn)
    asm volatile("");
}

/// Stops a program at any moment, and leaves nothing of it that could disturb the next (docs/cards.md).
inline void abandonLaunch() {
  // Each turn takes a cycle or more. Core B releases the others within hundreds, and all of a worker's L1 leaves it
  // within 50,000 when it has the NoC to itself.
  constexpr uint32_t kTurnsToStart = 2'000, kTurnsToSend = 500'000;
  constexpr uint32_t kComputeCores = reset::bitOf(Core::T0) | reset::bitOf(Core::T1) | reset::bitOf(Core::T2);
  spin(kTurnsToStart);
  // A linked multicast that is cut short keeps its path for ever. B and NC never wait in the middle of one, so
  // the three cores that consume pages stop first, and those two go on until they have no room to send to.
  forEachWorker([](uint32_t worker) {
    NocAddress bits{worker, mmio::kSoftReset};
    state().workerWord = readWord(bits) | kComputeCores;
    Stream(bits).write(&state().workerWord, sizeof(uint32_t));
  });
  spin(kTurnsToSend);
  setResets(kResetAllCores);
  spin(kTurnsToStart);

  // These workers have not reported, so only time says that their multicasts are over. A unicast can meet none.
  forEachWorker([](uint32_t worker) { Stream({worker, 0}).write(&wordAt(kDrainAddress), mailbox().drainBytes); });
  setResets(kResetAllButB);
  // If a worker never empties, this tile stays in use, and the next process is told to reset the card.
  forEachWorker([](uint32_t worker) {
    for (uint32_t thread = 0; thread < kTensixThreads; ++thread)
      while (!readWord({worker, kDrainedAddress + noc::kL1Alignment * thread})) {
      }
  });
}

} // namespace tilewright::dispatch
