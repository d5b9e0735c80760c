#pragma once

#include "simulator/Arc.h"
#include "simulator/Dram.h"
#include "simulator/EthernetTile.h"
#include "simulator/HostMemory.h"
#include "simulator/Network.h"
#include "simulator/Strands.h"
#include "simulator/TensixTile.h"
#include "tilewright/runtime/Backend.h"

#include <memory>
#include <string>
#include <vector>

namespace tilewright::simulator {

/// One Wormhole. The chips of a system share an event queue.
class Chip {
public:
  /// `news` is set whenever the chip writes to the host. With `strands` there is no timing.
  Chip(EventQueue &events, bool &news, uint32_t harvestingMask, bool garbage, Strands *strands);

  const Grid &grid() const { return grid_; }
  HostMemory &host() { return host_; }
  Arc &arc() { return arc_; }
  void setDramTrained(bool isTrained);
  EthernetTile &ethernet(uint32_t index) const;
  const Tile &firstWorker() const;
  /// Adds all but what has crossed links.
  void addTrafficTo(Traffic &total) const;
  void tolerateNocRaces();
  const std::vector<std::unique_ptr<TensixTile>> &workers() const { return workers_; }
  std::vector<UnitSample> takeSamples();

  /// With no event left, who waits for what. Empty if every worker's core is parked or in reset.
  std::string describeDeadlock() const;

private:
  Grid grid_;
  std::unique_ptr<Network> noc0_, noc1_;
  HostMemory host_;
  Arc arc_;
  std::vector<std::unique_ptr<DramBank>> banks_;
  std::vector<std::unique_ptr<TensixTile>> workers_;
  std::vector<std::unique_ptr<EthernetTile>> ethernet_;
};

} // namespace tilewright::simulator
