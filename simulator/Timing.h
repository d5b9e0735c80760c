#pragma once

// What things cost, in cycles. Pages named here are those of tt-isa-documentation/WormholeB0; "fitted" marks a figure
// that the pages lack, taken from the vendor's published measurements.

#include <cstdint>

namespace tilewright::simulator {

using Time = uint64_t;

namespace timing {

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
inline constexpr Time kL1StoreInterval = 5;
inline constexpr uint32_t kStoreQueueEntries = 4;

/// Nothing bounds how long a store takes to have effect. After a full queue's worth of time it is assumed to have.
inline constexpr Time kStoreSettles = kStoreQueueEntries * kL1StoreInterval + kL1Load;

// NoC/README.md.
inline constexpr Time kHop = 9;
inline constexpr Time kEnterOrLeaveNoc = 5;
/// Fitted: the interface's work on a packet, and its access to L1.
inline constexpr Time kInterfaceAccess = 16;
/// Fitted: the idle cycles between packets that leave one interface.
inline constexpr Time kPacketGap = 2;

/// A resource that moves bytes in order of arrival.
struct Pipe {
  double bytesPerCycle;
  Time latency;
};

/// 92% of 24 GB/s (DRAMTile/README.md). The latency is fitted.
inline constexpr Pipe kDramChannel{22.2, 120};
// PCIExpressTile/README.md.
inline constexpr Pipe kHostRead{24.5, 580};
inline constexpr Pipe kHostWrite{26.4, 150};

} // namespace timing
} // namespace tilewright::simulator
