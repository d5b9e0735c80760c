#pragma once

#include "simulator/HostInterface.h"
#include "tilewright/simulator/Simulator.h"

#include <deque>

namespace tilewright::simulator {

/// A chip, and its BARs.
struct Node {
  Node(EventQueue &events, bool &news, uint32_t harvestingMask, bool garbage, Coordinate place,
       Strands *strands = nullptr)
      : chip(events, news, harvestingMask, garbage, strands), bars(chip), identity{place} {}

  Chip chip;
  HostInterface bars;
  ChipIdentity identity;
  /// For each Ethernet tile, the chip and the tile at the other end of its link.
  std::array<std::pair<const Node *, uint32_t>, wormhole::ethernet::kTiles> links{};
};

/// In the stand-in for the vendor's firmware, the queue that lets the host reach the chip at the other end of a link.
class RequestQueue final : public Event {
public:
  RequestQueue(EthernetTile &tile, Node &neighbour);
  void fire() override;

private:
  /// False if it must be tried again.
  bool serve(uint32_t slot);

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
  bool isAtRest() const { return strands_ ? strands_->isAtRest() : events_.empty(); }
  bool keepsTime() const { return !strands_; }
  Traffic traffic() const;
  void tolerateNocRaces();
  std::vector<UnitSample> takeSamples();

private:
  /// A step of the boot after a reset.
  struct BootStep final : Event {
    explicit BootStep(std::function<void()> end) : end(std::move(end)) {}
    void fire() override { end(); }
    std::function<void()> end;
  };

  void boot(const SimulatorOptions &options);
  void after(Time cycles, const std::function<void(Node &)> &action);
  void connect(uint32_t from, uint32_t fromTile, uint32_t to, uint32_t toTile);
  void wireBoards(const Mesh &mesh, bool hasCables);
  void wireGrid(const Mesh &mesh);
  std::string describeDeadlock() const;

  EventQueue events_;
  /// Only without timing.
  std::unique_ptr<Strands> strands_;
  bool news_ = false;
  LinkTrouble trouble_;
  std::deque<Node> nodes_;
  std::vector<Node *> cards_;
  std::vector<const Transmitter *> transmitters_;
  std::deque<RequestQueue> queues_;
  std::deque<BootStep> bootSteps_;
  /// The longest that `run` goes on.
  Time longestRun_ = ~Time{0};
};

} // namespace tilewright::simulator
