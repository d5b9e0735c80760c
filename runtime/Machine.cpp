#include "runtime/Machine.h"

#include "tilewright/target/Lookup.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <bit>

namespace tilewright {

std::span<const std::byte> routerImage();

namespace runtime {

absl::StatusOr<std::unique_ptr<Machine>> Machine::open(std::unique_ptr<Backend> backend, const DeviceOptions &options) {
  if (!std::has_single_bit(options.ringBytes) || options.ringBytes < 2 * dispatch::kMaxLaunchPayload ||
      options.ringBytes > 256U << 20)
    return absl::InvalidArgumentError(
        fmt::format("a ring of {} bytes is not a power of two from 16 KiB to 256 MiB", options.ringBytes));
  TILEWRIGHT_TRY(verify(options.target.mesh));
  std::unique_ptr<Machine> machine(new Machine(std::move(backend)));
  TILEWRIGHT_TRY_LET(topology, Topology::find(machine->backend(), options));
  TILEWRIGHT_TRY_LET(plans, planRoutes(topology, options.target.mesh));
  machine->plans_ = std::move(plans);
  machine->linkTimeout_ = options.linkTimeout;
  machine->topology_ = std::move(topology);
  absl::Status status = machine->startRouters();
  if (status.ok())
    status = machine->startDispatchers(options.ringBytes);
  if (status.ok())
    return machine;
  machine->stop().IgnoreError();
  return status;
}

absl::Status Machine::startRouters() {
  // A router signals its peer as soon as it runs, so all are set up first.
  for (uint32_t chip = 0; chip < plans_.size(); ++chip) {
    const ChipPort &port = topology_.chips[chip].port;
    for (const auto &[tile, setup] : plans_[chip].routers) {
      TILEWRIGHT_TRY(port.load(tile, routerImage()));
      TILEWRIGHT_TRY(port.write(tile, kJobPostedAddress, uint32_t{0}));
      TILEWRIGHT_TRY(port.write(tile, router::kSignalsAddress, router::Signals{}));
      TILEWRIGHT_TRY(port.write(tile, router::kSetupAddress, setup));
      TILEWRIGHT_TRY(port.read(tile, router::kSetupAddress).status());
    }
  }
  for (uint32_t chip = 0; chip < plans_.size(); ++chip) {
    for (const auto &[tile, setup] : plans_[chip].routers) {
      TILEWRIGHT_TRY(topology_.chips[chip].port.start(tile));
      runningRouters_.push_back({chip, tile});
    }
  }
  return absl::OkStatus();
}

absl::Status Machine::startDispatchers(uint32_t ringBytes) {
  for (uint32_t chip = 0; chip < plans_.size(); ++chip) {
    const ChipPort &port = topology_.chips[chip].port;
    TILEWRIGHT_TRY_LET(rows, port.workerRows());
    workerRows_ = std::min(workerRows_, rows);
    std::optional<uint32_t> partner = topology_.partnerOf(chip);
    TILEWRIGHT_TRY(links_.emplace_back(port, plans_[chip].dispatcherTile, ringBytes)
                       .start(rows, partner ? std::optional(plans_[*partner].dispatcherTile) : std::nullopt));
  }
  return absl::OkStatus();
}

absl::Status Machine::check() {
  for (uint32_t chip = 0; chip < plans_.size(); ++chip) {
    const ChipPort &port = topology_.chips[chip].port;
    if (port.gateway())
      continue;
    TILEWRIGHT_TRY(port.read(plans_[chip].dispatcherTile, wormhole::ethernet::kGo).status());
    for (const auto &[tile, setup] : plans_[chip].routers) {
      TILEWRIGHT_TRY_LET(status, port.read(tile, wormhole::ethernet::kLinkStatus));
      if (status == wormhole::ethernet::kLinkTrained)
        continue;
      auto now = std::chrono::steady_clock::now();
      downSince_ = downSince_.value_or(now);
      if (now - *downSince_ < linkTimeout_)
        return absl::OkStatus();
      return absl::UnavailableError(fmt::format(
          "the link of Ethernet core {} on chip {} is down; check its cable, and try tt-exec --reset", tile, chip));
    }
  }
  downSince_.reset();
  return absl::OkStatus();
}

absl::Status Machine::stop() {
  for (Link &link : links_)
    TILEWRIGHT_TRY(link.stop());
  for (auto [chip, tile] : runningRouters_)
    TILEWRIGHT_TRY(
        topology_.chips[chip].port.write(tile, router::kSignalsAddress + offsetof(router::Signals, stop), 1));
  for (auto [chip, tile] : std::exchange(runningRouters_, {}))
    TILEWRIGHT_TRY(topology_.chips[chip].port.awaitExit(tile, "a router"));
  return absl::OkStatus();
}

} // namespace runtime
} // namespace tilewright
