#include "simulator/StandInFirmware.h"

#include "simulator/Encode.h"
#include "simulator/EthernetTile.h"
#include "simulator/Fault.h"
#include "tilewright/chip/EthernetStart.h"

namespace tilewright::simulator {

namespace ethernet = wormhole::ethernet;

StandInFirmware::StandInFirmware(EthernetTile &tile) : tile_(tile) {
  constexpr uint32_t kZero = 0, kReturn = 1, kStack = 2, kPage = 5, kGo = 6;
  constexpr uint32_t kLoop[] = {
      rv32::lui(kStack, wormhole::mmio::kPrivateRam + ethernet::kCore.privateRamBytes),
      rv32::lui(kPage, ethernet::kGo),
      rv32::lw(kZero, kZero, kTurn),
      rv32::lw(kGo, kPage, ethernet::kGo & 0xFFF),
      rv32::beq(kGo, kZero, -8),
      rv32::jalr(kReturn, kPage, ethernet::kEntry & 0xFFF),
      rv32::jump(kZero, -24),
  };
  static_assert(sizeof kLoop <= ethernet::kHeartbeat);
  constexpr uint32_t kCallbackAddress = 0x440,
                     kCallback[] = {rv32::lw(kZero, kZero, kTurn), rv32::jalr(kZero, kReturn, 0)};
  std::memcpy(tile.l1().data(), kLoop, sizeof kLoop);
  std::memcpy(tile.l1().data() + kCallbackAddress, kCallback, sizeof kCallback);
  tile.setWord(ethernet::kCallback, kCallbackAddress);
  tile.setWord(ethernet::kVersion, ethernet::versionOf(7, 1));
}

void StandInFirmware::endBoot(const ChipIdentity &chip, const ChipIdentity *remote, uint32_t remoteTile) {
  auto describe = [this](uint32_t address, const ChipIdentity &described) {
    tile_.setWord(address, described.board);
    tile_.setWord(address + 4, wormhole::noc::packCoordinate(described.place));
  };
  tile_.setWord(ethernet::kHeartbeat, ethernet::kHeartbeatSignature << 16);
  tile_.setWord(ethernet::kIsRoutingOff, chip.kind == ChipIdentity::Kind::Galaxy);
  tile_.setWord(ethernet::kLinkStatus, remote ? ethernet::kLinkTrained : ethernet::kLinkUnused);
  tile_.setWord(ethernet::kLocalChip, chip.place.x << 16 | chip.place.y << 24);
  tile_.setWord(ethernet::kReasonUnused, remote ? 0 : ethernet::kNothingPluggedIn);
  if (remote) {
    describe(ethernet::kLocalIdentity, chip);
    describe(ethernet::kRemoteIdentity, *remote);
    tile_.setWord(ethernet::kRemoteChip, wormhole::noc::packCoordinate(remote->place) << 16);
    tile_.setWord(ethernet::kRemoteTile, remoteTile);
  }
  isBooting_ = false;
  tile_.cores()[0]->unblock();
}

bool StandInFirmware::isNocQuiet(Core &core) {
  namespace noc = wormhole::noc;
  constexpr uint32_t kWaitCycles = 32, kHopelessWaits = 1 << 15;
  for (uint32_t index = 0; index < noc::kCount; ++index) {
    for (uint32_t id = 0; id < noc::kTransactionIds; ++id) {
      uint32_t count = tile_.interface(index).read(noc::kOutstanding + 4 * id);
      if (count == 0)
        continue;
      if (++waits_ == kHopelessWaits)
        hazard("the vendor's firmware waits for ever, as NoC {} counts {} outstanding requests with id {}; clear the "
               "count after an acknowledged multicast",
               index, count, id);
      core.stallUntil(std::max(core.time(), tile_.events().now()) + kWaitCycles);
      return core.synchronise();
    }
  }
  waits_ = 0;
  return true;
}

std::optional<Tile::Loaded> StandInFirmware::load(Core &core, uint32_t) {
  if (isBooting_) {
    core.block("the end of its boot");
    return std::nullopt;
  }
  if (!isNocQuiet(core))
    return std::nullopt;
  tile_.setWord(ethernet::kHeartbeat,
                ethernet::kHeartbeatSignature << 16 | static_cast<uint16_t>(tile_.word(ethernet::kHeartbeat) + 1));
  if (serve_ && tile_.word(ethernet::queue::kRequestsAdded) != tile_.word(ethernet::queue::kRequestsTaken))
    serve_();
  tile_.retrainLink();
  tile_.events().cancel(*this);
  return Tile::Loaded{0, 0, true};
}

void StandInFirmware::expectTurn() {
  constexpr uint32_t kWakes = 16;
  wakesLeft_ = kWakes;
  if (!isScheduled())
    tile_.events().schedule(*this, tile_.events().now());
}

void StandInFirmware::fire() {
  tile_.changed(kTurn, 4);
  tile_.changed(wormhole::mmio::kWallClockLow, 4);
  if (--wakesLeft_ != 0)
    tile_.events().schedule(*this, tile_.events().now() + EthernetTile::kWakeCycles);
}

} // namespace tilewright::simulator
