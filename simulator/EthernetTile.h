#pragma once

#include "simulator/Tile.h"
#include "simulator/Transmitter.h"

#include <functional>

namespace tilewright::simulator {

/// An Ethernet tile. In place of the vendor's firmware its core runs a loop that calls customer code
/// (EthernetTile/BabyRISCV/CallingIntoCustomerCode.md).
class EthernetTile final : public Tile {
public:
  EthernetTile(const Surroundings &surroundings, Coordinate onNoc0);

  /// Plugs in this end of a link.
  Transmitter &connect(EthernetTile &peer, LinkDelays &delays, const Tile &worker);
  /// Has `notify` called when a request is added to the vendor's queue.
  void watchRequests(std::function<void()> notify) { onRequest_ = std::move(notify); }

  std::optional<Loaded> load(Core &core, uint32_t address) override;
  bool store(Core &core, uint32_t address, uint32_t value) override;
  void write(uint64_t address, std::span<const uint8_t> bytes) override;
  bool startsCode(uint64_t address, std::span<const uint8_t> bytes) const override;
  bool worksForProgram() const override { return transmitter_ && transmitter_->worksForProgram(); }

private:
  void setSoftReset(uint32_t value) override;
  Transmitter *transmitterAt(uint32_t address);

  std::optional<Transmitter> transmitter_;
  std::function<void()> onRequest_;
};

} // namespace tilewright::simulator
