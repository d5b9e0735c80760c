#pragma once

#include "simulator/Tile.h"

#include <deque>
#include <random>

namespace tilewright::simulator {

class EthernetTile;

/// What goes wrong on links.
class LinkTrouble {
public:
  LinkTrouble(uint32_t longestDelay, uint32_t dropPeriod, uint32_t seed)
      : longestDelay_(longestDelay), dropPeriod_(dropPeriod), random_(seed) {}

  /// Extra cycles for a transfer, as resends would cost.
  Time nextDelay() { return longestDelay_ ? random_() % (Time{longestDelay_} + 1) : 0; }
  /// Whether its link drops before a transfer starts.
  bool nextDrops() { return dropPeriod_ && random_() % dropPeriod_ == 0; }

private:
  uint32_t longestDelay_, dropPeriod_;
  std::mt19937 random_;
};

/// Transmit queue 0 of an Ethernet tile, and the wire from there to the peer's L1 (EthernetTile/EthernetTxRx.md).
/// Transfers arrive in order. The queue takes a command once the wire has finished with the one before.
class Transmitter {
public:
  /// `worker` runs whenever the chip has a program running.
  Transmitter(EthernetTile &tile, Tile &peer, LinkTrouble &trouble, const Tile &worker)
      : tile_(tile), peer_(peer), worker_(worker), trouble_(trouble) {}

  static bool hasRegister(uint32_t address);
  /// The link is up again. While it is down, the queue takes no command.
  void resume();

  /// As in Tile.
  Tile::Loaded load(const Core &core, uint32_t address) const;
  bool store(Core &core, uint32_t address, uint32_t value);

  /// Whether the link is in use, and a program is running.
  bool worksForProgram() const { return lastArrival_ && !worker_.isInReset(0); }
  /// The payload that was sent while a program ran.
  uint64_t programBytes() const { return programBytes_; }

private:
  static constexpr Time kUntilRetrained = ~Time{0};

  struct Transfer {
    Time arrival;
    uint32_t from, to, bytes;
    /// The source of a flag may change at once. A longer one must stay until the peer answers, so it is read late.
    std::array<uint8_t, 32> flag;
  };

  template <void (Transmitter::*Action)()>
  struct Timer final : Event {
    explicit Timer(Transmitter &owner) : owner(owner) {}
    void fire() override { (owner.*Action)(); }
    Transmitter &owner;
  };

  void send(const Core &core);
  void transmit();
  void announceFree();
  void deliver();

  EthernetTile &tile_;
  Tile &peer_;
  const Tile &worker_;
  LinkTrouble &trouble_;
  uint32_t from_ = 0, to_ = 0, bytes_ = 0;
  Time busyUntil_ = 0, lastArrival_ = 0;
  double wireFree_ = 0;
  uint64_t programBytes_ = 0;
  std::deque<Transfer> underWay_;
  Timer<&Transmitter::announceFree> free_{*this};
  Timer<&Transmitter::deliver> arrival_{*this};
};

} // namespace tilewright::simulator
