#pragma once

// The facts of Wormhole B0. Freestanding, because firmware includes it too. Pages named here are those of
// tt-isa-documentation/WormholeB0.

#include "tilewright/chip/Configuration.h"

#include <stdint.h>

namespace tilewright::wormhole {

inline constexpr uint32_t kClockHertz = 1'000'000'000;

// The grid (NoC/Coordinates.md).

struct Coordinate {
  uint32_t x = 0;
  uint32_t y = 0;
  constexpr bool operator==(const Coordinate &) const = default;
};

enum class TileKind : uint8_t { Empty, Tensix, Ethernet, Dram, Pcie, Arc };

inline constexpr uint32_t kNocWidth = 10;
inline constexpr uint32_t kNocHeight = 12;
inline constexpr Coordinate kPcieTile{0, 3};
inline constexpr Coordinate kArcTile{0, 10};

inline constexpr uint32_t kWorkerColumns = 8;
inline constexpr uint32_t kWorkerRowsUnharvested = 10;
inline constexpr uint32_t kWorkerRowsN150 = 9;
inline constexpr uint32_t kWorkerRowsN300 = 8;

/// The row that each bit of the harvesting mask removes.
inline constexpr uint8_t kHarvestingRows[kWorkerRowsUnharvested] = {11, 1, 10, 2, 9, 3, 8, 4, 7, 5};

constexpr bool isHarvested(uint32_t y, uint32_t harvestingMask) {
  for (uint32_t bit = 0; bit < kWorkerRowsUnharvested; ++bit)
    if (kHarvestingRows[bit] == y)
      return harvestingMask >> bit & 1;
  return false;
}

/// Translated coordinates are the same on both NoCs, and put harvested rows last. Those below 16 are raw.
inline constexpr uint32_t kFirstTranslated = 16;
inline constexpr Coordinate kFirstWorker{18, 18};
inline constexpr uint8_t kTranslatedColumns[kNocWidth] = {0, 5, 1, 2, 3, 4, 6, 7, 8, 9};

/// The translated coordinate of a worker.
constexpr Coordinate worker(uint32_t column, uint32_t row) { return {kFirstWorker.x + column, kFirstWorker.y + row}; }

/// The NoC 0 row of translated row kFirstTranslated + index.
constexpr uint32_t translatedRow(uint32_t index, uint32_t harvestingMask) {
  if (index < 2)
    return index * 6;
  uint32_t next = 2;
  for (uint32_t harvested = 0; harvested < 2; ++harvested)
    for (uint32_t y = 1; y < kNocHeight; ++y)
      if (y != 6 && isHarvested(y, harvestingMask) == (harvested != 0) && next++ == index)
        return y;
  return 0;
}

/// Converts a raw coordinate between NoC 0's numbering and that of `noc`, either way.
constexpr Coordinate onNoc(uint32_t noc, Coordinate raw) {
  return noc == 0 ? raw : Coordinate{kNocWidth - 1 - raw.x, kNocHeight - 1 - raw.y};
}

/// The kind of the tile at a raw NoC 0 coordinate.
constexpr TileKind tileKind(Coordinate at) {
  if (at.x >= kNocWidth || at.y >= kNocHeight)
    return TileKind::Empty;
  if (at.x != 0 && at.x != 5)
    return at.y % 6 == 0 ? TileKind::Ethernet : TileKind::Tensix;
  if (at.x == 5 || at.y <= 1 || at.y == 11 || (at.y >= 5 && at.y <= 7))
    return TileKind::Dram;
  return at == kPcieTile ? TileKind::Pcie : at == kArcTile ? TileKind::Arc : TileKind::Empty;
}

// DRAM (DRAMTile/README.md). Each port of a bank reaches both of its channels; channel 1 is the upper gibibyte.

inline constexpr uint32_t kDramBanks = 6;
inline constexpr uint32_t kDramPortsPerBank = 3;
inline constexpr uint32_t kDramChannelsPerBank = 2;
inline constexpr uint32_t kDramChannels = kDramBanks * kDramChannelsPerBank;
inline constexpr uint32_t kDramChannelBytes = 1u << 30;
/// The peak of all channels together.
inline constexpr uint32_t kDramBytesPerCycle = 24 * kDramChannels;
inline constexpr uint32_t kDramBankBytes = kDramChannelBytes * kDramChannelsPerBank;

/// Raw NoC 0 coordinates.
inline constexpr Coordinate kDramPorts[kDramBanks][kDramPortsPerBank] = {
    {{0, 0}, {0, 1}, {0, 11}}, {{0, 5}, {0, 6}, {0, 7}}, {{5, 0}, {5, 1}, {5, 11}},
    {{5, 2}, {5, 9}, {5, 10}}, {{5, 3}, {5, 4}, {5, 8}}, {{5, 5}, {5, 6}, {5, 7}}};

// A Tensix tile (TensixTile/BabyRISCV/README.md).

inline constexpr uint32_t kL1Bytes = 1464 * 1024;
/// Only NC runs from it, and only the mover writes it (BabyRISCV/InstructionRAM.md).
inline constexpr uint32_t kInstructionRam = 0xFFC00000, kInstructionRamBytes = 16 * 1024;

enum class Core : uint8_t { B, T0, T1, T2, NC };
inline constexpr uint32_t kCoresPerTile = 5;
inline constexpr uint32_t kTensixThreads = 3;

struct CoreFacts {
  const char *name;
  uint32_t resetBit;
  uint32_t resetPc;
  uint32_t privateRamBytes;
  uint32_t instructionCacheBytes;
};

inline constexpr CoreFacts kCores[kCoresPerTile] = {{"B", 11, 0, 4096, 2048},
                                                    {"T0", 12, 0x6000, 2048, 2048},
                                                    {"T1", 13, 0xA000, 2048, 512},
                                                    {"T2", 14, 0xE000, 2048, 2048},
                                                    {"NC", 18, 0x12000, 4096, 512}};

constexpr const CoreFacts &facts(Core core) { return kCores[static_cast<uint32_t>(core)]; }

/// Values of the soft reset register.
inline constexpr uint32_t kResetAllCores = 0x47800;
inline constexpr uint32_t kResetAllButB = 0x47000;

namespace mmio {
inline constexpr uint32_t kPrivateRam = 0xFFB00000;
/// The NoC reaches the registers from here up to kMopConfig.
inline constexpr uint32_t kFirstSeenByNoc = 0xFFB11000;
inline constexpr uint32_t kMoverClockGating = 0xFFB11024;
inline constexpr uint32_t kDisabledFeatures = 0xFFB12068;
inline constexpr uint32_t kSoftReset = 0xFFB121B0;
/// Reading the low word latches the high word into kWallClockHighLatched.
inline constexpr uint32_t kWallClockLow = 0xFFB121F0;
inline constexpr uint32_t kWallClockHigh = 0xFFB121F4;
inline constexpr uint32_t kWallClockHighLatched = 0xFFB121F8;
inline constexpr uint32_t kNoc = 0xFFB20000;
inline constexpr uint32_t kNocStride = 0x10000;
/// The NoC overlay (NoC/Overlay/README.md).
inline constexpr uint32_t kStreams = 0xFFB40000, kStreamStride = 0x1000, kStreamCount = 64;
inline constexpr uint32_t kMopConfig = 0xFFB80000;
inline constexpr uint32_t kTensixRegisters = 0xFFE00000;
/// B reaches threads 1 and 2 at multiples of kThreadStride above.
inline constexpr uint32_t kPushInstruction = 0xFFE40000;
inline constexpr uint32_t kThreadStride = 0x10000;
inline constexpr uint32_t kThreadIdle = 0xFFE80004;
inline constexpr uint32_t kMopIdle = 0xFFE80008;
inline constexpr uint32_t kSemaphores = 0xFFE80020;
inline constexpr uint32_t kMailboxes = 0xFFEC0000;
inline constexpr uint32_t kMailboxStride = 0x1000;
/// The words that one core can have waiting in all its mailboxes together.
inline constexpr uint32_t kMailboxCapacity = 4;
inline constexpr uint32_t kConfig = 0xFFEF0000;
inline constexpr uint32_t kConfigBytes = 0x10000;
} // namespace mmio

/// TensixTile/TDMA-RISC.md. Addresses and sizes count in units.
namespace mover {
inline constexpr uint32_t kUnitBytes = 16;
inline constexpr uint32_t kQueueEntries = 4, kParameterSets = 2;
inline constexpr uint32_t kSource = 0xFFB11000, kDestination = 0xFFB11004, kSize = 0xFFB11008, kMode = 0xFFB1100C;
inline constexpr uint32_t kCommand = 0xFFB11010, kStatus = 0xFFB11014, kBase = 0xFFB1102C;
/// The byte address at which a copy out of L1 finds NC's instruction RAM.
inline constexpr uint32_t kInstructionRamBase = 0x40000;
// Modes.
inline constexpr uint32_t kClear = 0, kCopyOutOfL1 = 1, kCopy = 3;
// Commands. A compact one has its operands in its own bits.
inline constexpr uint32_t kMove = 0x40, kWait = 0x46, kNothing = 0x89, kCompact = 1U << 31;
// The status.
inline constexpr uint32_t kBusy = 1, kQueueFull = 4, kQueueEmpty = 8, kParametersFull = 16, kParametersEmpty = 32;
inline constexpr uint32_t kFreeEntriesShift = 8;
inline constexpr uint32_t kIdle = kQueueEmpty | kParametersEmpty | kQueueEntries << kFreeEntriesShift;
} // namespace mover

// The coprocessor's storage (TensixTile/TensixCoprocessor/).

inline constexpr uint32_t kRowWidth = 16;
inline constexpr uint32_t kSrcRows = 64;
inline constexpr uint32_t kDstRows16 = 1024;
inline constexpr uint32_t kDstRows32 = 512;
inline constexpr uint32_t kUnpackers = 2;
inline constexpr uint32_t kPackers = 4;
inline constexpr uint32_t kSemaphoreCount = 8;
inline constexpr uint32_t kMopConfigWords = 9;
inline constexpr uint32_t kReplaySlots = 32;
inline constexpr uint32_t kScalarRegisters = 64;
inline constexpr uint32_t kVectorLanes = 32;
inline constexpr uint32_t kWritableVectorRegisters = 8;
inline constexpr uint32_t kVectorZero = 9;
inline constexpr uint32_t kVectorOne = 10;
inline constexpr uint32_t kFirstProgrammableConstant = 11;
/// Holds twice the lane's number.
inline constexpr uint32_t kVectorLaneIds = 15;

/// NoC/MemoryMap.md, Counters.md and Alignment.md.
namespace noc {
inline constexpr uint32_t kCount = 2;
inline constexpr uint32_t kSlots = 4;
inline constexpr uint32_t kSlotStride = 0x400;
inline constexpr uint32_t kMaxBytes = 8192;
inline constexpr uint32_t kFlitBytes = 32;
/// Source and destination agree modulo this, when the data leaves L1; and when it leaves DRAM or the host.
inline constexpr uint32_t kL1Alignment = 16;
inline constexpr uint32_t kDramAlignment = 32;

constexpr uint32_t base(uint32_t noc, uint32_t slot = 0) {
  return mmio::kNoc + noc * mmio::kNocStride + slot * kSlotStride;
}

// The registers of a slot.
inline constexpr uint32_t kTargetLow = 0x00;
inline constexpr uint32_t kTargetHigh = 0x04;
inline constexpr uint32_t kReturnLow = 0x0C;
inline constexpr uint32_t kReturnHigh = 0x10;
inline constexpr uint32_t kTag = 0x18;
inline constexpr uint32_t kControl = 0x1C;
inline constexpr uint32_t kLength = 0x20;
inline constexpr uint32_t kData = 0x24;
inline constexpr uint32_t kGo = 0x28;

// The registers of an interface. Both identities are x | y << 6.
inline constexpr uint32_t kRawIdentity = 0x2C;
inline constexpr uint32_t kClearOutstanding = 0x50;
inline constexpr uint32_t kBusySlots = 0x54;
inline constexpr uint32_t kInterfaceConfig = 0x100, kTranslationEnabled = 1 << 14;
inline constexpr uint32_t kRouterConfig = 0x104;
inline constexpr uint32_t kTranslatedIdentity = 0x138;
inline constexpr uint32_t kAtomicResponses = 0x200;
inline constexpr uint32_t kWriteAcknowledgements = 0x204;
inline constexpr uint32_t kReadResponses = 0x208;
inline constexpr uint32_t kReadsSent = 0x214;
inline constexpr uint32_t kAnsweredAtomicsSent = 0x218;
inline constexpr uint32_t kPostedAtomicsSent = 0x21C;
inline constexpr uint32_t kAcknowledgedWritesSent = 0x228;
inline constexpr uint32_t kPostedWritesSent = 0x22C;
/// One word per transaction id.
inline constexpr uint32_t kOutstanding = 0x240;
inline constexpr uint32_t kWritesOutgoing = 0x280;
inline constexpr uint32_t kTransactionIds = 16;
inline constexpr Field kTransactionId{kTag / 4, 10, 4};

// Bits of kControl.
inline constexpr uint32_t kTypeMask = 3;
inline constexpr uint32_t kTypeRead = 0;
inline constexpr uint32_t kTypeAtomic = 1;
inline constexpr uint32_t kTypeWrite = 2;
inline constexpr uint32_t kByteEnable = 1 << 2;
inline constexpr uint32_t kInline = 1 << 3;
inline constexpr uint32_t kAcknowledge = 1 << 4;
inline constexpr uint32_t kBroadcast = 1 << 5;
inline constexpr uint32_t kLinked = 1 << 6;
inline constexpr uint32_t kStaticChannel = 1 << 7;
inline constexpr uint32_t kReservePath = 1 << 8;
inline constexpr uint32_t kChannelShift = 13;
inline constexpr uint32_t kBroadcastAlongY = 1 << 16;
inline constexpr uint32_t kIncludeSender = 1 << 17;

/// Channels 0 to 3 carry unicasts, 4 and 5 multicasts.
constexpr uint32_t staticChannel(uint32_t channel) { return kStaticChannel | channel << kChannelShift; }

// Whole values of kControl.
inline constexpr uint32_t kRead = kTypeRead | kAcknowledge | staticChannel(1);
inline constexpr uint32_t kWrite = kTypeWrite | kAcknowledge | staticChannel(1);
inline constexpr uint32_t kInlineWrite = kWrite | kInline;
inline constexpr uint32_t kAtomic = kTypeAtomic | kAcknowledge | staticChannel(1);
inline constexpr uint32_t kMulticast = kTypeWrite | kAcknowledge | kBroadcast | kReservePath | staticChannel(4);

/// kLength of a 32-bit atomic add at `address` (NoC/Atomics.md).
constexpr uint32_t atomicAdd(uint32_t address = 0) { return 0x107C | (address >> 2 & 3); }

/// The high word of an address in a tile.
constexpr uint32_t highWord(Coordinate tile, uint64_t address = 0) {
  return static_cast<uint32_t>(address >> 32) | tile.x << 4 | tile.y << 10;
}

/// The high word of a multicast. Data flows from start to end, so NoC 1 swaps translated corners.
constexpr uint32_t multicastHighWord(Coordinate start, Coordinate end) {
  return highWord(end) | start.x << 16 | start.y << 22;
}

/// Reads x | y << 6.
constexpr Coordinate unpackCoordinate(uint32_t bits) { return {bits & 63, bits >> 6 & 63}; }
constexpr uint32_t packCoordinate(Coordinate tile) { return tile.x | tile.y << 6; }
} // namespace noc

/// PCIExpressTile/README.md and TLBs.md.
namespace pcie {
inline constexpr uint16_t kVendorId = 0x1E52;
inline constexpr uint16_t kDeviceId = 0x401E;

/// Where kPcieTile shows host memory to the NoC.
inline constexpr uint64_t kHostBase = 0x8'0000'0000;
inline constexpr uint64_t kHostBytes = 0xFFFE'0000;

/// The driver owns the last TLB.
inline constexpr uint32_t kTlbs = 186;
inline constexpr uint32_t kFirst2MiBTlb = 156;
inline constexpr uint32_t kFirst16MiBTlb = 166;
/// In BAR0: 64 bits for each TLB.
inline constexpr uint32_t kTlbConfig = 0x1FC00000;

/// The base-2 logarithm of a TLB's size.
constexpr uint32_t tlbShift(uint32_t tlb) { return tlb < kFirst2MiBTlb ? 20 : tlb < kFirst16MiBTlb ? 21 : 24; }

/// Where a TLB starts in BAR0.
constexpr uint32_t tlbOffset(uint32_t tlb) {
  if (tlb < kFirst2MiBTlb)
    return tlb << 20;
  if (tlb < kFirst16MiBTlb)
    return (kFirst2MiBTlb << 20) + ((tlb - kFirst2MiBTlb) << 21);
  return (kFirst2MiBTlb << 20) + ((kFirst16MiBTlb - kFirst2MiBTlb) << 21) + ((tlb - kFirst16MiBTlb) << 24);
}

enum class Ordering : uint8_t { Default, Strict, Posted };

/// What a TLB shows. `address` is rounded down to the TLB's size.
struct TlbTarget {
  uint64_t address = 0;
  Coordinate end;
  Coordinate start;
  uint32_t noc = 0;
  bool multicast = false;
  Ordering ordering = Ordering::Default;
  bool staticChannel = false;
};

constexpr uint64_t encodeTlb(uint32_t tlb, const TlbTarget &to) {
  uint64_t rest = to.end.x | to.end.y << 6 | to.start.x << 12 | to.start.y << 18 | to.noc << 24 | to.multicast << 25 |
                  static_cast<uint32_t>(to.ordering) << 26 | to.staticChannel << 29;
  return to.address >> tlbShift(tlb) | rest << (36 - tlbShift(tlb));
}

constexpr TlbTarget decodeTlb(uint32_t tlb, uint64_t bits) {
  auto rest = static_cast<uint32_t>(bits >> (36 - tlbShift(tlb)));
  return {bits << tlbShift(tlb) & 0xF'FFFF'FFFF,
          noc::unpackCoordinate(rest),
          noc::unpackCoordinate(rest >> 12),
          rest >> 24 & 1,
          (rest >> 25 & 1) != 0,
          static_cast<Ordering>(rest >> 26 & 3),
          (rest >> 29 & 1) != 0};
}

// The outbound regions of the address translation unit, in BAR2. They take 32-bit writes.
inline constexpr uint32_t kRegions = 16;
inline constexpr uint32_t kFirstRegion = 0x1200;
inline constexpr uint32_t kRegionStride = 0x200;
inline constexpr uint32_t kRegionType = 0x00;
inline constexpr uint32_t kRegionControl = 0x04;
inline constexpr uint32_t kRegionBaseLow = 0x08;
inline constexpr uint32_t kRegionBaseHigh = 0x0C;
/// The last byte inside the region.
inline constexpr uint32_t kRegionLimit = 0x10;
inline constexpr uint32_t kRegionTargetLow = 0x14;
inline constexpr uint32_t kRegionTargetHigh = 0x18;
inline constexpr uint32_t kRegionEnable = 1u << 31;
} // namespace pcie

/// Messages to the management processor, through BAR0 (ARCTile/README.md).
namespace arc {
/// Added to an offset in BAR0, gives the same register in kArcTile.
inline constexpr uint64_t kBarToNoc = 0x8'8003'0000 - 0x1FF3'0000;
inline constexpr uint32_t kScratch = 0x1FF30060;
inline constexpr uint32_t kScratchWords = 8;
inline constexpr uint32_t kAnswer = 0x1FF3006C;
/// Takes kMessagePrefix + code, and holds the bare code once the message is served.
inline constexpr uint32_t kMessage = 0x1FF30074;
inline constexpr uint32_t kControl = 0x1FF30100;
inline constexpr uint32_t kInterrupt = 1 << 16;
inline constexpr uint32_t kMessagePrefix = 0xAA00;
inline constexpr uint32_t kGoBusy = 0x52;
inline constexpr uint32_t kGoLongIdle = 0x54;
inline constexpr uint32_t kGetHarvesting = 0x57;
} // namespace arc

/// EthernetTile/README.md and BabyRISCV/CallingIntoCustomerCode.md.
namespace ethernet {
inline constexpr uint32_t kTiles = 16;
inline constexpr uint32_t kL1Bytes = 256 * 1024;
inline constexpr CoreFacts kCore{"E", 11, 0, 4096, 512};

/// The raw NoC 0 coordinate of tile E`index`.
constexpr Coordinate tile(uint32_t index) {
  uint32_t place = index % 8;
  return {place % 2 ? 1 + place / 2 : 9 - place / 2, index / 8 * 6};
}

/// The base firmware calls kEntry while this word is 1. The function clears it before it returns.
inline constexpr uint32_t kGo = 0x9004;
/// Points to the function that keeps the link alive, which waiting code must call.
inline constexpr uint32_t kCallback = 0x9020;
inline constexpr uint32_t kEntry = 0x9040;
/// The base firmware's queues.
inline constexpr uint32_t kReservedBegin = 0x11000;
inline constexpr uint32_t kReservedEnd = 0x18000;

// What the base firmware knows of its link.
inline constexpr uint32_t kLinkStatus = 0x1104;
inline constexpr uint32_t kLinkTrained = 1;
/// x << 16 | y << 24.
inline constexpr uint32_t kLocalChip = 0x1108;
/// x << 16 | y << 22.
inline constexpr uint32_t kRemoteChip = 0x1124;
/// Two words that no other chip has.
inline constexpr uint32_t kLocalIdentity = 0x1FC0;
inline constexpr uint32_t kRemoteIdentity = 0x1FE0;
/// The number of the Ethernet tile at the other end.
inline constexpr uint32_t kRemoteTile = 0x1FF0;

/// Transmit queue 0 (EthernetTxRx.md).
namespace transmit {
inline constexpr uint32_t kBase = 0xFFB90000;
inline constexpr uint32_t kSize = 0x1000;
/// Reads 0 once the queue has taken the command.
inline constexpr uint32_t kCommand = kBase + 0x04;
inline constexpr uint32_t kSource = kBase + 0x14;
inline constexpr uint32_t kBytes = kBase + 0x18;
inline constexpr uint32_t kDestination = kBase + 0x1C;
inline constexpr uint32_t kWriteL1 = 2;
inline constexpr uint32_t kAlignment = 16;
} // namespace transmit

/// The base firmware's service for reaching other chips. Its indices count modulo kIndices.
namespace queue {
inline constexpr uint32_t kSlots = 4;
inline constexpr uint32_t kIndices = 2 * kSlots;
inline constexpr uint32_t kRequestsAdded = 0x110A0;
inline constexpr uint32_t kRequestsTaken = 0x110B0;
inline constexpr uint32_t kRequests = 0x110C0;
inline constexpr uint32_t kRepliesAdded = 0x11220;
inline constexpr uint32_t kRepliesTaken = 0x11230;
inline constexpr uint32_t kReplies = 0x11240;
/// One for each slot.
inline constexpr uint32_t kBuffers = 0x12000;
inline constexpr uint32_t kBufferBytes = 1024;

// The flags of an entry.
inline constexpr uint32_t kWrite = 1;
inline constexpr uint32_t kRead = 4;
inline constexpr uint32_t kReply = 8;
inline constexpr uint32_t kBlock = 0x40;
inline constexpr uint32_t kOrdered = 0x1000;

constexpr uint64_t addressOf(Coordinate chip, Coordinate tile, uint64_t offset) {
  return offset | uint64_t{noc::packCoordinate(tile) | noc::packCoordinate(chip) << 12} << 36;
}

struct Entry {
  uint64_t address = 0;
  /// A word, or the length of a block.
  uint32_t data = 0;
  uint32_t flags = 0;
  uint32_t unused[4] = {};

  constexpr uint64_t offset() const { return address & 0xF'FFFF'FFFF; }
  constexpr Coordinate tile() const { return noc::unpackCoordinate(address >> 36); }
  constexpr Coordinate chip() const { return noc::unpackCoordinate(address >> 48); }
};
} // namespace queue
} // namespace ethernet

} // namespace tilewright::wormhole
