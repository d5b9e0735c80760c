// Measures what the host spends on loading a binary and on enqueueing calls (docs/runtime.md).

#include "tilewright/runtime/Session.h"
#include "tilewright/simulator/Simulator.h"
#include "tilewright/tensor/Status.h"

#include "absl/cleanup/cleanup.h"
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <unistd.h>

namespace tilewright {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

/// All the time so far in simulators, which a card would not take from the host.
Clock::duration simulated;

template <typename Work>
auto simulate(Work work) {
  absl::Cleanup count = [start = Clock::now()] { simulated += Clock::now() - start; };
  return work();
}

class TimedCard final : public Backend {
public:
  explicit TimedCard(std::unique_ptr<Backend> machine) : machine_(std::move(machine)), card_(*machine_) {
    for (size_t index = 1; Backend *other = machine_->card(index); ++index)
      others_.push_back(std::make_unique<TimedCard>(*other));
  }
  explicit TimedCard(Backend &card) : card_(card) {}

  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    return simulate([&] { return card_.read(bar, offset, bytes); });
  }
  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    return simulate([&] { return card_.write(bar, offset, bytes); });
  }
  /// As the driver does, this gives each page its memory at once.
  absl::StatusOr<PinnedMemory> pin(size_t size) override {
    TILEWRIGHT_TRY_LET(memory, card_.pin(size));
    std::ranges::fill(memory.bytes, std::byte{});
    return memory;
  }
  absl::Status letRun() override {
    return simulate([&] { return card_.letRun(); });
  }
  bool hasTiming() const override { return true; }
  Backend *card(size_t index) override {
    return index == 0 ? this : index <= others_.size() ? others_[index - 1].get() : nullptr;
  }

private:
  std::unique_ptr<Backend> machine_;
  Backend &card_;
  std::vector<std::unique_ptr<TimedCard>> others_;
};

/// Collects the host's times for one step.
class Times {
public:
  void start() { start_ = Clock::now() - simulated; }
  void stop(int repeats = 1) { times_.emplace_back(Microseconds(Clock::now() - simulated - start_) / repeats); }
  double median() {
    std::ranges::sort(times_);
    return times_[times_.size() / 2].count();
  }

private:
  Clock::time_point start_;
  std::vector<Microseconds> times_;
};

/// A program with a buffer for each input and output.
struct Loaded {
  Device device;
  Program program;
  std::vector<Buffer> inputs, outputs;

  static absl::StatusOr<Loaded> from(const std::string &path, const Device &device) {
    TILEWRIGHT_TRY_LET(binary, readBinary(path));
    TILEWRIGHT_TRY_LET(program, device.load(binary));
    Loaded loaded{device, program};
    for (const Binding &input : program.inputs()) {
      TILEWRIGHT_TRY_LET(buffer, device.allocate(input));
      loaded.inputs.push_back(buffer);
    }
    for (const Binding &output : program.outputs()) {
      TILEWRIGHT_TRY_LET(buffer, output.isInPlace ? loaded.inputs[*findBinding(program.inputs(), output.feeds)]
                                                  : device.allocate(output));
      loaded.outputs.push_back(buffer);
    }
    return loaded;
  }

  absl::Status launch() const { return device.queue(0).launch(program, inputs, outputs).refusal(); }
};

absl::StatusOr<Device> open(const Target &target) {
  auto card = std::make_unique<TimedCard>(simulate([&] { return createSimulator(simulatorOptionsFor(target)); }));
  return Device::open(std::move(card), {.target = target});
}

absl::StatusOr<double> timeLoading(const std::string &path, const Target &target, Times &opening) {
  constexpr int kRounds = 5;
  Times times;
  for (int round = 0; round < kRounds; ++round) {
    opening.start();
    TILEWRIGHT_TRY_LET(device, open(target));
    opening.stop();
    times.start();
    TILEWRIGHT_TRY_LET(loaded, Loaded::from(path, device));
    TILEWRIGHT_TRY(loaded.launch());
    times.stop();
  }
  return times.median();
}

/// Nothing waits, so the launches never run. There are few enough for all to go into the ring.
template <typename Enqueue>
absl::StatusOr<double> timeEnqueueing(int calls, Enqueue enqueue) {
  constexpr int kRounds = 21;
  Times times;
  for (int round = 0; round < kRounds; ++round) {
    times.start();
    for (int call = 0; call < calls; ++call)
      TILEWRIGHT_TRY(enqueue());
    times.stop(calls);
  }
  return times.median();
}

absl::Status measure(const std::string &path) {
  TILEWRIGHT_TRY_LET(binary, readBinary(path));
  binary.shareWeightsOf({});
  std::string bare = std::filesystem::temp_directory_path() / fmt::format("host_costs-{}.ttb", getpid());
  TILEWRIGHT_TRY(writeBinary(bare, binary));
  absl::Cleanup remover = [&] { unlink(bare.c_str()); };
  Times opening;
  TILEWRIGHT_TRY_LET(withoutWeights, timeLoading(bare, binary.machine(), opening));
  TILEWRIGHT_TRY_LET(withWeights, timeLoading(path, binary.machine(), opening));

  TILEWRIGHT_TRY_LET(device, open(binary.machine()));
  TILEWRIGHT_TRY_LET(loaded, Loaded::from(bare, device));
  TILEWRIGHT_TRY_LET(launch, timeEnqueueing(20, [&] { return loaded.launch(); }));
  Session session(device, 1);
  std::vector<Tensor> inputs;
  for (const Binding &input : binary.inputs)
    session.set(input.name, inputs.emplace_back(Tensor::zeros(input.type, input.shape)));
  TILEWRIGHT_TRY_LET(call, timeEnqueueing(20, [&] { return session.enqueue(loaded.program).status(); }));
  auto withTransfers = [&]() -> absl::Status {
    for (size_t input = 0; input < inputs.size(); ++input)
      TILEWRIGHT_TRY(device.queue(0).write(loaded.inputs[input], inputs[input]));
    TILEWRIGHT_TRY(loaded.launch());
    for (const Buffer &output : loaded.outputs)
      TILEWRIGHT_TRY(device.queue(0).read(output).refusal());
    return absl::OkStatus();
  };
  TILEWRIGHT_TRY_LET(whole, timeEnqueueing(1, withTransfers));
  fmt::print("| {} | {:.1f} | {:.1f} ms | {:.1f} ms | {:.1f} ms | {:.2f} µs | {:.2f} µs | {:.1f} µs |\n", path,
             std::filesystem::file_size(path) / 1e6, opening.median() / 1000, withoutWeights / 1000, withWeights / 1000,
             launch, call, whole);
  return absl::OkStatus();
}

} // namespace
} // namespace tilewright

int main(int count, char **arguments) {
  std::puts(
      count < 2
          ? "usage: host_costs MODEL.ttb..."
          : "| Binary | MB | Opening | Loading | With weights | Queue::launch | Session::enqueue | With transfers |");
  for (int index = 1; index < count; ++index) {
    if (absl::Status status = tilewright::measure(arguments[index]); !status.ok()) {
      std::fprintf(stderr, "host_costs: error: %s\n", tilewright::messageOf(status).c_str());
      return 1;
    }
  }
  return count < 2 ? 2 : 0;
}
