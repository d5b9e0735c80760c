#pragma once

#include "simulator/Timing.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace tilewright::simulator {

class Strand;
class Tile;

/// The kinds of address that the NoC's rules tell apart (NoC/Alignment.md).
enum class Space : uint8_t { L1, Register, Dram, Host };

/// A memory moves an access's bytes between `start` and `end`, and each has its effect `latency` later.
struct Service {
  Time start = 0, end = 0, latency = 0;
};

/// What the NoC reaches at one place of the grid.
class Endpoint {
public:
  Endpoint() = default;
  Endpoint(const Endpoint &) = delete;
  virtual ~Endpoint() = default;

  /// Fails unless the whole range exists.
  virtual Space classify(uint64_t address, uint32_t bytes) const = 0;
  /// Takes its turn for an access that arrives at `arrival`. L1 keeps up with the NoC.
  virtual Service serve(uint64_t address, uint32_t bytes, bool isWrite, Time arrival) { return {}; }

  // These take a range that has been classified.
  virtual void read(uint64_t address, std::span<uint8_t> bytes) = 0;
  virtual void write(uint64_t address, std::span<const uint8_t> bytes) = 0;

  /// Null unless this is a Tensix or Ethernet tile.
  virtual Tile *asTile() { return nullptr; }

  /// Who may touch it when there is no timing. Null if any host thread may.
  Strand *strand() const { return strand_; }
  void setStrand(Strand *strand) { strand_ = strand; }

private:
  Strand *strand_ = nullptr;
};

/// The occupancy of a timing::Pipe.
class PipeState {
public:
  Service serve(const timing::Pipe &pipe, uint32_t bytes, Time arrival) {
    double start = std::max(freeAt_, static_cast<double>(arrival));
    freeAt_ = start + bytes / pipe.bytesPerCycle;
    return {static_cast<Time>(start), static_cast<Time>(std::ceil(freeAt_)), pipe.latency};
  }

private:
  double freeAt_ = 0;
};

} // namespace tilewright::simulator
