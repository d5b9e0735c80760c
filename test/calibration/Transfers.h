#pragma once

// Device programs that move data as the vendor's micro-benchmarks do, and time themselves.

#include "test/simulator/Program.h"

namespace tilewright::simulator::calibration {

/// What one core does: it starts its transfers one after the other, and then waits for all of them.
struct Job {
  enum class Kind : uint8_t { Read, Write, Multicast, LinkedMulticast, AwaitedAtomic };

  Coordinate tile;
  Kind kind = Kind::Read;
  uint32_t noc = 0;
  std::vector<NocAddress> targets;
  /// The transfers to each target in turn, or if `interleaved` in all, to one target after the other.
  uint32_t count = 1;
  uint32_t bytes = 32;
  bool interleaved = false;
  /// Registers that stay the same are written only once.
  bool preset = false;
  bool dynamicChannel = false;
  bool includesSender = false;
  uint32_t receivers = 1;
  /// Each transfer goes this much further into its target than the one before.
  uint32_t stride = 0;
  /// The most reads that may be unanswered, or 0 for any number.
  uint32_t inFlight = 0;
  /// It takes another slot and another virtual channel, so that a second job of its tile can use the same NoC.
  bool keepsApart = false;
};

/// The cycles of each job, all started together. Reads run on core NC, and the rest on B.
std::vector<uint32_t> run(const std::vector<Job> &jobs);

/// The workers of a rectangle, row by row.
std::vector<Coordinate> workers(uint32_t columns, uint32_t rows, Coordinate first = {0, 0});
std::vector<NocAddress> inL1(const std::vector<Coordinate> &tiles);
Job multicast(Coordinate sender, const std::vector<Coordinate> &rectangle, uint32_t count, uint32_t bytes, bool linked);

/// In raw NoC 0 coordinates, the port through which the vendor's runtime reaches a DRAM channel.
Coordinate portOf(uint32_t channel);
NocAddress inDram(uint32_t channel, uint32_t noc);
/// `cores` workers, of which number i starts at channel i, and stays there unless `interleaved`.
std::vector<Job> dramJobs(uint32_t cores, Job::Kind kind, uint32_t noc, uint32_t count, uint32_t bytes,
                          bool interleaved);

double median(std::vector<double> values);
double medianOf(const std::vector<Job> &jobs);
double slowestOf(const std::vector<Job> &jobs);

} // namespace tilewright::simulator::calibration
