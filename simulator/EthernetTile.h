#pragma once

#include "simulator/StandInFirmware.h"
#include "simulator/Transmitter.h"
#include "tilewright/chip/EthernetStart.h"

namespace tilewright::simulator {

/// An Ethernet tile: its core, the firmware that the vendor has there, and its end of a link.
class EthernetTile final : public Tile {
public:
  /// A loop that looks at the wall clock sleeps like any other. While the firmware has work, it is woken this often.
  static constexpr Time kWakeCycles = 8192;

  EthernetTile(const Surroundings &surroundings, Coordinate onNoc0);

  /// Plugs in this end of a link.
  Transmitter &connect(EthernetTile &peer, LinkTrouble &trouble, const Tile &worker);
  bool hasLink() const { return transmitter_.has_value(); }
  bool isLinkUp() const { return transmitter_ && !needsTraining_ && !peer_->needsTraining_; }
  /// The link stays down until the firmware at both ends has retrained it.
  void dropLink();
  void retrainLink();

  StandInFirmware &standIn() { return standIn_; }
  /// In place of the stand-in, before the core has run.
  void runVendorFirmware(std::span<const uint8_t> image, const ChipIdentity &chip);
  bool isStartingUp() const { return isStartingUp_ && word(wormhole::ethernet::kHeartbeat) == 0; }
  void beginBoot();

  uint32_t word(uint32_t address) const { return loadWord(bytes_ + address); }
  void setWord(uint32_t address, uint32_t value) { storeWord(bytes_ + address, value); }

  std::optional<Loaded> load(Core &core, uint32_t address) override;
  bool store(Core &core, uint32_t address, uint32_t value) override;
  void read(uint64_t address, std::span<uint8_t> bytes) override;
  void write(uint64_t address, std::span<const uint8_t> bytes) override;
  bool startsCode(uint64_t address, std::span<const uint8_t> bytes) const override;
  bool worksForProgram() const override { return transmitter_ && transmitter_->worksForProgram(); }

private:
  void setSoftReset(uint32_t value) override;
  Transmitter *transmitterAt(uint32_t address);

  uint8_t *bytes_ = l1().data();
  StandInFirmware standIn_{*this};
  std::unique_ptr<BaseFirmware> vendors_;
  BaseFirmware *firmware_ = &standIn_;
  std::optional<Transmitter> transmitter_;
  EthernetTile *peer_ = nullptr;
  bool isStartingUp_ = false, needsTraining_ = false;
};

} // namespace tilewright::simulator
