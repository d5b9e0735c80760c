#pragma once

#include "runtime/Link.h"
#include "runtime/Routes.h"
#include "tilewright/runtime/Device.h"

namespace tilewright::runtime {

/// The chips of a mesh with the runtime's firmware running: a dispatcher on each, and a router on each link.
class Machine {
public:
  static absl::StatusOr<std::unique_ptr<Machine>> open(std::unique_ptr<Backend> backend, const DeviceOptions &options);

  /// Has all firmware return to the vendor's.
  absl::Status stop();

  /// Whether the cards are still there and no link has been down for long. Reads a few words, and disturbs nothing.
  absl::Status check();

  Backend &backend() { return *backend_; }
  /// The least of any chip.
  uint32_t workerRows() const { return workerRows_; }
  Link &link(uint32_t chip) { return links_[chip]; }
  const ChipPlace &place(uint32_t chip) const { return plans_[chip].place; }

private:
  explicit Machine(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

  absl::Status startRouters();
  absl::Status startDispatchers(uint32_t ringBytes);

  std::unique_ptr<Backend> backend_;
  Topology topology_;
  std::vector<ChipPlan> plans_;
  std::vector<Link> links_;
  std::vector<Topology::End> runningRouters_;
  std::chrono::milliseconds linkTimeout_{};
  /// Since when every check has found a link down.
  std::optional<std::chrono::steady_clock::time_point> downSince_;
  uint32_t workerRows_ = wormhole::kWorkerRowsUnharvested;
};

} // namespace tilewright::runtime
