#pragma once

#include "test/simulator/Program.h"
#include "tilewright/simulator/Simulator.h"

#include <functional>
#include <map>
#include <random>
#include <string>

namespace tilewright::simulator {

inline constexpr Coordinate kHere = wormhole::worker(0, 0);
inline constexpr Coordinate kThere = wormhole::worker(5, 3);
inline constexpr Coordinate kBank = wormhole::kDramPorts[0][0];

/// A bare device. Its errors are thrown as std::runtime_error, except by run().
class Bench {
public:
  explicit Bench(std::unique_ptr<Backend> backend = createSimulator());

  Backend &backend() { return *backend_; }
  void writeBar(unsigned bar, uint64_t offset, const Words &words);
  Words readBar(unsigned bar, uint64_t offset, size_t count);
  void aim(uint32_t tlb, const wormhole::pcie::TlbTarget &target);

  void write(Coordinate tile, uint64_t address, const Words &words);
  Words read(Coordinate tile, uint64_t address, size_t count);
  uint32_t readWord(Coordinate tile, uint64_t address) { return read(tile, address, 1)[0]; }

  /// Shows new host memory at the start of the PCIe tile's host range.
  absl::Span<uint32_t> mapHost(size_t words);

  /// Starts core B.
  void start(Coordinate tile, const Program &program);
  /// Waits for the tile's kDone. Returns the device's error, or nothing.
  std::string wait(Coordinate tile = kHere);
  std::string run(const Program &program) {
    start(kHere, program);
    return wait();
  }

private:
  std::unique_ptr<Backend> backend_;
};

Words randomWords(std::mt19937 &random, size_t count);

/// Results by name.
using Results = std::map<std::string, Words>;

/// Compares the simulator's results with the digests of ttsim's that are on file, and with ttsim itself if TTSIM_LIB is
/// set. If TILEWRIGHT_RECORD is set too, the file takes ttsim's.
void expectSameAsTtsim(const std::function<Results(Bench &)> &experiment);

} // namespace tilewright::simulator
