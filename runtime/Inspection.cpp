// The first steps of a self-test, which need none of the runtime's firmware.

#include "runtime/Backends.h"
#include "runtime/Sighting.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

namespace tilewright {
namespace {

using namespace runtime;

absl::StatusOr<std::string> describeLinks(const ChipPort &port, const Health &health) {
  TILEWRIGHT_TRY_LET(links, readLinks(port, health.usableTiles));
  std::string text;
  for (const Sighting &link : links)
    text += fmt::format("{}core {} to core {} of chip ({},{}){}", text.empty() ? "" : ", ", link.tile, link.remoteTile,
                        link.remoteChip.x, link.remoteChip.y, link.staysOnCard ? " on this card" : "");
  return text.empty() ? "none" : text;
}

/// All are written before any is read, which shows two coordinates that lead to one worker.
absl::StatusOr<std::string> checkWorkersMemory(const ChipPort &port) {
  constexpr uint32_t kAddress = 0x80000, kPattern = 0xA5C30000;
  TILEWRIGHT_TRY_LET(rows, port.workerRows());
  uint32_t workers = rows * wormhole::kWorkerColumns;
  TILEWRIGHT_TRY(port.openWorkers(workers));
  for (uint32_t worker = 0; worker < workers; ++worker)
    TILEWRIGHT_TRY(port.write(ChipPort::kFirstWorker + worker, kAddress, kPattern + worker));
  for (uint32_t worker = 0; worker < workers; ++worker) {
    TILEWRIGHT_TRY_LET(word, port.read(ChipPort::kFirstWorker + worker, kAddress));
    if (word != kPattern + worker)
      return absl::DataLossError(fmt::format("worker {} gives back {:#x}, not {:#x}", worker, word, kPattern + worker));
  }
  return fmt::format("{} x {} workers", wormhole::kWorkerColumns, rows);
}

} // namespace

absl::Status inspectDevice(std::string_view name, const DeviceOptions &options, const StepObserver &observe) {
  auto note = [&](std::string_view step, const absl::StatusOr<std::string> &findings) {
    observe(step, findings);
    return findings.status();
  };
  absl::StatusOr<std::unique_ptr<Backend>> backend = openBackend(name, options);
  absl::StatusOr<ChipPort> port = backend.ok() ? ChipPort::open(**backend) : backend.status();
  TILEWRIGHT_TRY(note(fmt::format("opening {}", name), port.ok() ? absl::StatusOr<std::string>("") : port.status()));
  TILEWRIGHT_TRY_LET(health, checkHealth(*port, options, observe));
  TILEWRIGHT_TRY(note("links", describeLinks(*port, health)));
  return note("a word in the L1 of each worker", checkWorkersMemory(*port));
}

} // namespace tilewright
