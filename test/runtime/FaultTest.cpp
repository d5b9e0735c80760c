// Every way in which a device can fail while it works.

#include "runtime/Isolated.h"
#include "test/runtime/Job.h"
#include "tilewright/target/Lookup.h"

#include <random>

namespace tilewright {
std::span<const std::byte> multicasterImage();
} // namespace tilewright

namespace tilewright::runtime {
namespace {

using namespace adder;
using namespace wormhole;

constexpr int kMoments = 100;

struct Fault {
  std::string_view error;
  std::function<void()> strike, recover;
};

/// Strikes between two random accesses to the card, and then expects the same job to run right.
void injectAtRandom(SimulatedDriver &driver, const Job &job, const DeviceOptions &options, const Fault &fault) {
  std::mt19937 random(1);
  for (int moment = 0; moment <= kMoments && !testing::Test::HasFailure(); ++moment) {
    std::optional device = openCard(driver, options);
    uint32_t steps = 0;
    driver.onStep = [&] { ++steps; };
    EXPECT_EQ(job.run(*device), 0) << "after moment " << moment;
    driver.onStep = [&, left = random() % (steps - steps / 8)]() mutable {
      if (left-- == 0)
        fault.strike();
    };
    EXPECT_GT(job.run(*device, fault.error), 0) << "at moment " << moment;
    driver.onStep = [] {};
    device.reset();
    fault.recover();
  }
}

TEST(Faults, ACardThatReadsAllOnes) {
  SimulatedDriver driver;
  injectAtRandom(
      driver, Job::adding(), {},
      {"reads all ones", [&] { driver.hasVanished = true; }, [&] { EXPECT_TRUE(succeeds(resetPcie(driver, 0))); }});
}

TEST(Faults, ADeadLink) {
  Target target = valueOf(findTarget("n300"));
  SimulatedDriver driver(simulatorOptionsFor(target));
  auto cut = [&] {
    driver.poke(ethernet::tile(8), ethernet::kLinkStatus, 0);
    driver.isFrozen = true;
  };
  injectAtRandom(
      driver, Job::gathering(target), {.linkTimeout = {}, .target = target},
      {"the link of Ethernet core 8 on chip 0 is down", cut, [&] { EXPECT_TRUE(succeeds(resetPcie(driver, 0))); }});
}

TEST(Faults, ALinkGetsTimeToRetrain) {
  Target target = valueOf(findTarget("n300"));
  SimulatedDriver driver(simulatorOptionsFor(target));
  Device device = openCard(driver, {.target = target});
  driver.poke(ethernet::tile(8), ethernet::kLinkStatus, 0);
  EXPECT_EQ(Job::gathering(target, 20).run(device), 0);
}

void gatherWhileLinksDrop(std::string_view name, uint32_t tiles) {
  Target target = valueOf(findTarget(name));
  SimulatorOptions machine = simulatorOptionsFor(target);
  machine.linkDropPeriod = 8;
  Device device = valueOf(Device::open(createSimulator(machine), {.target = target}));
  EXPECT_EQ(Job::gathering(target, tiles).run(device), 0);
}

TEST(Faults, ALinkThatDropsInASmallExchangeIsRetrained) { gatherWhileLinksDrop("n300", 1); }
TEST(Faults, ALinkThatDropsInALargeExchangeIsRetrained) { gatherWhileLinksDrop("n300", 60); }
TEST(Faults, LinksThatDropUnderPassingPacketsAreRetrained) { gatherWhileLinksDrop("t3000", 12); }

TEST(Faults, AnInterruptionLeavesTheCardClean) {
  SimulatedDriver driver;
  std::atomic<bool> isInterrupted = false;
  injectAtRandom(driver, Job::adding(), {.interruption = &isInterrupted},
                 {"interrupted", [&] { isInterrupted = true; }, [&] { isInterrupted = false; }});
}

Binary multicasterFor(const Job &job) {
  Binary binary = makeBinary(job.input, 1, 1);
  binary.segments[0].bytes.assign(multicasterImage().begin(), multicasterImage().end());
  binary.symbols.clear();
  return binary;
}

TEST(Faults, TheOtherQueuesLaunchDoesNotMulticastIntoAProgramThatNeverEnds) {
  Job job = Job::adding();
  SimulatedDriver driver;
  std::atomic<bool> isInterrupted = false;
  Device device = openCard(driver, {.interruption = &isInterrupted});
  Program endless = valueOf(device.load(multicasterFor(job))), next = valueOf(device.load(job.binary));
  Buffer input = valueOf(device.allocate(next.inputs()[0])), output = valueOf(device.allocate(next.outputs()[0]));
  ASSERT_TRUE(succeeds(device.queue(0).finish()));
  static_cast<void>(device.queue(0).launch(endless, {&input, 1}, {&output, 1}));
  letTimePass(driver);
  driver.onStep = [&, steps = 40]() mutable { isInterrupted = --steps < 0; };
  EXPECT_TRUE(failsWith(device.queue(1).launch(next, {&input, 1}, {&output, 1}).get().status(), "interrupted"));
  driver.onStep = [] {};
  EXPECT_TRUE(succeeds(driver.brokenRule));
}

TEST(Faults, AnInterruptionLetsALinkedMulticastEnd) {
  Job job = Job::adding();
  Binary binary = multicasterFor(job);
  SimulatedDriver driver;
  for (int steps : {40, 41, 42}) {
    std::atomic<bool> isInterrupted = false;
    Device device = openCard(driver, {.interruption = &isInterrupted});
    Program program = valueOf(device.load(binary));
    driver.onStep = [&] { isInterrupted = --steps < 0; };
    EXPECT_TRUE(failsWith(device.call(program, {&job.input, 1}).status(), "interrupted"));
    driver.onStep = [] {};
  }
  EXPECT_EQ(job.run(openCard(driver)), 0);
  EXPECT_TRUE(succeeds(driver.brokenRule));
}

TEST(Faults, TheDriverCleansUpAfterADeadProcess) {
  SimulatedDriver driver;
  auto restart = [&] {
    driver.ignoresProcess = false;
    for (int turn = 0; turn < 1000 && driver.peek(ethernet::tile(0), ethernet::kGo); ++turn)
      driver.pause({});
  };
  injectAtRandom(driver, Job::adding(), {}, {"reads all ones", [&] { driver.ignoresProcess = true; }, restart});
}

/// A launch that traps, among ones that do not.
void trapAtRandom(const std::string &name, std::string_view error) {
  std::mt19937 random(2);
  Job job = Job::adding();
  for (int moment = 0; moment < kMoments && !testing::Test::HasFailure(); ++moment) {
    Device device = valueOf(Device::open(name, {.ringBytes = 16384}));
    EXPECT_EQ(job.run(device), 0);
    Session session(device, random() % 2);
    Tensor input = job.input;
    input.elements<int32_t>()[random() % 2 * kTileSide] = kTrapping;
    Program trapping = valueOf(device.load(job.binary));
    std::optional<PendingCall> trapped;
    job.run(device, error, [&] {
      session.set("x", job.input);
      for (uint32_t before = random() % 5; before > 0; --before)
        valueOf(session.enqueue(trapping));
      session.set("x", input);
      trapped = valueOf(session.enqueue(trapping));
    });
    EXPECT_TRUE(failsWith(trapped->get().status(), error));
  }
}

TEST(Faults, ATrappedCore) { trapAtRandom("sim", "0x00100073"); }

TEST(Faults, ATrappedCoreOnAnotherThread) { trapAtRandom("sim:fast=3", "0x00100073"); }

TEST(Faults, ATtsimThatExits) {
  const char *path = std::getenv("TTSIM_LIB");
  if (!path || !*path)
    GTEST_SKIP() << "TTSIM_LIB is not set";
  trapAtRandom(std::string("ttsim:") + path, "ttsim stopped: ");
}

TEST(Faults, AChildThatExitsLeavesItsLastWords) {
  struct Quitter final : Backend {
    absl::Status read(unsigned, uint64_t, absl::Span<std::byte>) override { return absl::NotFoundError("no BAR"); }
    absl::Status write(unsigned, uint64_t, absl::Span<const std::byte>) override { return absl::OkStatus(); }
    absl::StatusOr<PinnedMemory> pin(size_t) override { return PinnedMemory(); }
    absl::Status letRun() override {
      std::printf("farewell");
      std::exit(3);
    }
    bool hasTiming() const override { return false; }
  };
  auto child = valueOf(isolate("it", 4096, std::chrono::minutes(1), [](auto) { return std::make_unique<Quitter>(); }));
  EXPECT_TRUE(failsWith(child->read(0, 0, {}), "no BAR"));
  EXPECT_TRUE(failsWith(child->letRun(), "it stopped: farewell"));
  EXPECT_TRUE(failsWith(child->write(0, 0, {}), "it stopped: farewell"));
}

TEST(Faults, AStallSaysWhoWaitsForWhom) {
  SimulatedDriver driver;
  Device device = openCard(driver, {.timeout = std::chrono::milliseconds(300)});
  Buffer buffer = valueOf(device.allocate(matrixBinding("x", ElementType::I32, 1, 1)));
  driver.isFrozen = true;
  Future<Tensor> read = device.queue(0).read(buffer);
  ASSERT_TRUE(succeeds(device.queue(1).wait(device.queue(0).record())));
  EXPECT_TRUE(failsWith(device.queue(1).finish(),
                        "did not finish a transfer on queue 0 within 0.3 s, and queue 1 waits for that"));
  driver.isFrozen = false;
}

} // namespace
} // namespace tilewright::runtime
