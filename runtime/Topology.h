#pragma once

#include "runtime/ChipPort.h"
#include "tilewright/binary/Target.h"

#include <vector>

namespace tilewright::runtime {

/// Chips, and the Ethernet links between them.
struct Topology {
  struct End {
    uint32_t chip, tile;
  };
  struct Chip {
    ChipPort port;
    /// For each Ethernet tile, the other end of its link.
    std::array<std::optional<End>, wormhole::ethernet::kTiles> links;
  };

  /// Finds the chips of all cards, and the one without PCIe that each may have beside it.
  static absl::StatusOr<Topology> discover(Backend &backend);

  /// The part that forms `target`'s mesh, in the mesh's order, with rings where the links allow. An error names both
  /// shapes.
  absl::StatusOr<Topology> select(const Target &target) const;

  /// The tiles of `from` whose links lead to `to`, in an order on which both chips agree.
  std::vector<uint32_t> tilesBetween(uint32_t from, uint32_t to) const;
  /// The other chip behind the same card.
  std::optional<uint32_t> partnerOf(uint32_t chip) const;

  std::vector<Chip> chips;
};

} // namespace tilewright::runtime
