#include "simulator/EthernetTile.h"

#include "simulator/Encode.h"
#include "simulator/Fault.h"

namespace tilewright::simulator {
namespace {

namespace ethernet = wormhole::ethernet;

constexpr uint32_t kZero = 0, kReturn = 1, kStack = 2, kPage = 5, kGo = 6;

constexpr uint32_t kBaseFirmware[] = {
    rv32::lui(kStack, wormhole::mmio::kPrivateRam + ethernet::kCore.privateRamBytes),
    rv32::lui(kPage, ethernet::kGo),
    rv32::lw(kGo, kPage, ethernet::kGo & 0xFFF),
    rv32::beq(kGo, kZero, -4),
    rv32::jalr(kReturn, kPage, ethernet::kEntry & 0xFFF),
    rv32::jump(kZero, -20),
    // The callback, whose work the simulator does itself.
    rv32::jalr(kZero, kReturn, 0),
};

} // namespace

EthernetTile::EthernetTile(const Surroundings &surroundings, Coordinate onNoc0)
    : Tile(surroundings, onNoc0, ethernet::kL1Bytes, {&ethernet::kCore, 1}) {
  std::memcpy(l1().data(), kBaseFirmware, sizeof kBaseFirmware);
  storeWord(l1().data() + ethernet::kCallback, sizeof kBaseFirmware - 4);
  Tile::setSoftReset(0);
}

Transmitter &EthernetTile::connect(EthernetTile &peer, LinkDelays &delays, const Tile &worker) {
  return transmitter_.emplace(*this, peer, delays, worker);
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
  Transmitter *transmitter = transmitterAt(address);
  return transmitter ? transmitter->load(core, address) : Tile::load(core, address);
}

bool EthernetTile::store(Core &core, uint32_t address, uint32_t value) {
  Transmitter *transmitter = transmitterAt(address);
  return transmitter ? transmitter->store(core, address, value) : Tile::store(core, address, value);
}

void EthernetTile::write(uint64_t address, std::span<const uint8_t> bytes) {
  Tile::write(address, bytes);
  if (address == ethernet::queue::kRequestsAdded && onRequest_)
    onRequest_();
}

bool EthernetTile::startsCode(uint64_t address, std::span<const uint8_t> bytes) const {
  return address == ethernet::kGo && bytes[0] != 0;
}

void EthernetTile::setSoftReset(uint32_t value) {
  if (value)
    fail("resetting the core of {} takes its Ethernet link down", name());
}

} // namespace tilewright::simulator
