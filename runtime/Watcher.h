#pragma once

// Reads the waypoints of a program that was compiled with --watch (docs/checks.md).

#include "runtime/Machine.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/binary/Monitor.h"

namespace tilewright::runtime {

/// The text of a fault that a guard has reported.
std::string describeFaultAtSite(const Binary &binary, uint32_t chip, const FaultReport &fault);

class Watcher {
public:
  /// Takes a look now and then, so that there is something to say of a device that vanishes. It only reads L1, and only
  /// through PCIe, which no core has a part in.
  void poll(Machine &machine, const Binary &running);

  /// Adds to the failure of a launch where each thread was.
  absl::Status explain(const absl::Status &failure, Machine &machine, const Binary &running);

private:
  struct Sighting {
    uint32_t region = 0;
    std::array<uint32_t, kWorkerThreads> waypoints{};
    std::array<uint32_t, kWatchedFifos> pushed{}, popped{};
  };

  /// Whether it could; if not, the last sightings stay.
  bool look(Machine &machine, const Binary &running, uint32_t chip);
  static std::string describe(const Binary &binary, const Sighting &sighting);

  const Binary *seen_ = nullptr;
  std::chrono::steady_clock::time_point lastPoll_;
  /// By chip and worker.
  std::vector<std::vector<Sighting>> sightings_;
};

} // namespace tilewright::runtime
