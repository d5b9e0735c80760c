#pragma once

// One chip, as the compiler knows it. No pass has a chip's number in it: each asks the module's target.

#include "tilewright/target/Prices.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilewright {

enum class Architecture : uint8_t { Wormhole };
inline constexpr std::array kArchitectures = {Architecture::Wormhole};

/// As IR and binaries spell it.
std::string_view nameOf(Architecture architecture);
std::optional<Architecture> findArchitecture(std::string_view name);
/// All their names, for a message.
std::string listArchitectures();

/// No chip has more, so that tables of FIFOs can have a fixed size.
inline constexpr uint32_t kMostFifos = 12;

struct InstructionSet;

struct Chip {
  Architecture architecture{};

  // The workers, numbered in row-major order.
  int64_t workerColumns = 0, workerRows = 0;
  /// Before any is harvested.
  int64_t mostWorkerRows = 0;
  /// The NoC coordinate of worker 0.
  int64_t firstWorkerX = 0, firstWorkerY = 0;

  // The memories, and the networks between them.
  int64_t l1Bytes = 0;
  int64_t dramChannels = 0, channelBytes = 0;
  /// A transfer's two addresses agree modulo this when the data leaves DRAM; and when it leaves L1.
  int64_t channelAlignment = 0, l1Alignment = 0;
  int64_t nocs = 0;
  /// The most that one NoC request moves.
  int64_t packetBytes = 0;

  // The coprocessor.
  const InstructionSet *instructionSet = nullptr;
  /// How many tiles of 32-bit elements Dst holds.
  int64_t dstSlots = 0;
  /// The vector unit's general registers.
  int64_t vectorRegisters = 0;

  // How the device library divides L1, and what it has room to track.
  /// Code fills L1 from address 0 up to here. A large program's goes on at the end, in `largestCodeReserve` at most.
  int64_t codeLimit = 0, largestCodeReserve = 0;
  /// The launch's arguments, one word each.
  int64_t argumentsAddress = 0, maxArguments = 0;
  /// In a mesh, the ChipPlace.
  int64_t placeAddress = 0;
  /// The words through which threads and workers synchronise. The Monitor is among them.
  int64_t countersAddress = 0, countersBytes = 0, monitorAddress = 0;
  /// The cache behind `tensix.fetch`.
  int64_t fetchCacheAddress = 0, fetchCacheBytes = 0;
  /// FIFO pages and tensors take L1 from here on.
  int64_t dataStart = 0;
  int64_t fifos = 0, multicastCounters = 0;
  /// What follows each page of a shared FIFO, and tells a receiver that the page has landed.
  int64_t sealBytes = 0;
  /// A further prefetch waits for the oldest.
  int64_t queuedPrefetches = 0;

  Prices prices;

  int64_t workers() const { return workerColumns * workerRows; }

  /// All else follows from these two.
  bool operator==(const Chip &other) const {
    return architecture == other.architecture && workerRows == other.workerRows;
  }
};

/// A chip that has so many rows of workers left.
Chip describeChip(Architecture architecture, int64_t workerRows);
/// That of an n150.
Chip defaultChip();

} // namespace tilewright
