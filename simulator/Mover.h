#pragma once

#include "simulator/EventQueue.h"

#include <array>
#include <deque>

namespace tilewright::simulator {

class Core;
class TensixTile;

/// Copies and clears L1 on the cores' orders (TensixTile/Mover.md and TDMA-RISC.md).
class Mover final : private Event {
public:
  explicit Mover(TensixTile &tile) : tile_(tile) {}

  static bool hasRegister(uint32_t address);
  uint32_t load(const Core &core, uint32_t address) const;
  /// False if the core must repeat the store.
  bool store(Core &core, uint32_t address, uint32_t value);

private:
  /// What is left of a command. Those that only wait have no bytes.
  struct Command {
    uint32_t source = 0, destination = 0, bytes = 0;
    bool clears = false, toInstructionRam = false, hasParameters = false, waits = true;
    const Core *core = nullptr;
    uint32_t pc = 0;
  };

  Command decode(const Core &core, uint32_t word) const;
  uint32_t freeParameterSets() const;
  void takeCommands();
  void scheduleBurst();
  void fire() override;

  TensixTile &tile_;
  std::array<uint32_t, 4> parameters_{};
  /// Of B and the three T cores.
  std::array<uint32_t, 4> bases_{};
  std::deque<Command> queue_;
  Command current_;
  uint64_t packCyclesSeen_ = 0;
  Time packersBusyUntil_ = 0;
};

} // namespace tilewright::simulator
