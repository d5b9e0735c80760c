#pragma once

// What things cost, in cycles. Pages named here are those of tt-isa-documentation/WormholeB0; "fitted" marks a figure
// that the pages lack, taken from the vendor's published measurements.

#include <array>
#include <cstdint>

namespace tilewright::simulator {

using Time = uint64_t;

namespace timing {

/// TensixTile/L1.md: to read a unit, change it and write it back takes its bank and a port for this long.
inline constexpr Time kL1Modify = 5;
/// Fitted: the page also has an accumulation that is not atomic and takes this long, and does not say which one the
/// packers use. With the atomic one the vendor's tuned matmuls come out 8 to 24% too slow.
inline constexpr Time kL1Accumulate = 2;

// TensixTile/BabyRISCV/README.md.
inline constexpr Time kMultiply = 2;
inline constexpr Time kTrivialDivide = 2;
inline constexpr Time kShortestDivide = 6;
inline constexpr Time kMisprediction = 2;
inline constexpr Time kPrivateLoad = 2;
inline constexpr Time kSynchronisingLoad = 3;
inline constexpr Time kConfigLoad = 4;
inline constexpr Time kRegisterLoad = 7;
inline constexpr Time kL1Load = 8;
inline constexpr Time kL1StoreInterval = kL1Modify;
inline constexpr uint32_t kStoreQueueEntries = 4;

/// Nothing bounds how long a store takes to have effect. After a full queue's worth of time it is assumed to have.
inline constexpr Time kStoreLands = kStoreQueueEntries * kL1StoreInterval + kL1Load;

// TensixTile/Mover.md: the cycles of a burst, with the mover's ports to itself and not.
struct MoverRate {
  Time alone, contended;
};
inline constexpr uint32_t kMoverBurstBytes = 128;
inline constexpr MoverRate kMoverCopy{11, 32}, kMoverClear{8, 24};
/// A face of 32-bit values.
inline constexpr Time kLongestPack = 64;

// NoC/README.md.
inline constexpr Time kHop = 9;
inline constexpr Time kEnterOrLeaveNoc = 5;
/// Fitted: a hop there and back, as a multicast's reservation makes it.
inline constexpr Time kHopRoundTrip = 16;
/// Fitted, by NoC: until a link learns of free buffer space. On NoC 1 that and the hop outlast a channel's buffer, so
/// one channel cannot fill a link.
inline constexpr std::array<Time, 2> kCreditReturn{7, 9};
/// Fitted: the interface's work on a packet, and its access to L1.
inline constexpr Time kInterfaceAccess = 10;
/// Fitted: a multicast whose path is taken waits for a random time up to this, doubled at each refusal.
inline constexpr Time kBackOff = 32;
inline constexpr uint32_t kBackOffDoublings = 5;

// DRAMTile/README.md: the flits that a router's port buffers for each virtual channel alone, for all of them, and at
// most for one.
inline constexpr uint32_t kOwnFlits = 1, kPoolFlits = 48, kChannelFlits = 16;

// Fitted: an interface takes no read while it owes this many flits of answers, which are enough to hide its latency.
inline constexpr uint32_t kTileAnswerFlits = 48, kDramAnswerFlits = 160, kHostAnswerFlits = 1024;
/// Fitted: the work that DRAM and PCIe queue before they hold up a write.
inline constexpr Time kWriteQueue = 64;

/// A resource that moves bytes in order of arrival.
struct Pipe {
  double bytesPerCycle;
  Time latency;
};

/// 92% of 24 GB/s (DRAMTile/README.md). The latency is fitted.
inline constexpr Pipe kDramChannel{22.2, 124};
/// Fitted: writes to parts of one line follow each other no faster than this.
inline constexpr Time kDramRewrite = 65;
inline constexpr uint32_t kDramLineBytes = 128;
// PCIExpressTile/README.md.
inline constexpr Pipe kHostRead{24.5, 580};
inline constexpr Pipe kHostWrite{26.4, 150};

} // namespace timing
} // namespace tilewright::simulator
