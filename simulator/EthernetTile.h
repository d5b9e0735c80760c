#pragma once

#include "simulator/Tile.h"

namespace tilewright::simulator {

/// An Ethernet tile with no link. In place of the vendor's firmware its core runs a loop that calls customer code
/// (EthernetTile/BabyRISCV/CallingIntoCustomerCode.md).
class EthernetTile final : public Tile {
public:
  EthernetTile(const Surroundings &surroundings, Coordinate onNoc0);

  bool startsCode(uint64_t address, std::span<const uint8_t> bytes) const override;

private:
  void setSoftReset(uint32_t value) override;
};

} // namespace tilewright::simulator
