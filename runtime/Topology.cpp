#include "runtime/Topology.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace tilewright::runtime {
namespace {

namespace ethernet = wormhole::ethernet;

/// What the vendor's firmware tells of a trained link.
struct Sighting {
  uint32_t tile, remoteTile;
  uint64_t identity, remoteIdentity;
  wormhole::Coordinate remoteChip;
};

absl::StatusOr<uint64_t> readIdentity(const ChipPort &port, uint32_t tile, uint32_t address) {
  TILEWRIGHT_TRY_LET(high, port.read(tile, address));
  TILEWRIGHT_TRY_LET(low, port.read(tile, address + 4));
  return uint64_t{high} << 32 | low;
}

absl::StatusOr<std::vector<Sighting>> readLinks(const ChipPort &port) {
  std::vector<Sighting> links;
  for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile) {
    TILEWRIGHT_TRY_LET(status, port.read(tile, ethernet::kLinkStatus));
    if (status != ethernet::kLinkTrained)
      continue;
    TILEWRIGHT_TRY_LET(identity, readIdentity(port, tile, ethernet::kLocalIdentity));
    TILEWRIGHT_TRY_LET(remoteIdentity, readIdentity(port, tile, ethernet::kRemoteIdentity));
    TILEWRIGHT_TRY_LET(remoteTile, port.read(tile, ethernet::kRemoteTile));
    TILEWRIGHT_TRY_LET(remoteChip, port.read(tile, ethernet::kRemoteChip));
    if (remoteTile < ethernet::kTiles)
      links.push_back({tile, remoteTile, identity, remoteIdentity, wormhole::noc::unpackCoordinate(remoteChip >> 16)});
  }
  return links;
}

/// A search for the chips that play a mesh's parts.
class Embedding {
public:
  Embedding(const Topology &topology, const Mesh &mesh) : topology_(topology), mesh_(mesh), chosen_(mesh.chips()) {}

  std::optional<std::vector<uint32_t>> find() {
    if (mesh_.chips() > topology_.chips.size())
      return std::nullopt;
    for (std::array<bool, 2> rings : {std::array{true, true}, {true, false}, {false, true}, {false, false}}) {
      rings_ = rings;
      tries_ = 0;
      taken_.assign(topology_.chips.size(), false);
      if (choose(0))
        return chosen_;
    }
    return std::nullopt;
  }

private:
  /// Long thin meshes have too many paths to try them all.
  static constexpr uint32_t kMostTries = 100'000;

  bool choose(uint32_t count) {
    if (count == mesh_.chips())
      return std::ranges::all_of(chosen_, [this](uint32_t chip) {
        return !topology_.chips[chip].port.gateway() || taken_[topology_.partnerOf(chip).value_or(chip)];
      });
    // Going along the shorter axis first closes squares, and so rules out wrong choices, soonest.
    auto [rows, columns] = mesh_.extents;
    uint32_t part = columns <= rows ? count : count % rows * columns + count / rows;
    for (uint32_t chip = 0; chip < taken_.size() && tries_ < kMostTries; ++chip) {
      if (taken_[chip] || !fits(chip, part, 0) || !fits(chip, part, 1))
        continue;
      ++tries_;
      chosen_[part] = chip;
      taken_[chip] = true;
      if (choose(count + 1))
        return true;
      taken_[chip] = false;
    }
    return false;
  }

  bool fits(uint32_t chip, uint32_t part, uint32_t axis) const {
    auto linked = [&](uint32_t earlier) {
      return std::ranges::any_of(topology_.chips[chip].links,
                                 [&](const auto &end) { return end && end->chip == chosen_[earlier]; });
    };
    uint32_t at = mesh_.coordinate(part, axis), stride = axis ? 1 : mesh_.extents[1];
    bool closes = rings_[axis] && at + 1 == mesh_.extents[axis];
    return at == 0 || (linked(part - stride) && (!closes || linked(part - at * stride)));
  }

  const Topology &topology_;
  Mesh mesh_;
  std::array<bool, 2> rings_{};
  std::vector<uint32_t> chosen_;
  std::vector<bool> taken_;
  uint32_t tries_ = 0;
};

/// The squarest mesh that takes in all chips.
std::string describeShape(const Topology &topology) {
  auto count = static_cast<uint32_t>(topology.chips.size());
  std::string shape = fmt::format("no mesh of all their {} chips", count);
  for (uint32_t rows = 1; rows * rows <= count; ++rows)
    if (Mesh mesh{{rows, count / rows}}; mesh.chips() == count && Embedding(topology, mesh).find())
      shape = mesh.shape();
  return shape;
}

} // namespace

absl::StatusOr<Topology> Topology::discover(Backend &backend) {
  Topology topology;
  std::vector<std::vector<Sighting>> sightings;
  std::map<uint64_t, uint32_t> chipWithIdentity;
  auto add = [&](const ChipPort &port) -> absl::Status {
    TILEWRIGHT_TRY_LET(links, readLinks(port));
    if (!links.empty())
      chipWithIdentity.emplace(links[0].identity, topology.chips.size());
    topology.chips.push_back({port});
    sightings.push_back(std::move(links));
    return absl::OkStatus();
  };
  for (size_t index = 0; Backend *card = backend.card(index); ++index) {
    TILEWRIGHT_TRY_LET(port, ChipPort::open(*card));
    TILEWRIGHT_TRY(add(port));
  }
  for (size_t card = 0, cards = topology.chips.size(); card < cards; ++card) {
    auto isUnknown = [&](const Sighting &link) { return !chipWithIdentity.contains(link.remoteIdentity); };
    if (auto link = std::ranges::find_if(sightings[card], isUnknown); link != sightings[card].end())
      TILEWRIGHT_TRY(add(topology.chips[card].port.behind({link->tile, link->remoteTile, link->remoteChip})));
  }
  for (uint32_t chip = 0; chip < sightings.size(); ++chip) {
    for (const Sighting &link : sightings[chip]) {
      auto remote = chipWithIdentity.find(link.remoteIdentity);
      auto leadsBack = [&](const Sighting &back) {
        return back.tile == link.remoteTile && back.remoteTile == link.tile;
      };
      if (remote != chipWithIdentity.end() && remote->second != chip &&
          std::ranges::any_of(sightings[remote->second], leadsBack))
        topology.chips[chip].links[link.tile] = End{remote->second, link.remoteTile};
    }
  }
  return topology;
}

absl::StatusOr<Topology> Topology::select(const Target &target) const {
  std::optional<std::vector<uint32_t>> chosen = Embedding(*this, target.mesh).find();
  if (!chosen)
    return absl::FailedPreconditionError(fmt::format("target {} needs a {} mesh of chips, but the devices form {}",
                                                     target.name, target.mesh.shape(), describeShape(*this)));
  Topology part;
  for (uint32_t chip : *chosen) {
    for (std::optional<End> &end : part.chips.emplace_back(chips[chip]).links) {
      auto place = end ? std::ranges::find(*chosen, end->chip) : chosen->end();
      if (!end || place == chosen->end())
        end.reset();
      else
        end->chip = place - chosen->begin();
    }
  }
  return part;
}

std::vector<uint32_t> Topology::tilesBetween(uint32_t from, uint32_t to) const {
  std::vector<uint32_t> tiles;
  for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile)
    if (const std::optional<End> &end = chips[std::min(from, to)].links[tile]; end && end->chip == std::max(from, to))
      tiles.push_back(from < to ? tile : end->tile);
  return tiles;
}

std::optional<uint32_t> Topology::partnerOf(uint32_t chip) const {
  for (uint32_t other = 0; other < chips.size(); ++other)
    if (other != chip && &chips[other].port.card() == &chips[chip].port.card())
      return other;
  return std::nullopt;
}

} // namespace tilewright::runtime
