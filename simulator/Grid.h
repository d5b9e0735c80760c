#pragma once

#include "simulator/Endpoint.h"
#include "tilewright/chip/Wormhole.h"

#include <array>
#include <vector>

namespace tilewright::simulator {

using wormhole::Coordinate;

/// Raw coordinates. The rectangle runs from `start` to `end` in the direction of its NoC, and may wrap around.
struct Rectangle {
  Coordinate start, end;

  bool spansColumn(uint32_t x) const { return spans(start.x, x, end.x); }
  bool spansRow(uint32_t y) const { return spans(start.y, y, end.y); }

private:
  static bool spans(uint32_t first, uint32_t value, uint32_t last) {
    return first <= last ? first <= value && value <= last : first <= value || value <= last;
  }
};

/// What lies at each coordinate of one chip. A raw coordinate is numbered as on the NoC that is named with it.
class Grid {
public:
  explicit Grid(uint32_t harvestingMask);

  uint32_t harvestingMask() const { return harvestingMask_; }
  void place(Coordinate onNoc0, Endpoint &endpoint) { endpoints_[onNoc0.y][onNoc0.x] = &endpoint; }

  /// Turns a coordinate as software gives it into a raw one.
  Coordinate resolve(uint32_t noc, Coordinate given) const;
  Coordinate translatedOf(Coordinate onNoc0) const;

  /// Fails if nothing answers there.
  Endpoint &at(uint32_t noc, Coordinate raw) const;
  /// Null unless a working Tensix tile is there, as only those take multicasts.
  Tile *multicastReceiver(uint32_t noc, Coordinate raw) const;
  std::vector<Tile *> multicastReceivers(uint32_t noc, const Rectangle &rectangle) const;

private:
  uint32_t harvestingMask_;
  std::array<uint8_t, wormhole::kNocHeight> translatedRows_{};
  std::array<std::array<Endpoint *, wormhole::kNocWidth>, wormhole::kNocHeight> endpoints_{};
};

} // namespace tilewright::simulator
