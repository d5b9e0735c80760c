#include "simulator/VendorFirmware.h"

#include "simulator/EthernetTile.h"
#include "simulator/Fault.h"
#include "tilewright/chip/EthernetStart.h"

#include <fstream>

namespace tilewright::simulator {

namespace ethernet = wormhole::ethernet;

namespace {

/// The addresses of the code for each state of link training.
constexpr uint32_t kTrainingStates = 0x8C00;
constexpr uint32_t kRestartNegotiation = 1, kConfigureNegotiation = 2, kCheckTrainedLink = 8;

/// The words that the ARC processor leaves for the firmware.
namespace boot {
constexpr uint32_t kPlace = 0x1000, kTrainingMode = 0x101C, kClockPeriod = 0x1048;
constexpr uint32_t kCheckMilliseconds = 0x1090, kWatchesLink = 0x10B8, kSilentSeconds = 0x10BC;
constexpr uint32_t kBoardKind = 0x10E0, kBoard = 0x10EC, kChecksNeighbour = 0x10F0;
constexpr uint32_t kTrainedByFirmware = 2;
/// In picoseconds. The reference clock's period makes the firmware's milliseconds as short as they can be.
constexpr uint32_t kLongestClockPeriod = 37'000;
} // namespace boot

// The link's controller (EthernetTile/BabyRISCV/README.md).
constexpr uint32_t kControllerStart = 0xFFB90000, kControllerEnd = 0xFFBC0000;
constexpr uint32_t kFramesReceived = 0xFFBA0900;
/// The physical coding layer shows 256 of its registers at a time.
constexpr uint32_t kCodingLayer = 0xFFBB0000, kCodingPage = kCodingLayer + 0x3FC;
/// A word of each NoC's configuration that is free for software, and what NoC 1's holds while a link is retrained.
constexpr uint32_t kPostCode = 0x10C, kRetraining = 0x03050000;

} // namespace

std::vector<uint8_t> VendorFirmware::readImage(const std::string &path) {
  std::vector<uint8_t> image(ethernet::kStartUpCodeEnd + 1);
  std::ifstream file(path, std::ios::binary);
  if (!file)
    fail("cannot read the Ethernet firmware {}: {}", path, std::strerror(errno));
  file.read(reinterpret_cast<char *>(image.data()), static_cast<std::streamsize>(image.size()));
  uint32_t version = loadWord(&image[ethernet::kVersion]) & ethernet::kVersionMask;
  image.resize(file.gcount());
  if (image.size() <= ethernet::kEntry || image.size() > ethernet::kStartUpCodeEnd ||
      (version != ethernet::versionOf(6, 9) && version != ethernet::versionOf(7, 1)))
    fail("{} is not Tenstorrent's Ethernet firmware 6.9.0 or 7.1.0", path);
  for (uint32_t skipped : {kRestartNegotiation, kConfigureNegotiation})
    std::memcpy(&image[kTrainingStates + 4 * skipped], &image[kTrainingStates + 4 * kCheckTrainedLink], 4);
  return image;
}

VendorFirmware::VendorFirmware(EthernetTile &tile, std::span<const uint8_t> image, const ChipIdentity &chip)
    : tile_(tile) {
  std::ranges::fill(tile.l1().bytes().first(ethernet::kStartUpCodeEnd), 0);
  std::ranges::copy(image, tile.l1().data());
  bool routes = chip.kind != ChipIdentity::Kind::Galaxy;
  for (auto [address, value] : {std::pair{boot::kPlace, chip.place.x | chip.place.y << 8},
                                {ethernet::kDisabledPorts, tile.hasLink() ? 0 : 0xFFFF},
                                {boot::kTrainingMode, boot::kTrainedByFirmware},
                                {boot::kClockPeriod, boot::kLongestClockPeriod},
                                {ethernet::kIsRoutingOff, !routes},
                                {boot::kCheckMilliseconds, 4},
                                {boot::kWatchesLink, 1},
                                {boot::kSilentSeconds, 10},
                                {boot::kBoardKind, static_cast<uint32_t>(chip.kind)},
                                {boot::kBoard, routes ? chip.board : wormhole::noc::packCoordinate(chip.place) + 1},
                                {boot::kChecksNeighbour, routes}})
    tile.setWord(address, value);
  fire();
}

bool VendorFirmware::hasRegister(uint32_t address) const {
  namespace noc = wormhole::noc;
  for (uint32_t index = 0; index < noc::kCount; ++index)
    if (address == noc::base(index) + kPostCode || address == noc::base(index) + noc::kInterfaceConfig)
      return true;
  return address >= kControllerStart && address < kControllerEnd && !Transmitter::hasRegister(address);
}

uint32_t VendorFirmware::readCodingLayer(uint32_t number) const {
  constexpr uint32_t kMemoryState = 0x1809A, kMemoryReady = 1, kLinkState = 0x30001, kLinkUp = 6;
  return number == kMemoryState ? kMemoryReady : number == kLinkState && tile_.isLinkUp() ? kLinkUp : 0;
}

std::optional<Tile::Loaded> VendorFirmware::load(Core &core, uint32_t address) {
  if (registers_[wormhole::noc::base(1) + kPostCode] == kRetraining)
    tile_.retrainLink();
  uint32_t value = registers_[address];
  if (address >= kCodingLayer && address < kCodingPage)
    value = readCodingLayer(registers_[kCodingPage] << 8 | (address - kCodingLayer) / 4);
  else if (address == kFramesReceived)
    value = core.time();
  else if (address < kControllerStart && address % wormhole::mmio::kNocStride == wormhole::noc::kInterfaceConfig)
    value = wormhole::noc::kTranslationEnabled;
  return Tile::Loaded{value, timing::kRegisterLoad, false};
}

void VendorFirmware::store(uint32_t address, uint32_t value) { registers_[address] = value; }

bool VendorFirmware::isForeign(uint32_t pc) const { return pc < ethernet::kEntry || tile_.isStartingUp(); }

void VendorFirmware::fire() {
  tile_.changed(wormhole::mmio::kWallClockLow, 4);
  tile_.events().schedule(*this, tile_.events().now() + EthernetTile::kWakeCycles);
}

} // namespace tilewright::simulator
