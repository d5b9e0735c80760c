#pragma once

#include "simulator/L1Arbiter.h"

#include <absl/types/span.h>

#include <cstdint>
#include <memory>
#include <string>

namespace tilewright::simulator {

/// The Tensix coprocessor of one tile.
///
/// Work that nothing outside can see is done as soon as it is pushed, and stamped with the cycle at which it would
/// finish. What can be seen (reads and writes of L1, semaphores, mutexes) waits for advance() to reach its cycle.
/// Any call that is not const may move nextEvent(), and may call the listener.
class Coprocessor {
public:
  using Time = uint64_t;
  static constexpr Time kNever = ~Time{0};

  /// The tile around the coprocessor. These must not call back into it: they only note what to do next.
  class Listener {
  public:
    virtual ~Listener() = default;
    /// A call that answered kNever for this thread is worth repeating.
    virtual void threadProgressed(uint32_t thread) = 0;
    virtual void semaphoreChanged(uint32_t semaphore) = 0;
    /// The instruction pushed at `pc` is starting to read or write these bytes.
    virtual void touchesL1(uint32_t thread, uint32_t pc, uint32_t address, uint32_t bytes, bool writes) {}
    /// The cycles that an unpacker's or a packer's access loses to other users of L1.
    virtual Time waitForL1(const L1Arbiter::Access &access) { return 0; }
    /// A packer's data has just landed.
    virtual void wroteL1(uint32_t address, uint32_t bytes) = 0;
    /// One bit for each of B, T0, T1, T2 and NC.
    virtual void invalidateInstructionCaches(uint32_t cores) = 0;
    /// Carries out a STOREREG. False if no such register is modelled.
    virtual bool storeRegister(uint32_t address, uint32_t value) { return false; }
    /// Whether to go on without a report, after a rule that only silicon enforces has been broken.
    virtual bool tolerates(const char *rule, uint32_t thread, uint32_t pc, uint32_t word) { return false; }
    /// The instruction pushed at `pc` broke a rule of the chip, or is one that is not modelled.
    virtual void brokenRule(uint32_t thread, uint32_t pc, std::string rule) = 0;
  };

  struct Options {
    /// If not zero, seeds garbage for all that is undefined at power-up. Otherwise that is zero.
    uint64_t garbageSeed = 0;
    /// Whether to report the rules that only silicon enforces. What is not modelled is always reported.
    bool checkRules = true;
    /// If not, nothing waits for advance(), and time stamps mean nothing.
    bool keepsTime = true;
  };

  struct Statistics {
    uint64_t instructions = 0;
    /// Cycles for which each unit was occupied.
    uint64_t matrixCycles = 0, vectorCycles = 0, unpackCycles = 0, packCycles = 0;
    /// Values that the matrix unit's accumulator erratum has spoiled.
    uint64_t errata = 0;
  };

  Coprocessor(absl::Span<uint8_t> l1, Listener &listener, Options options);
  ~Coprocessor();

  /// Pushes an unrotated word at cycle `time`, which may lie ahead of advance(). Returns the cycle at which the FIFO
  /// takes it, `time` or later; or kNever, having done nothing, if the core must wait for threadProgressed().
  Time push(uint32_t thread, uint32_t word, uint32_t pc, Time time);

  /// Does all that is due up to and including `now`, which never decreases.
  void advance(Time now);
  /// When advance() next has work, or kNever. It may lie in the past: then call advance() at once.
  Time nextEvent() const;

  /// Applies bits of the soft reset register. Instructions that have passed a MOP expander survive them all.
  void softReset(uint32_t bits, Time now);

  /// The cycle at which a load from mmio::kThreadIdle or mmio::kMopIdle returns, which may have passed; or kNever,
  /// until threadProgressed().
  Time idleTime(uint32_t thread);
  Time mopIdleTime(uint32_t thread);

  // What the cores see in their address space. `thread`, `pc` and `time` are those of the storing core (0 for B).

  void writeMopConfig(uint32_t thread, uint32_t index, uint32_t value, uint32_t pc, Time time);
  /// `word` is (address - mmio::kConfig) / 4: both states, then the threads' own words, which can only be read.
  uint32_t readConfig(uint32_t word) const;
  void writeConfig(uint32_t thread, uint32_t word, uint32_t value, uint32_t pc, Time time);
  uint32_t readRegister(uint32_t thread, uint32_t index) const;
  void writeRegister(uint32_t thread, uint32_t index, uint32_t value);
  /// These two act at the time of the last advance(). An odd value takes, and an even one posts.
  uint32_t readSemaphore(uint32_t index) const;
  void writeSemaphore(uint32_t index, uint32_t value);

  /// What the thread is stuck on, such as "MVMUL pushed at 0xa040 waits for SrcA". Empty if it has nothing to do.
  std::string describeWait(uint32_t thread) const;
  const Statistics &statistics() const;

private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

} // namespace tilewright::simulator
