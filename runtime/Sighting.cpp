#include "runtime/Sighting.h"

#include "tilewright/chip/EthernetStart.h"
#include "tilewright/tensor/Status.h"

namespace tilewright::runtime {
namespace {

namespace ethernet = wormhole::ethernet;

absl::StatusOr<uint64_t> readIdentity(const ChipPort &port, uint32_t tile, uint32_t address) {
  TILEWRIGHT_TRY_LET(low, port.read(tile, address));
  TILEWRIGHT_TRY_LET(high, port.read(tile, address + 4));
  return uint64_t{high} << 32 | low;
}

} // namespace

absl::StatusOr<std::vector<Sighting>> readLinks(const ChipPort &port, EthernetTiles tiles) {
  std::vector<Sighting> links;
  for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile) {
    if (!tiles[tile])
      continue;
    TILEWRIGHT_TRY_LET(status, port.read(tile, ethernet::kLinkStatus));
    if (status != ethernet::kLinkTrained)
      continue;
    TILEWRIGHT_TRY_LET(identity, readIdentity(port, tile, ethernet::kLocalIdentity));
    TILEWRIGHT_TRY_LET(remoteIdentity, readIdentity(port, tile, ethernet::kRemoteIdentity));
    TILEWRIGHT_TRY_LET(remoteTile, port.read(tile, ethernet::kRemoteTile));
    TILEWRIGHT_TRY_LET(remoteChip, port.read(tile, ethernet::kRemoteChip));
    TILEWRIGHT_TRY_LET(remoteRack, port.read(tile, ethernet::kRemoteRack));
    TILEWRIGHT_TRY_LET(version, port.read(tile, ethernet::kVersion));
    TILEWRIGHT_TRY_LET(isRoutingOff, port.read(tile, ethernet::kIsRoutingOff));
    auto boardOf = [shift = 8 * ethernet::offsetOfBoard(version)](uint64_t chip) -> uint32_t { return chip >> shift; };
    bool staysOnCard = isRoutingOff != 1 && identity != remoteIdentity && boardOf(identity) != 0 &&
                       boardOf(identity) == boardOf(remoteIdentity);
    if (remoteTile < ethernet::kTiles)
      links.push_back({tile, remoteTile, identity, remoteIdentity, wormhole::noc::unpackCoordinate(remoteChip >> 16),
                       remoteRack & 0xFFFF, staysOnCard});
  }
  return links;
}

} // namespace tilewright::runtime
