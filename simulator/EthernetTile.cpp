#include "simulator/EthernetTile.h"

#include "simulator/Fault.h"
#include "simulator/VendorFirmware.h"
#include "tilewright/binary/Exchange.h"

#include <utility>

namespace tilewright::simulator {

namespace ethernet = wormhole::ethernet;

EthernetTile::EthernetTile(const Surroundings &surroundings, Coordinate onNoc0)
    : Tile(surroundings, onNoc0, ethernet::kL1Bytes, {&ethernet::kCore, 1}) {
  // A router polls words within a job, to see that it has landed. The packet of its partner's seals is shorter.
  l1().setLargestFlag(sizeof(ExchangeJob));
  Tile::setSoftReset(0);
}

Transmitter &EthernetTile::connect(EthernetTile &peer, LinkTrouble &trouble, const Tile &worker) {
  peer_ = &peer;
  return transmitter_.emplace(*this, peer, trouble, worker);
}

void EthernetTile::dropLink() {
  for (EthernetTile *end : {this, peer_}) {
    end->needsTraining_ = true;
    end->firmware_->expectTurn();
  }
}

void EthernetTile::retrainLink() {
  if (std::exchange(needsTraining_, false) && isLinkUp())
    for (EthernetTile *end : {this, peer_})
      end->transmitter_->resume();
}

void EthernetTile::runVendorFirmware(std::span<const uint8_t> image, const ChipIdentity &chip) {
  vendors_ = std::make_unique<VendorFirmware>(*this, image, chip);
  firmware_ = vendors_.get();
  isStartingUp_ = true;
}

void EthernetTile::beginBoot() {
  standIn_.beginBoot();
  isStartingUp_ = true;
}

Transmitter *EthernetTile::transmitterAt(uint32_t address) {
  if (address - ethernet::transmit::kBase >= ethernet::transmit::kSize)
    return nullptr;
  if (!transmitter_)
    fail("{} has no link", name());
  return &*transmitter_;
}

std::optional<Tile::Loaded> EthernetTile::load(Core &core, uint32_t address) {
  if (address == wormhole::mmio::kWallClockLow) {
    std::optional<Loaded> time = Tile::load(core, address);
    time->watchable = true;
    return time;
  }
  if (firmware_->hasRegister(address))
    return firmware_->load(core, address);
  Leniency leniency(firmware_->isForeign(core.pc()));
  Transmitter *transmitter = transmitterAt(address);
  return transmitter ? transmitter->load(core, address) : Tile::load(core, address);
}

bool EthernetTile::store(Core &core, uint32_t address, uint32_t value) {
  if (firmware_->hasRegister(address)) {
    firmware_->store(address, value);
    return true;
  }
  Leniency leniency(firmware_->isForeign(core.pc()));
  Transmitter *transmitter = transmitterAt(address);
  return transmitter ? transmitter->store(core, address, value) : Tile::store(core, address, value);
}

void EthernetTile::read(uint64_t address, std::span<uint8_t> bytes) {
  Tile::read(address, bytes);
  // A sleeping loop would have been beating all along.
  if (address == ethernet::kHeartbeat)
    firmware_->expectTurn();
}

void EthernetTile::write(uint64_t address, std::span<const uint8_t> bytes) {
  if (address < ethernet::kStartUpCodeEnd && address + bytes.size() > ethernet::kEntry && isStartingUp())
    fail("{} is written at {:#x} while the vendor's start-up code runs there; wait for its heartbeat", name(), address);
  Tile::write(address, bytes);
  if (address == ethernet::queue::kRequestsAdded)
    firmware_->expectTurn();
}

bool EthernetTile::startsCode(uint64_t address, std::span<const uint8_t> bytes) const {
  return address == ethernet::kGo && bytes[0] != 0;
}

void EthernetTile::setSoftReset(uint32_t value) {
  if (value && hasLink())
    fail("resetting the core of {} takes its Ethernet link down", name());
  if (value & ~(1U << ethernet::kCore.resetBit))
    fail("soft reset {:#x} is not modelled", value);
  Tile::setSoftReset(value);
}

} // namespace tilewright::simulator
