#pragma once

#include "simulator/Grid.h"

#include <bitset>
#include <optional>
#include <vector>

namespace tilewright::simulator {

/// The multicasts that are under way on one NoC. A reservation that another multicast refuses can lose a flit and hang
/// the NoC, so one that reserves its path must have its routers to itself (NoC/MemoryMap.md, NOC_CMD_PATH_RESERVE).
class MulticastsUnderWay {
public:
  using Routers = std::bitset<size_t{wormhole::kNocWidth} * wormhole::kNocHeight>;

  static size_t indexOf(Coordinate at) { return size_t{at.y} * wormhole::kNocWidth + at.x; }

  /// Notes a packet from its request on. If it starts a transaction that meets another, gives that one's sender.
  std::optional<Coordinate> add(Coordinate sender, const Routers &routers, bool reservesPath, bool isLinked);
  /// The oldest packet of that sender has reached all its receivers.
  void remove(Coordinate sender);

private:
  struct Transaction {
    Coordinate sender;
    Routers routers;
    bool reservesPath, isOpen;
    uint32_t packets;
  };

  std::vector<Transaction> transactions_;
};

} // namespace tilewright::simulator
