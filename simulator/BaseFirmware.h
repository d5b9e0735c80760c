#pragma once

#include "simulator/Tile.h"

namespace tilewright::simulator {

class EthernetTile;

/// What the vendor's firmware is told of its chip.
struct ChipIdentity {
  Coordinate place;
  /// The board's serial number.
  uint32_t board = 0;
  /// As the firmware numbers them.
  enum class Kind : uint32_t { Galaxy, Single, WithPcie, WithoutPcie } kind = Kind::Single;
};

/// What an Ethernet core runs beside customer code: the vendor's firmware, or a stand-in for it.
class BaseFirmware {
public:
  virtual ~BaseFirmware() = default;

  /// Whether the firmware, and not the tile, answers for this register.
  virtual bool hasRegister(uint32_t address) const = 0;
  /// As in Tile.
  virtual std::optional<Tile::Loaded> load(Core &core, uint32_t address) = 0;
  virtual void store(uint32_t address, uint32_t value) = 0;

  /// Something has happened that the firmware's loop attends to in its next turn.
  virtual void expectTurn() {}
  /// Whether the core is in code that was not written to our rules.
  virtual bool isForeign(uint32_t pc) const { return false; }
};

} // namespace tilewright::simulator
