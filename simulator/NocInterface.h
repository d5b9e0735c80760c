#pragma once

#include "simulator/Request.h"

#include <array>
#include <optional>

namespace tilewright::simulator {

class Network;

/// The registers through which a tile uses one NoC (NoC/MemoryMap.md and Counters.md). Offsets count from its base.
class NocInterface {
public:
  NocInterface(Tile &tile, Network &network);

  uint32_t read(uint32_t offset) const;
  /// Nothing if the core must repeat the load.
  std::optional<uint32_t> load(Core &core, uint32_t offset);
  /// False if the core must repeat the store.
  bool store(Core &core, uint32_t offset, uint32_t value);

  /// Adds to the counter at an offset, and wakes its pollers.
  void count(uint32_t offset, int32_t change = 1);
  /// The slot's request has got its virtual channel.
  void freeSlot(uint32_t slot);

private:
  struct Slot {
    SlotRegisters registers{};
    bool busy = false;
  };

  void issue(Core &core, Slot &slot);
  uint32_t address(uint32_t offset) const;

  Tile &tile_;
  Network &network_;
  std::array<Slot, wormhole::noc::kSlots> slots_{};
  std::array<uint32_t,
             (wormhole::noc::kWritesOutgoing - wormhole::noc::kAtomicResponses) / 4 + wormhole::noc::kTransactionIds>
      counters_{};
};

} // namespace tilewright::simulator
