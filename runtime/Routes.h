#pragma once

#include "runtime/Topology.h"
#include "runtime/router/Protocol.h"

#include <map>

namespace tilewright::runtime {

/// What one chip's Ethernet tiles do.
struct ChipPlan {
  uint32_t dispatcherTile = 0;
  std::map<uint32_t, router::Setup> routers;
  ChipPlace place{};
};

/// `topology` holds the mesh's chips, in its order.
absl::StatusOr<std::vector<ChipPlan>> planRoutes(Topology topology, const Mesh &mesh);

} // namespace tilewright::runtime
