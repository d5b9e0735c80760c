#pragma once

#include "simulator/HostInterface.h"
#include "tilewright/simulator/Simulator.h"

#include <deque>

namespace tilewright::simulator {

/// A chip, and its BARs. Without PCIe they are still the way to ARC.
struct Node {
  Node(EventQueue &events, bool &news, uint32_t harvestingMask, bool garbage, Coordinate place)
      : chip(events, news, harvestingMask, garbage), bars(chip), place(place) {}

  Chip chip;
  HostInterface bars;
  /// As the vendor's firmware numbers the chips.
  Coordinate place;
};

/// The queue through which the vendor's firmware lets the host reach the chip at the other end of a link.
class RequestQueue final : public Event {
public:
  RequestQueue(EthernetTile &tile, Node &neighbour);
  void fire() override;

private:
  void serve(uint32_t slot);
  uint32_t word(uint32_t address) const { return loadWord(tile_.l1().data() + address); }
  void setWord(uint32_t address, uint32_t value) { storeWord(tile_.l1().data() + address, value); }

  EthernetTile &tile_;
  Node &neighbour_;
};

/// The chips of a mesh, on one clock, and the links between them.
class System {
public:
  explicit System(const SimulatorOptions &options);

  /// The chips with PCIe.
  const std::vector<Node *> &cards() const { return cards_; }
  /// Fires events until a chip writes to the host, or for a few milliseconds.
  void run();
  bool isAtRest() const { return events_.empty(); }
  Traffic traffic() const;
  std::vector<UnitSample> takeSamples();

private:
  void connect(uint32_t from, uint32_t fromTile, uint32_t to, uint32_t toTile);
  void wireBoards(const Mesh &mesh);
  void wireGrid(const Mesh &mesh);
  std::string describeDeadlock() const;

  EventQueue events_;
  bool news_ = false;
  LinkDelays delays_;
  std::deque<Node> nodes_;
  std::vector<Node *> cards_;
  std::vector<const Transmitter *> transmitters_;
  std::deque<RequestQueue> queues_;
};

} // namespace tilewright::simulator
