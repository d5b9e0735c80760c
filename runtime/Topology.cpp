#include "runtime/Topology.h"

#include "runtime/Sighting.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace tilewright::runtime {
namespace {

namespace ethernet = wormhole::ethernet;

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

/// Gathers chips, card by card.
class Discovery {
public:
  explicit Discovery(const DeviceOptions &options) : options_(options) {}

  absl::Status addCard(Backend &card) {
    TILEWRIGHT_TRY_LET(port, ChipPort::open(card));
    TILEWRIGHT_TRY(addChip(port));
    auto link = std::ranges::find_if(sightings_.back(), &Sighting::staysOnCard);
    if (link == sightings_.back().end() || options_.target.mesh.chips() == 1)
      return absl::OkStatus();
    TILEWRIGHT_TRY_LET(far, port.behind({link->tile, link->remoteTile, link->remoteChip, link->remoteRack}));
    return at("the card's second chip", addChip(far));
  }

  /// The chips so far, and the links among them.
  Topology topology() const {
    Topology topology{chips_};
    for (uint32_t chip = 0; chip < sightings_.size(); ++chip) {
      for (const Sighting &link : sightings_[chip]) {
        auto remote = chipWithIdentity_.find(link.remoteIdentity);
        auto leadsBack = [&](const Sighting &back) {
          return back.tile == link.remoteTile && back.remoteTile == link.tile;
        };
        if (remote != chipWithIdentity_.end() && remote->second != chip &&
            std::ranges::any_of(sightings_[remote->second], leadsBack))
          topology.chips[chip].links[link.tile] = Topology::End{remote->second, link.remoteTile};
      }
    }
    return topology;
  }

  /// Why there may be more of the machine than was found.
  std::string explainGaps() const {
    for (const std::vector<Sighting> &links : sightings_)
      for (const Sighting &link : links)
        if (!chipWithIdentity_.contains(link.remoteIdentity))
          return "; links lead to further chips, whose cards are in use or in another host";
    for (const Topology::Chip &chip : chips_)
      if (!chip.health.trouble.empty())
        return fmt::format("; {}, so try tt-exec --reset", chip.health.trouble);
    return "";
  }

private:
  absl::Status addChip(const ChipPort &port) {
    TILEWRIGHT_TRY_LET(health, checkHealth(port, options_));
    TILEWRIGHT_TRY_LET(links, readLinks(port, health.usableTiles));
    if (!links.empty())
      chipWithIdentity_.emplace(links[0].identity, chips_.size());
    Topology::Chip &chip = chips_.emplace_back(Topology::Chip{port, health});
    for (const Sighting &link : links)
      (link.staysOnCard ? chip.linksOnCard : chip.linksOffCard).set(link.tile);
    sightings_.push_back(std::move(links));
    return absl::OkStatus();
  }

  const DeviceOptions &options_;
  std::vector<Topology::Chip> chips_;
  std::vector<std::vector<Sighting>> sightings_;
  std::map<uint64_t, uint32_t> chipWithIdentity_;
};

} // namespace

absl::StatusOr<Topology> Topology::find(Backend &backend, const DeviceOptions &options) {
  const Target &target = options.target;
  Discovery discovery(options);
  TILEWRIGHT_TRY(discovery.addCard(backend));
  if (std::optional<Topology> part = discovery.topology().select(target.mesh))
    return *part;
  for (size_t index = 1; Backend *card = backend.card(index); ++index)
    TILEWRIGHT_TRY(at("another card", discovery.addCard(*card)));
  Topology all = discovery.topology();
  if (std::optional<Topology> part = all.select(target.mesh))
    return *part;
  return absl::FailedPreconditionError(fmt::format("target {} needs a {} mesh of chips, but the devices form {}{}",
                                                   target.name, target.mesh.shape(), describeShape(all),
                                                   discovery.explainGaps()));
}

std::optional<Topology> Topology::select(const Mesh &mesh) const {
  std::optional<std::vector<uint32_t>> chosen = Embedding(*this, mesh).find();
  if (!chosen)
    return std::nullopt;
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
