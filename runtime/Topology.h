#pragma once

#include "runtime/Health.h"
#include "tilewright/target/Target.h"

#include <vector>

namespace tilewright::runtime {

/// Chips, and the Ethernet links between them.
struct Topology {
  struct End {
    uint32_t chip, tile;
  };
  struct Chip {
    ChipPort port;
    Health health;
    /// The tiles with a trained link, whether or not it is among `links`.
    EthernetTiles linksOnCard, linksOffCard;
    /// For each Ethernet tile, the other end of its link.
    std::array<std::optional<End>, wormhole::ethernet::kTiles> links;
  };

  /// The healthy chips that form the options' mesh: from the first card if that has enough, and else from all that are
  /// free. An error names both shapes.
  static absl::StatusOr<Topology> find(Backend &backend, const DeviceOptions &options);

  /// The part that forms `mesh`, in the mesh's order, with rings where the links allow.
  std::optional<Topology> select(const Mesh &mesh) const;

  /// The tiles of `from` whose links lead to `to`, in an order on which both chips agree.
  std::vector<uint32_t> tilesBetween(uint32_t from, uint32_t to) const;
  /// The other chip behind the same card.
  std::optional<uint32_t> partnerOf(uint32_t chip) const;

  std::vector<Chip> chips;
};

} // namespace tilewright::runtime
