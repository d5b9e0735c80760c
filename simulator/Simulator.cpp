#include "tilewright/simulator/Simulator.h"

#include "simulator/Fault.h"
#include "simulator/System.h"
#include "tilewright/target/Lookup.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include <optional>

namespace tilewright {
namespace simulator {
namespace {

/// What the cards of one system share.
struct Simulation {
  /// A fault leaves the system in the middle of something, so it is the answer to every later call too.
  template <typename Action>
  absl::Status attempt(Action action) {
    try {
      if (failure.ok())
        action();
    } catch (Fault &fault) {
      fault.locate("host");
      failure = absl::AbortedError("simulator: " + fault.message);
    }
    return failure;
  }

  std::optional<System> system;
  absl::Status failure;
  /// The device, and not the host, has broken a rule. The host may then still read what it has left.
  bool hasStopped = false;
};

class Card final : public Backend {
public:
  Card(std::shared_ptr<Simulation> simulation, size_t index) : simulation_(std::move(simulation)), index_(index) {
    for (size_t other = 1; index == 0 && simulation_->system && other < simulation_->system->cards().size(); ++other)
      others_.push_back(std::make_unique<Card>(simulation_, other));
  }

  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    Simulation afterwards;
    return (simulation_->hasStopped ? afterwards : *simulation_).attempt([&] {
      if (!bytes.empty())
        node().bars.read(bar, offset, {reinterpret_cast<uint8_t *>(bytes.data()), bytes.size()});
    });
  }

  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    return simulation_->attempt([&] {
      if (!bytes.empty())
        node().bars.write(bar, offset, {reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()});
    });
  }

  absl::StatusOr<PinnedMemory> pin(size_t size) override {
    PinnedMemory pinned;
    absl::Status status = simulation_->attempt([&] {
      auto [bytes, address] = node().chip.host().pin(size);
      pinned = {{reinterpret_cast<std::byte *>(bytes.data()), bytes.size()}, address};
    });
    if (!status.ok())
      return status;
    return pinned;
  }

  absl::Status letRun() override {
    return simulation_->attempt([this] {
      simulation_->hasStopped = true;
      simulation_->system->run();
      simulation_->hasStopped = false;
    });
  }

  bool hasTiming() const override { return !simulation_->system || simulation_->system->keepsTime(); }
  bool isAtRest() const override { return simulation_->system && simulation_->system->isAtRest(); }

  bool tolerateNocRaces() override {
    if (simulation_->system)
      simulation_->system->tolerateNocRaces();
    return true;
  }

  std::optional<Traffic> traffic() const override {
    if (!simulation_->system)
      return std::nullopt;
    return simulation_->system->traffic();
  }

  Backend *card(size_t index) override {
    return index == 0 ? this : index <= others_.size() ? others_[index - 1].get() : nullptr;
  }

  std::vector<UnitSample> takeSamples() override {
    return simulation_->system && hasTiming() ? simulation_->system->takeSamples() : std::vector<UnitSample>();
  }

private:
  Node &node() { return *simulation_->system->cards()[index_]; }

  std::shared_ptr<Simulation> simulation_;
  size_t index_;
  std::vector<std::unique_ptr<Card>> others_;
};

} // namespace
} // namespace simulator

SimulatorOptions simulatorOptionsFor(const Target &target) {
  SimulatorOptions options{.mesh = target.mesh};
  if (const char *path = std::getenv("TILEWRIGHT_ETHERNET_FIRMWARE"))
    options.ethernetFirmware = path;
  if (target.chip.workerRows < wormhole::kWorkerRowsN150)
    options.harvestingMask |= 1;
  return options;
}

absl::StatusOr<SimulatorOptions> parseSimulatorOptions(std::string_view list, const Target &target) {
  constexpr uint32_t kLongestLinkDelay = 2000, kMostThreads = 1024;
  std::optional<Target> named;
  std::optional<uint32_t> seed, threads;
  bool garbage = false;
  for (absl::string_view item : absl::StrSplit(absl::string_view(list.data(), list.size()), ',')) {
    if (item == "garbage") {
      garbage = true;
    } else if (item == "fast") {
      threads = 0;
    } else if (absl::ConsumePrefix(&item, "fast=")) {
      if (!absl::SimpleAtoi(item, &threads.emplace()) || threads == 0U || threads > kMostThreads)
        return absl::InvalidArgumentError(fmt::format("fast takes from 1 to {} threads, as in fast=4", kMostThreads));
    } else if (item == "jitter" || absl::ConsumePrefix(&item, "jitter=")) {
      if (!absl::SimpleAtoi(item, &seed.emplace()))
        return absl::InvalidArgumentError("jitter takes a seed from 0 to 4294967295, as in jitter=7");
    } else {
      absl::StatusOr<Target> found = findTarget({item.data(), item.size()});
      if (!found.ok())
        return absl::Status(found.status().code(), std::string(found.status().message()) +
                                                       "; the other options are fast, garbage and jitter=SEED");
      if (std::exchange(named, *found))
        return absl::InvalidArgumentError("more than one target is named");
    }
  }
  if (threads && seed)
    return absl::InvalidArgumentError("jitter needs timing, which fast leaves out");
  SimulatorOptions options = simulatorOptionsFor(named.value_or(target));
  options.garbage = garbage;
  options.fast = threads.has_value();
  options.threads = threads.value_or(0);
  options.jitter = seed.has_value();
  options.seed = seed.value_or(0);
  options.longestLinkDelay = seed ? kLongestLinkDelay : 0;
  return options;
}

std::unique_ptr<Backend> createSimulator(const SimulatorOptions &options) {
  auto simulation = std::make_shared<simulator::Simulation>();
  simulation->attempt([&] { simulation->system.emplace(options); }).IgnoreError();
  return std::make_unique<simulator::Card>(std::move(simulation), 0);
}

} // namespace tilewright
