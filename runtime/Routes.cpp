#include "runtime/Routes.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>

namespace tilewright::runtime {
namespace {

using namespace wormhole;
using Path = std::vector<uint32_t>;

uint32_t nocTile(uint32_t tile) { return noc::highWord(ethernet::tile(tile)); }

/// A snake through all chips. Where the mesh allows, it leaves out one edge and comes back along it, to close a ring.
Path pathThroughAll(const Mesh &mesh) {
  bool byRows = mesh.extents[0] % 2 == 0 || mesh.extents[1] % 2 != 0;
  uint32_t lines = mesh.extents[!byRows], length = mesh.extents[byRows];
  auto chipAt = [&](uint32_t line, uint32_t place) { return byRows ? line * length + place : place * lines + line; };
  uint32_t edge = lines % 2 == 0 && length > 1;
  Path path;
  for (uint32_t line = 0; line < lines; ++line)
    for (uint32_t step = 0; step + edge < length; ++step)
      path.push_back(chipAt(line, line % 2 ? length - 1 - step : edge + step));
  for (uint32_t line = lines; edge && line-- > 0;)
    path.push_back(chipAt(line, 0));
  return path;
}

std::vector<Path> groupsOf(const Mesh &mesh, MeshAxes axes) {
  if (axes == MeshAxes::Both)
    return {pathThroughAll(mesh)};
  uint32_t across = axes == MeshAxes::First;
  std::vector<Path> groups(mesh.extents[across]);
  for (uint32_t chip = 0; chip < mesh.chips(); ++chip)
    groups[mesh.coordinate(chip, across)].push_back(chip);
  return groups;
}

/// A tile without a link is best, and one whose link leaves the card worst. Where the mesh uses all sixteen links, one
/// along the shorter axis is given up, which serves the chips at both ends.
absl::StatusOr<uint32_t> freeTileOf(Topology &topology, const Mesh &mesh, uint32_t chip) {
  auto &[port, health, onCard, offCard, links] = topology.chips[chip];
  for (EthernetTiles choice : {~(onCard | offCard), onCard, offCard})
    for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile)
      if (choice[tile] && health.usableTiles[tile] && !links[tile])
        return tile;
  uint32_t across = mesh.extents[1] > mesh.extents[0], last = 0;
  for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile) {
    const std::optional<Topology::End> &end = links[tile];
    if (!end)
      return absl::UnavailableError(fmt::format(
          "chip {} has no Ethernet core for the dispatcher: {}; try tt-exec --reset", chip, health.trouble));
    if (mesh.coordinate(end->chip, across) == mesh.coordinate(chip, across))
      last = tile;
  }
  if (std::optional<Topology::End> end = std::exchange(links[last], std::nullopt))
    topology.chips[end->chip].links[end->tile].reset();
  return last;
}

/// Gives each link along `path` the job of sending in the path's direction.
void addRoutes(const Topology &topology, const Mesh &mesh, MeshAxes axes, const Path &path, bool isBackward,
               std::vector<ChipPlan> &plans) {
  auto size = static_cast<uint32_t>(path.size());
  auto tilesTowards = [&](uint32_t from, uint32_t to) { return topology.tilesBetween(path[from], path[to % size]); };
  router::Route route{.size = size, .isRing = size > 2 && !tilesTowards(size - 1, 0).empty(), .lanes = kMaxLinks};
  route.isBackward = isBackward;
  uint32_t senders = route.isRing ? size : size - 1;
  for (uint32_t position = 0; position < size; ++position) {
    route.rankAt[position] = mesh.rank(path[position], axes);
    route.positionOf[route.rankAt[position]] = position;
    if (position < senders)
      route.lanes = std::min<uint32_t>(route.lanes, tilesTowards(position, position + 1).size());
  }
  for (route.position = 0; route.position < senders; ++route.position) {
    ChipPlan &plan = plans[path[route.position]];
    bool hasPartner = route.isRing || route.position > 0;
    route.copiesOwnBlock = !isBackward || !hasPartner;
    for (route.lane = 0; route.lane < route.lanes; ++route.lane) {
      uint32_t tile = tilesTowards(route.position, route.position + 1)[route.lane];
      route.partnerTile = hasPartner ? nocTile(tilesTowards(route.position, route.position + size - 1)[route.lane]) : 0;
      plan.routers[tile].routes[static_cast<uint32_t>(axes)] = route;
      ChipPlace::Routers &routers = plan.place.routers[static_cast<uint32_t>(axes)];
      routers.tiles |= tile << 4 * routers.count++;
    }
  }
}

} // namespace

absl::StatusOr<std::vector<ChipPlan>> planRoutes(Topology topology, const Mesh &mesh) {
  std::vector<ChipPlan> plans(mesh.chips());
  for (uint32_t chip = 0; chip < mesh.chips(); ++chip) {
    TILEWRIGHT_TRY_LET(tile, freeTileOf(topology, mesh, chip));
    plans[chip].dispatcherTile = tile;
    plans[chip].place = {{mesh.coordinate(chip, 0), mesh.coordinate(chip, 1)}};
  }
  for (MeshAxes axes : {MeshAxes::First, MeshAxes::Second, MeshAxes::Both}) {
    for (Path &path : groupsOf(mesh, axes)) {
      addRoutes(topology, mesh, axes, path, false, plans);
      std::ranges::reverse(path);
      addRoutes(topology, mesh, axes, path, true, plans);
    }
  }
  for (uint32_t chip = 0; chip < mesh.chips(); ++chip) {
    const std::optional<ChipPort::Gateway> &gateway = topology.chips[chip].port.gateway();
    if (std::optional<uint32_t> near = topology.partnerOf(chip); gateway && near) {
      plans[*near].routers[gateway->nearTile].tunnel = router::TunnelEnd::Near;
      router::Setup &far = plans[chip].routers[gateway->farTile];
      far.tunnel = router::TunnelEnd::Far;
      far.dispatcherTile = nocTile(plans[chip].dispatcherTile);
    }
  }
  return plans;
}

} // namespace tilewright::runtime
