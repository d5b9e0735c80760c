#include "simulator/Grid.h"

#include "simulator/Fault.h"

namespace tilewright::simulator {

using wormhole::kFirstTranslated;
using wormhole::kNocHeight;
using wormhole::kNocWidth;
using wormhole::kTranslatedColumns;
using wormhole::onNoc;
using wormhole::TileKind;

Grid::Grid(uint32_t harvestingMask) : harvestingMask_(harvestingMask) {
  for (uint32_t index = 0; index < kNocHeight; ++index)
    translatedRows_[index] = wormhole::translatedRow(index, harvestingMask);
}

Coordinate Grid::resolve(uint32_t noc, Coordinate given) const {
  Coordinate raw = given;
  if (given.x - kFirstTranslated < kNocWidth)
    raw.x = onNoc(noc, {kTranslatedColumns[given.x - kFirstTranslated], 0}).x;
  if (given.y - kFirstTranslated < kNocHeight)
    raw.y = onNoc(noc, {0, translatedRows_[given.y - kFirstTranslated]}).y;
  if (raw.x >= kNocWidth || raw.y >= kNocHeight)
    fail("the NoC has no tile ({},{})", given.x, given.y);
  return raw;
}

Coordinate Grid::translatedOf(Coordinate onNoc0) const {
  auto find = [](const auto &table, uint32_t raw) -> uint32_t {
    return kFirstTranslated + (std::ranges::find(table, raw) - std::begin(table));
  };
  return {find(kTranslatedColumns, onNoc0.x), find(translatedRows_, onNoc0.y)};
}

Endpoint &Grid::at(uint32_t noc, Coordinate raw) const {
  Coordinate place = onNoc(noc, raw);
  if (Endpoint *endpoint = endpoints_[place.y][place.x])
    return *endpoint;
  Coordinate translated = translatedOf(place);
  if (wormhole::tileKind(place) == TileKind::Tensix)
    fail("tile ({},{}) is in a harvested row", translated.x, translated.y);
  fail("tile ({},{}) of NoC {} has no memory", raw.x, raw.y, noc);
}

Tile *Grid::multicastReceiver(uint32_t noc, Coordinate raw) const {
  Coordinate place = onNoc(noc, raw);
  Endpoint *endpoint = endpoints_[place.y][place.x];
  return endpoint && wormhole::tileKind(place) == TileKind::Tensix ? endpoint->asTile() : nullptr;
}

std::vector<Tile *> Grid::multicastReceivers(uint32_t noc, const Rectangle &rectangle) const {
  std::vector<Tile *> receivers;
  for (uint32_t y = 0; y < kNocHeight; ++y)
    for (uint32_t x = 0; x < kNocWidth && rectangle.spansRow(y); ++x)
      if (Tile *tile = rectangle.spansColumn(x) ? multicastReceiver(noc, {x, y}) : nullptr)
        receivers.push_back(tile);
  return receivers;
}

} // namespace tilewright::simulator
