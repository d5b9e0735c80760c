#pragma once

#include "runtime/Health.h"

namespace tilewright::runtime {

/// What the vendor's firmware tells of a trained link.
struct Sighting {
  uint32_t tile, remoteTile;
  uint64_t identity, remoteIdentity;
  wormhole::Coordinate remoteChip;
  uint32_t remoteRack;
  /// Whether the other end is the chip without PCIe on the same card. Any other belongs to whoever holds its own card.
  bool staysOnCard;
};

absl::StatusOr<std::vector<Sighting>> readLinks(const ChipPort &port, EthernetTiles tiles);

} // namespace tilewright::runtime
