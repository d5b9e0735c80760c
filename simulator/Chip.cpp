#include "simulator/Chip.h"

#include "simulator/InstantNetwork.h"
#include "simulator/PacketNetwork.h"

#include <fmt/core.h>

#include <tuple>

namespace tilewright::simulator {
namespace {

using wormhole::TileKind;

std::unique_ptr<Network> makeNetwork(uint32_t index, const Grid &grid, EventQueue &events, bool keepsTime) {
  if (keepsTime)
    return std::make_unique<PacketNetwork>(index, grid, events);
  return std::make_unique<InstantNetwork>(index, grid);
}

} // namespace

Chip::Chip(EventQueue &events, bool &news, uint32_t harvestingMask, bool garbage, Strands *strands)
    : grid_(harvestingMask), noc0_(makeNetwork(0, grid_, events, !strands)),
      noc1_(makeNetwork(1, grid_, events, !strands)), host_(news), arc_(harvestingMask) {
  Strand *shared = strands ? &strands->main() : nullptr;
  auto place = [this](Coordinate at, Endpoint &endpoint, Strand *strand) {
    grid_.place(at, endpoint);
    endpoint.setStrand(strand);
  };
  place(wormhole::kArcTile, arc_, shared);
  place(wormhole::kPcieTile, host_, shared);
  for (const auto &ports : wormhole::kDramPorts) {
    banks_.push_back(std::make_unique<DramBank>(garbage));
    for (Coordinate port : ports)
      grid_.place(port, *banks_.back());
  }
  for (uint32_t y = 0; y < wormhole::kNocHeight; ++y) {
    for (uint32_t x = 0; x < wormhole::kNocWidth; ++x) {
      Coordinate at{x, y};
      if (wormhole::tileKind(at) == TileKind::Ethernet) {
        Surroundings surroundings{events, *noc0_, *noc1_, garbage};
        place(at, *ethernet_.emplace_back(std::make_unique<EthernetTile>(surroundings, at)), shared);
      } else if (wormhole::tileKind(at) == TileKind::Tensix && !wormhole::isHarvested(y, harvestingMask)) {
        Strand *own = strands ? &strands->add() : nullptr;
        Surroundings surroundings{own ? own->events() : events, *noc0_, *noc1_, garbage};
        place(at, *workers_.emplace_back(std::make_unique<TensixTile>(surroundings, at)), own);
      }
    }
  }
}

void Chip::setDramTrained(bool isTrained) {
  arc_.setDramTrained(isTrained);
  for (const std::unique_ptr<DramBank> &bank : banks_)
    bank->setTrained(isTrained);
}

EthernetTile &Chip::ethernet(uint32_t index) const {
  return static_cast<EthernetTile &>(grid_.at(0, wormhole::ethernet::tile(index)));
}

const Tile &Chip::firstWorker() const { return *grid_.at(0, grid_.resolve(0, wormhole::kFirstWorker)).asTile(); }

void Chip::addTrafficTo(Traffic &total) const {
  auto addRequestsOf = [&](Tile &tile) {
    total.nocBytes += tile.moved().requested;
    total.dramBytes += tile.moved().dram;
  };
  for (const std::unique_ptr<EthernetTile> &tile : ethernet_)
    addRequestsOf(*tile);
  for (const std::unique_ptr<TensixTile> &worker : workers_) {
    addRequestsOf(*worker);
    if (const Coprocessor *coprocessor = worker->coprocessor())
      total.accumulatorErrata += coprocessor->statistics().errata;
  }
  total.refusedMulticasts += noc0_->refusedMulticasts() + noc1_->refusedMulticasts();
}

void Chip::tolerateNocRaces() {
  noc0_->tolerateRaces();
  noc1_->tolerateRaces();
}

std::vector<UnitSample> Chip::takeSamples() {
  std::vector<UnitSample> samples;
  for (const std::unique_ptr<TensixTile> &worker : workers_)
    worker->moveSamplesTo(samples);
  return samples;
}

std::string Chip::describeDeadlock() const {
  // Workers mostly run the same code, so those that wait in the same way share a line.
  struct Group {
    std::string who, wait, tiles;
    size_t count = 0;
  };
  constexpr size_t kTilesNamed = 4, kGroupsShown = 40;
  std::vector<Group> groups;
  auto add = [&](const Tile &tile, const std::string &who, const std::string &wait) {
    auto group = std::ranges::find_if(groups, [&](const Group &each) { return each.who == who && each.wait == wait; });
    if (group == groups.end())
      group = groups.insert(group, {who, wait});
    if (group->count++ < kTilesNamed)
      group->tiles += fmt::format(" ({},{})", tile.translated().x, tile.translated().y);
  };

  for (const std::unique_ptr<TensixTile> &worker : workers_)
    for (const std::unique_ptr<Core> &core : worker->cores())
      if (core->state() == Core::State::Polling || core->state() == Core::State::Blocked)
        add(*worker, fmt::format("core {} pc {:#x}", core->facts().name, core->pc()), core->describeWait());
  if (groups.empty())
    return "";
  for (const std::unique_ptr<TensixTile> &worker : workers_)
    for (uint32_t thread = 0; worker->coprocessor() && thread < wormhole::kTensixThreads; ++thread)
      if (std::string wait = worker->coprocessor()->describeWait(thread); !wait.empty())
        add(*worker, fmt::format("Tensix thread {}:", thread), wait);

  // The odd ones out are the likeliest cause.
  std::ranges::sort(groups, {}, [](const Group &group) { return std::tie(group.count, group.tiles, group.who); });
  std::string text = "deadlock: nothing can move any more";
  for (const Group &group : std::span(groups).first(std::min(groups.size(), kGroupsShown)))
    text += fmt::format("\n  tile{}{} {} {}", group.tiles,
                        group.count > kTilesNamed ? fmt::format(" and {} more", group.count - kTilesNamed) : "",
                        group.who, group.wait);
  if (groups.size() > kGroupsShown)
    text += fmt::format("\n  and {} more kinds of wait", groups.size() - kGroupsShown);
  return text;
}

} // namespace tilewright::simulator
