#pragma once

#include "simulator/AccessLog.h"
#include "simulator/EventQueue.h"
#include "tilewright/chip/Wormhole.h"

#include <array>
#include <span>
#include <string>
#include <vector>

namespace tilewright::simulator {

class Tile;

/// One RV32IM core.
///
/// It runs ahead of the event queue on a clock of its own, and waits for the queue only before an access that others
/// can tell the time of. It never runs behind, so whatever it sees has happened, and a value that it misses by being
/// early only makes it poll once more. A polling loop that changes nothing sleeps until a polled word is written.
///
/// On a queue that keeps no time it never waits for the queue, has no instruction cache, and logs only what it may
/// poll.
class Core final : public Event {
public:
  enum class State : uint8_t { InReset, Running, Polling, Blocked, Parked };

  Core(Tile &tile, uint32_t index, const wormhole::CoreFacts &facts);

  uint32_t index() const { return index_; }
  const wormhole::CoreFacts &facts() const { return facts_; }
  State state() const { return state_; }
  uint32_t pc() const { return pc_; }
  Time time() const { return time_; }
  /// A clock that stands still while the core polls.
  Time cyclesAwake(Time now) const { return (state_ == State::Polling ? std::min(now, time_) : now) - slept_; }
  const AccessLog &log() const { return log_; }

  /// As "tile (18,18) core B pc 0x40".
  std::string place(uint32_t pc) const;
  /// What a polling or blocked core waits for.
  std::string describeWait() const;

  /// Only NC's is ever asked for.
  std::span<uint8_t> instructionRam();

  void start(uint32_t pc);
  void holdInReset();
  void invalidateInstructionCache();
  /// Wakes the core if it polls any of these bytes.
  void notice(uint32_t address, uint32_t bytes);
  /// Lets a blocked core try its access again.
  void unblock();

  // For the tile, during an access of this core.

  /// Whether the event queue has reached the core's time. If not, give the access up: it is repeated once it has.
  [[nodiscard]] bool synchronise();
  /// The access is repeated after unblock().
  void block(const char *reason);
  void stallUntil(Time time) { time_ = std::max(time_, time); }

  void fire() override;

private:
  /// The core's state at the head of what may be a polling loop.
  struct Checkpoint {
    uint32_t pc = 0;
    uint32_t accesses = 0;
    /// Other backward branches taken since, and how many move the checkpoint on.
    uint32_t branches = 0, patience = 1;
    Time time = 0;
    uint64_t privateDigest = 0;
    std::array<uint32_t, 32> registers{};
  };

  template <bool Timed>
  void run();
  bool isInInstructionRam(uint32_t pc) const { return pc - wormhole::kInstructionRam < instructionRam_.size() / 8 * 8; }
  void refill();
  template <bool Timed>
  bool load(uint32_t address, uint32_t bytes, uint32_t &value, Time &arrival);
  template <bool Timed>
  bool store(uint32_t address, uint32_t bytes, uint32_t value);
  template <bool Timed>
  bool storeToRegister(uint32_t address, uint32_t value);
  void checkOvertaking(uint32_t address, uint32_t bytes) const;
  void checkWordAccess(uint32_t address, uint32_t bytes) const;
  uint32_t divide(uint32_t function, uint32_t dividend, uint32_t divisor);
  bool sleepIfPolling();
  void resume();

  Tile &tile_;
  EventQueue &events_;
  const wormhole::CoreFacts facts_;
  const uint32_t index_;
  State state_ = State::InReset;

  /// Since the checkpoint, the core did something that a sleeping one would not.
  bool acted_ = true;
  /// Since the last backward branch, it loaded a word that others can change.
  bool polled_ = false;
  uint32_t pc_ = 0;
  uint32_t prefetchedLine_ = 0;
  Time time_ = 0;
  Time slept_ = 0;
  Time l1StoresDrained_ = 0;
  Time narrowStoresLanded_ = 0;
  /// Stands for the contents of private RAM, which a polling loop's calls may change and change back.
  uint64_t privateDigest_ = 0;

  std::array<uint32_t, 32> registers_{};
  /// When the last load into each register delivers.
  std::array<Time, 32> ready_{};
  AccessLog log_;
  Checkpoint checkpoint_;
  std::vector<uint32_t> watched_;
  const char *blockedOn_ = nullptr;
  /// Direct-mapped. Each entry is an address over the word that was fetched from it.
  std::vector<uint64_t> instructionCache_;
  std::vector<uint8_t> privateRam_;
  /// Made by the mover's first write. One more word follows the end, for a fetch that runs off it.
  std::vector<uint8_t> instructionRam_;
};

} // namespace tilewright::simulator
