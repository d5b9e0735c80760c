#pragma once

// The words of an Ethernet tile's L1 that tell of the vendor's firmware: from tt-umd's discovery of chips, and from the
// firmware's published source.

#include "tilewright/chip/Wormhole.h"

namespace tilewright::wormhole::ethernet {

/// 0 while the firmware starts. Then each turn of its loop counts up the lower half, under kHeartbeatSignature.
inline constexpr uint32_t kHeartbeat = 0x1C, kHeartbeatSignature = 0xABCD;
/// The firmware's start-up code lies from kEntry to here, and runs until all sixteen tiles have trained their links.
inline constexpr uint32_t kStartUpCodeEnd = 0xB000;

/// Its top byte is no part of the version.
inline constexpr uint32_t kVersion = 0x210, kVersionMask = 0xFFFFFF;
constexpr uint32_t versionOf(uint32_t major, uint32_t minor) { return major << 16 | minor << 12; }

/// A bit for each tile whose port the card's configuration has switched off. Such a core may never finish starting.
inline constexpr uint32_t kDisabledPorts = 0x1008;

/// 1 on a Galaxy, whose chips all have PCIe and pass on no requests.
inline constexpr uint32_t kIsRoutingOff = 0x104C;
/// In kLinkStatus, for a link that is not trained. From kNothingPluggedIn on, the reason is no failure.
inline constexpr uint32_t kLinkUnused = 2;
inline constexpr uint32_t kReasonUnused = 0x1440, kNothingPluggedIn = 11;
/// The rack and shelf of the chip at the other end, in the lower half, as a request for it must name them.
inline constexpr uint32_t kRemoteRack = 0x1128;

/// Where the board's serial number lies within kLocalIdentity and kRemoteIdentity. The other word tells its chips
/// apart.
constexpr uint32_t offsetOfBoard(uint32_t version) { return (version & kVersionMask) < versionOf(6, 12) ? 4 : 0; }

namespace queue {
inline constexpr uint32_t kBlockAlignment = 32;
/// The word of an entry that names the chip's rack and shelf.
constexpr uint32_t &rackOf(Entry &entry) { return entry.unused[0]; }
} // namespace queue

} // namespace tilewright::wormhole::ethernet
