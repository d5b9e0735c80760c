#pragma once

#include "simulator/Request.h"

#include <array>
#include <optional>
#include <span>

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
  /// Fails if the core goes to sleep on these words while it has a linked transaction open.
  void checkSleep(const Core &core, std::span<const uint32_t> polled) const;

private:
  struct Slot {
    SlotRegisters registers{};
    bool busy = false;
  };

  void issue(Core &core, Slot &slot);
  void checkLink(const Request &request);
  uint32_t address(uint32_t offset) const;

  Tile &tile_;
  Network &network_;
  /// The last request, if it is linked to the next.
  std::optional<Request> linked_;
  std::array<Slot, wormhole::noc::kSlots> slots_{};
  std::array<uint32_t,
             (wormhole::noc::kWritesOutgoing - wormhole::noc::kAtomicResponses) / 4 + wormhole::noc::kTransactionIds>
      counters_{};
};

} // namespace tilewright::simulator
