#include "tilewright/simulator/Simulator.h"

#include "simulator/Fault.h"
#include "simulator/HostInterface.h"

#include <optional>

namespace tilewright {
namespace simulator {
namespace {

/// Brings letRun back to a host that watches the time, or a word on the device, within milliseconds.
constexpr uint32_t kEventsPerRun = 4096;

class Simulator final : public Backend {
public:
  explicit Simulator(const SimulatorOptions &options) {
    attempt([&] {
      chip_.emplace(events_, options.harvestingMask, options.garbage);
      bars_.emplace(*chip_);
    }).IgnoreError();
  }

  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    return attempt([&] {
      if (!bytes.empty())
        bars_->read(bar, offset, {reinterpret_cast<uint8_t *>(bytes.data()), bytes.size()});
    });
  }

  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    return attempt([&] {
      if (!bytes.empty())
        bars_->write(bar, offset, {reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()});
    });
  }

  absl::StatusOr<PinnedMemory> pin(size_t size) override {
    PinnedMemory pinned;
    absl::Status status = attempt([&] {
      auto [bytes, address] = chip_->host().pin(size);
      pinned = {{reinterpret_cast<std::byte *>(bytes.data()), bytes.size()}, address};
    });
    if (!status.ok())
      return status;
    return pinned;
  }

  absl::Status letRun() override {
    return attempt([this] {
      // The host has seen all that happened, has woken nobody, and still waits.
      if (events_.empty())
        if (std::string deadlock = chip_->describeDeadlock(); !deadlock.empty())
          throw Fault{deadlock, true};
      for (uint32_t fired = 0; fired < kEventsPerRun && !events_.empty() && !chip_->host().takeNews(); ++fired)
        events_.fireNext();
    });
  }

  bool hasTiming() const override { return true; }

  std::optional<Traffic> traffic() const override {
    if (!chip_)
      return std::nullopt;
    return Traffic{.dramBytes = chip_->traffic().dramBytes,
                   .nocBytes = chip_->traffic().bytes,
                   .accumulatorErrata = chip_->accumulatorErrata()};
  }

private:
  /// A fault leaves the chip in the middle of something, so it is the answer to every later call too.
  template <typename Action>
  absl::Status attempt(Action action) {
    try {
      if (failure_.ok())
        action();
    } catch (Fault &fault) {
      fault.locate("host");
      failure_ = absl::AbortedError("simulator: " + fault.message);
    }
    return failure_;
  }

  EventQueue events_;
  std::optional<Chip> chip_;
  std::optional<HostInterface> bars_;
  absl::Status failure_;
};

} // namespace
} // namespace simulator

std::unique_ptr<Backend> createSimulator(const SimulatorOptions &options) {
  return std::make_unique<simulator::Simulator>(options);
}

} // namespace tilewright
