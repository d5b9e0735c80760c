#pragma once

#include "simulator/BaseFirmware.h"

#include <functional>

namespace tilewright::simulator {

/// Does what the vendor's Ethernet firmware does, in no time. The core runs a loop that calls customer code
/// (EthernetTile/BabyRISCV/CallingIntoCustomerCode.md), and the simulator does the work of each turn.
class StandInFirmware final : public BaseFirmware, private Event {
public:
  explicit StandInFirmware(EthernetTile &tile);

  /// Holds the core in the start-up code.
  void beginBoot() { isBooting_ = true; }
  /// Lets the loop run, and leaves in L1 what the firmware knows. `remote` is the chip at the other end of a link.
  void endBoot(const ChipIdentity &chip, const ChipIdentity *remote, uint32_t remoteTile);
  /// Has `serve` called in each turn that finds the host's queue not empty.
  void serveRequestsWith(std::function<void()> serve) { serve_ = std::move(serve); }

  bool hasRegister(uint32_t address) const override { return address == kTurn; }
  std::optional<Tile::Loaded> load(Core &core, uint32_t address) override;
  void store(uint32_t address, uint32_t value) override {}
  void expectTurn() override;

private:
  /// A load from here is a turn. Only this firmware knows the address.
  static constexpr uint32_t kTurn = -4;

  bool isNocQuiet(Core &core);
  /// Wakes a core that sleeps in a loop which takes turns, or will once it has waited for long.
  void fire() override;

  EthernetTile &tile_;
  std::function<void()> serve_;
  bool isBooting_ = false;
  uint32_t wakesLeft_ = 0, waits_ = 0;
};

} // namespace tilewright::simulator
