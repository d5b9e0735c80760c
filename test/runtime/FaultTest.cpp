// Cards, whose system calls the simulator answers, and every way in which a device can fail.

#include "runtime/Isolated.h"
#include "runtime/adder/Adder.h"
#include "runtime/pcie/Pcie.h"
#include "test/runtime/Exchanger.h"
#include "test/runtime/SimulatedDriver.h"
#include "test/runtime/Support.h"
#include "tilewright/chip/ArcStart.h"
#include "tilewright/runtime/Session.h"

#include <random>

namespace tilewright::runtime {
namespace {

using namespace adder;
using namespace wormhole;

constexpr int kMoments = 100;

Device openCard(SimulatedDriver &driver, DeviceOptions options = {}) {
  options.ringBytes = 16384;
  return valueOf(Device::open(valueOf(openPcie(driver, 0, options.target.mesh.chips() > 1)), options));
}

/// A program, and an input with the output that it must give.
struct Job {
  Binary binary;
  Tensor input, output;

  static Job adding() { return {makeBinary(ramp(32, 64, 1, 0), 2, 1), ramp(32, 64, 0), ramp(32, 64, 1)}; }

  static Job gathering(const Target &target) {
    using namespace exchanger;
    Binding input = tilesOnEachChip("x", target.mesh, 1, TileFormat::Float32);
    Binding output = tilesOnEachChip("y", target.mesh, target.mesh.chips(), TileFormat::Float32);
    std::array jobs{allGather(MeshAxes::Both, 1, TileFormat::Float32)};
    Tensor x = randomTensor(input, 1);
    return {exchanger::makeBinary(target, jobs, input, output), x,
            expectedOutput(target.mesh, jobs, x, randomTensor(output, 2))};
  }

  /// Enqueues three calls on each queue. Each must give the output, or fail with `error`; returns how many failed.
  int run(
      const Device &device, std::string_view error = "no error", const std::function<void()> &loaded = [] {}) const {
    absl::StatusOr<Program> program = device.load(binary);
    if (!program.ok()) {
      EXPECT_TRUE(failsWith(program.status(), error));
      return 1;
    }
    loaded();
    std::vector<PendingCall> calls;
    for (unsigned queue : {0, 1}) {
      Session session(device, queue);
      session.set("x", input);
      for (int call = 0; call < 3; ++call)
        calls.push_back(valueOf(session.enqueue(*program, std::array<size_t, 1>{0})));
    }
    int failures = 0;
    for (const PendingCall &call : calls) {
      absl::StatusOr<CallResult> result = call.get();
      failures += !result.ok();
      EXPECT_TRUE(result.ok() ? testing::AssertionResult(result->outputs[0] == output)
                              : failsWith(result.status(), error));
    }
    return failures;
  }
};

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
      driver, Job::gathering(target), {.target = target},
      {"the link of Ethernet core 8 on chip 0 is down", cut, [&] { EXPECT_TRUE(succeeds(resetPcie(driver, 0))); }});
}

TEST(Faults, AnInterruptionLeavesTheCardClean) {
  SimulatedDriver driver;
  std::atomic<bool> isInterrupted = false;
  injectAtRandom(driver, Job::adding(), {.interruption = &isInterrupted},
                 {"interrupted", [&] { isInterrupted = true; }, [&] { isInterrupted = false; }});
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

TEST(Cards, AreTakenForOneProcessAndAtFullSpeed) {
  SimulatedDriver driver({.harvestingMask = 0b1010});
  EXPECT_EQ(valueOf(valueOf(listCards(driver)).at(0).description), "Wormhole at 0000:01:00.0, tt-kmd 2.9.0");
  std::optional device = openCard(driver);
  EXPECT_EQ(device->workerRows(), 8U);
  EXPECT_TRUE(driver.runsFast);
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "pcie:0: the card is in use"));
  EXPECT_TRUE(failsWith(valueOf(listCards(driver)).at(0).description.status(), "in use"));
  EXPECT_TRUE(failsWith(resetPcie(driver, 0), "in use"));
  device.reset();
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
}

TEST(Cards, AreWokenAsTheVendorWakesThem) {
  SimulatedDriver driver;
  int untrained = 2;
  driver.onLoad = [&](uint64_t offset, uint32_t word) {
    return offset == arc::kAnswer && driver.arcMessages.back() == arc::kAskIfDramIsTrained && untrained-- > 0 ? 0
                                                                                                              : word;
  };
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
  EXPECT_THAT(driver.arcMessages, testing::ElementsAre(0x57, 0xBA, 0x58, 0x58, 0x58, 0x52, 0x54));
}

TEST(Cards, SayWhatTheirFirmwareRefuses) {
  SimulatedDriver driver;
  auto openIf = [&](uint32_t code, uint32_t status) {
    driver.onLoad = [&, code, status](uint64_t offset, uint32_t word) {
      return offset == arc::kMessage && word == code ? status : word;
    };
    return Device::open(valueOf(openPcie(driver, 0, false))).status();
  };
  EXPECT_TRUE(failsWith(openIf(arc::kGetHarvesting, arc::kUnknownMessage), "does not know message 0x57"));
  EXPECT_TRUE(failsWith(openIf(arc::kGoBusy, 3 << 16 | arc::kGoBusy), "fails message 0x52 with code 3"));
  EXPECT_TRUE(succeeds(openIf(arc::kAskIfDramIsTrained, arc::kUnknownMessage)));
}

TEST(Cards, RecoverFromAnUnfinishedReset) {
  SimulatedDriver driver;
  driver.isResetting = true;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "a reset is unfinished, so try tt-exec --reset"));
  EXPECT_TRUE(succeeds(resetPcie(driver, 0)));
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
}

TEST(Cards, FormAMesh) {
  Target target = valueOf(findTarget("t3000"));
  SimulatedDriver driver(simulatorOptionsFor(target));
  EXPECT_EQ(Job::gathering(target).run(openCard(driver, {.target = target})), 0);
}

TEST(Cards, SayWhatIsMissing) {
  SimulatedDriver driver;
  driver.hasIommu = false;
  EXPECT_TRUE(failsWith(Device::open(valueOf(openPcie(driver, 0, false))).status(), "reserve a 1 GiB hugepage"));
  driver.hasHugePages = true;
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
  driver.hasVanished = true;
  EXPECT_TRUE(failsWith(Device::open(valueOf(openPcie(driver, 0, false))).status(), "reads all ones"));
  EXPECT_TRUE(failsWith(openPcie(driver, 3, false).status(), "pcie:3: there is no such card; the numbers are 0"));
  driver.minorRelease = 3;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "install tt-kmd 2.4 or later"));
  driver.deviceId = 0xB140;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "1e52:b140, is not a Wormhole"));
  driver.openError = EACCES;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "udev rule"));
  driver.isInstalled = false;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "modprobe tenstorrent"));
  EXPECT_TRUE(failsWith(listCards(driver).status(), "modprobe tenstorrent"));
}

} // namespace
} // namespace tilewright::runtime
