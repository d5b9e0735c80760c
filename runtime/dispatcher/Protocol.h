#pragma once

// What the host and the dispatcher agree on. Freestanding, and all in whole words.
//
// Each queue has two rings in host memory: commands with their payloads, and results. A position counts bytes from the
// start and wraps at 2^32. The host submits a command only when its result will fit, so the dispatcher never waits
// for the host.

#include "tilewright/chip/Wormhole.h"

namespace tilewright::dispatch {

inline constexpr uint32_t kQueues = 2;
/// Everything in a ring is a multiple of this long, as NoC reads from the host and from DRAM must agree modulo 32.
inline constexpr uint32_t kGranule = 32;

/// The Ethernet tile's L1, above what the vendor's firmware keeps for itself.
inline constexpr uint32_t kMailboxAddress = wormhole::ethernet::kReservedEnd;
inline constexpr uint32_t kBoardAddress = 0x18800;
inline constexpr uint32_t kStateAddress = 0x19000;
/// The host leaves the drain here: a program that empties a worker's coprocessor.
inline constexpr uint32_t kDrainAddress = 0x1E000;
inline constexpr uint32_t kStagingAddress = 0x20000;
inline constexpr uint32_t kStagingBytes = 0x20000;

/// The host writes this to the dispatcher's L1, where polling costs no PCIe traffic.
struct Mailbox {
  /// The position up to which each command ring is filled.
  uint32_t submitted[kQueues];
  uint32_t stop;
  /// A power of two.
  uint32_t ringBytes;
  /// The rows of workers that the chip has.
  uint32_t workerRows;
  /// The dispatcher sets this once it has put them into reset.
  uint32_t holdsWorkers;
  /// 0 on a device that does not outlive the process, and can reset nothing but cores.
  uint32_t drainBytes;
  /// The number, from 1, of a launch that has met the deadline. If it has loops, it gets the fault kFaultOverdue.
  uint32_t overdue;
};

inline constexpr uint32_t kFaultOverdue = 1U << 30;

/// In a worker's L1, within the drain's image: a word for each Tensix thread, 16 bytes apart, which is 1 once it is
/// empty.
inline constexpr uint32_t kDrainedAddress = 0x20;

/// How the dispatcher stands to the other chip of its card. The host sets the first three words, and zeroes the rest.
struct Board {
  /// Where this chip's part of host memory starts, as the card shows it.
  uint32_t hostOffset;
  /// On a chip without PCIe, the router at this end of the tunnel; otherwise 0.
  uint32_t routerTile;
  /// The other chip's dispatcher, or 0.
  uint32_t partnerTile;
  /// The number of the last request that the tunnel has answered.
  alignas(16) uint32_t answered;
  alignas(16) uint32_t launches;
  alignas(16) uint32_t partnerLaunches;
  /// Space for a router::TunnelRequest.
  alignas(16) uint32_t request[4];
};

/// Host memory starts with one of these for each queue, and the rings follow.
struct alignas(kGranule) Progress {
  /// The position up to which commands are complete, and their results delivered.
  uint32_t retired;
};

constexpr uint32_t progressOffset(uint32_t queue) { return queue * sizeof(Progress); }
constexpr uint32_t commandRingOffset(uint32_t queue, uint32_t ringBytes) { return 4096 + 2 * queue * ringBytes; }
constexpr uint32_t resultRingOffset(uint32_t queue, uint32_t ringBytes) {
  return commandRingOffset(queue, ringBytes) + ringBytes;
}
constexpr uint32_t hostBytes(uint32_t ringBytes) { return commandRingOffset(kQueues, ringBytes); }

enum class Opcode : uint32_t {
  /// The payload goes to DRAM.
  Write = 1,
  /// The result comes from DRAM.
  Read,
  /// The payload is LaunchSegments, the launch arguments, and from the next granule on Undos. The result is a
  /// LaunchResult.
  Launch,
  /// Raises this queue's mark.
  Mark,
  /// Holds this queue until the other's mark is reached.
  Wait,
  /// The payload is the Undos of a launch that has failed on another chip. All else of the command is 0.
  TakeBack
};

/// The same range of the first `channels` DRAM channels; in a ring, one after the other.
struct Transfer {
  uint32_t address;
  uint32_t bytesPerChannel;
  uint32_t channels;
};

/// Bits of Launch::program: the program needs an untimed launch after its segments are written; and no other is wanted.
inline constexpr uint32_t kPrepares = 1U << 31, kOnlyPrepares = 1U << 30;
/// Another: it has loops, which a fault ends.
inline constexpr uint32_t kLoops = 1U << 29;

struct Launch {
  /// Names the loaded program; never 0.
  uint32_t program;
  uint32_t columns;
  uint32_t rows;
  uint32_t segments;
  uint32_t argumentsAddress;
  uint32_t argumentsBytes;
};

struct alignas(kGranule) Command {
  Opcode opcode;
  uint32_t payloadBytes;
  union {
    Transfer transfer;
    Launch launch;
    uint32_t mark;
  };
};
static_assert(sizeof(Command) == kGranule);

/// A loaded program's segments wait in DRAM channel 0, as only the dispatcher knows which program ran last.
struct alignas(16) LaunchSegment {
  uint32_t dramAddress;
  uint32_t l1Address;
  uint32_t bytes;
};
inline constexpr uint32_t kMaxLaunchPayload = 8192;

/// What the dispatcher does to one plane of an output if the launch fails. Addresses are per channel.
struct alignas(kGranule) Undo {
  uint32_t plane;
  /// The base of a plane to copy, or of a journal.
  uint32_t source;
  /// Of a plane to copy, and else 0.
  uint32_t bytesPerChannel;
  uint32_t journalEntries;
  uint32_t tileBytes;
};

struct alignas(kGranule) LaunchResult {
  uint32_t cyclesLow;
  uint32_t cyclesHigh;
  /// As in FaultReport.
  uint32_t faultMessage;
  int32_t faultValue;
  uint32_t faultWorker;
};

} // namespace tilewright::dispatch
