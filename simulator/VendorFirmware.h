#pragma once

#include "simulator/BaseFirmware.h"

#include <unordered_map>

namespace tilewright::simulator {

/// Tenstorrent's own Ethernet firmware on an Ethernet core, from its first instruction on, and the registers of the
/// link's controller that only it uses. Its auto-negotiation and its tuning of the analogue lanes are skipped.
class VendorFirmware final : public BaseFirmware, private Event {
public:
  /// Fails unless the file is one of the versions whose layout is known.
  static std::vector<uint8_t> readImage(const std::string &path);

  VendorFirmware(EthernetTile &tile, std::span<const uint8_t> image, const ChipIdentity &chip);

  bool hasRegister(uint32_t address) const override;
  std::optional<Tile::Loaded> load(Core &core, uint32_t address) override;
  void store(uint32_t address, uint32_t value) override;
  bool isForeign(uint32_t pc) const override;

private:
  uint32_t readCodingLayer(uint32_t number) const;
  /// The firmware always has work, so customer code that sleeps until it has waited for long is woken now and then.
  void fire() override;

  EthernetTile &tile_;
  /// Those that only keep what is written.
  std::unordered_map<uint32_t, uint32_t> registers_;
};

} // namespace tilewright::simulator
