#include "tilewright/runtime/Device.h"

#include "runtime/adder/Adder.h"
#include "test/runtime/Support.h"
#include "tilewright/simulator/Simulator.h"

#include <random>
#include <thread>

namespace tilewright {
namespace {

using namespace adder;

/// Runs on the built-in simulator, and on ttsim if TTSIM_LIB names it.
class DeviceTest : public testing::TestWithParam<std::string> {
protected:
  /// The rings are small, so that transfers are cut up and wrap around.
  static Device open(DeviceOptions options = {.ringBytes = 16384}) {
    return valueOf(Device::open(GetParam(), options));
  }

  static Tensor sum(const Device &device, const Program &program, const Tensor &input) {
    return valueOf(device.call(program, {&input, 1})).outputs.at(0);
  }
};

std::vector<std::string> deviceNames() {
  std::vector<std::string> names = {"sim", "sim:fast=3"};
  if (const char *path = std::getenv("TTSIM_LIB"); path && *path)
    names.push_back(std::string("ttsim:") + path);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, DeviceTest, testing::ValuesIn(deviceNames()), [](const auto &info) {
  return info.param.starts_with("sim:") ? "fast" : info.param.substr(0, info.param.find(':'));
});

TEST_P(DeviceTest, BuffersKeepEveryTypeAndShape) {
  Device device = open();
  std::mt19937 random(1);
  for (ElementType type : {ElementType::F32, ElementType::I8, ElementType::U16, ElementType::I64})
    for (auto [rows, columns] : {std::pair{1, 1}, {0, 5}, {33, 19}, {70, 150}}) {
      Tensor tensor = Tensor::zeros(type, {rows, columns});
      for (std::byte &byte : tensor.bytes)
        byte = static_cast<std::byte>(random());
      Buffer buffer = valueOf(device.allocate(matrixBinding("x", type, rows, columns)));
      ASSERT_TRUE(succeeds(device.queue(1).write(buffer, tensor)));
      EXPECT_EQ(valueOf(device.queue(1).read(buffer).get()), tensor);
    }
}

TEST_P(DeviceTest, OneLoadServesManyCalls) {
  Device device = open({});
  Program program = valueOf(device.load(makeBinary(ramp(290, 260, 5, 2))));
  for (int32_t first : {0, -77, 1000})
    EXPECT_EQ(sum(device, program, ramp(290, 260, first)), ramp(290, 260, first + 5, 3));
  EXPECT_EQ(device.counters().launches, 3U);
}

TEST_P(DeviceTest, RunsABinaryOfTheFirstVersion) {
  Device device = open();
  Program program = valueOf(device.load(valueOf(readBinary(VERSION1_BINARY))));
  EXPECT_EQ(sum(device, program, ramp(2, 3, 1)), ramp(2, 3, 11, 11));
}

TEST_P(DeviceTest, ProgramsTakeTurns) {
  Device device = open();
  Program small = valueOf(device.load(makeBinary(ramp(3, 3, 10, 0), 1, 1)));
  Program large = valueOf(device.load(makeBinary(ramp(64, 100, 20, 0), 2, 3)));
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(sum(device, small, ramp(3, 3, round)), ramp(3, 3, round + 10));
    EXPECT_EQ(sum(device, large, ramp(64, 100, round)), ramp(64, 100, round + 20));
  }
}

TEST_P(DeviceTest, EventsOrderTheQueues) {
  Device device = open();
  Program program = valueOf(device.load(makeBinary(ramp(64, 96, 1, 0), 2, 2)));
  Buffer input = valueOf(device.allocate(program.inputs()[0]));
  Buffer output = valueOf(device.allocate(program.outputs()[0]));
  Queue compute = device.queue(0);
  Queue transfer = device.queue(1);

  // Every round reuses both buffers, and the host waits only after the last.
  std::vector<Future<Tensor>> results;
  for (int round = 0; round < 4; ++round) {
    ASSERT_TRUE(succeeds(transfer.write(input, ramp(64, 96, 100 * round))));
    ASSERT_TRUE(succeeds(compute.wait(transfer.record())));
    std::ignore = compute.launch(program, {&input, 1}, {&output, 1});
    ASSERT_TRUE(succeeds(transfer.wait(compute.record())));
    results.push_back(transfer.read(output));
  }
  ASSERT_TRUE(succeeds(transfer.record().wait()));
  for (int round = 0; round < 4; ++round)
    EXPECT_EQ(valueOf(results[round].get()), ramp(64, 96, 100 * round + 1));
}

TEST_P(DeviceTest, OneQueueMovesDataWhileTheOtherRunsAProgram) {
  Device device = open();
  Program program = valueOf(device.load(makeBinary(ramp(1, 1, 2), 1, 1)));
  Buffer input = valueOf(device.allocate(program.inputs()[0]));
  Buffer output = valueOf(device.allocate(program.outputs()[0]));
  ASSERT_TRUE(succeeds(device.queue(0).write(input, ramp(1, 1, kEndless))));
  ASSERT_TRUE(succeeds(device.queue(0).finish()));

  // Only the other queue's write can end this launch.
  Future<LaunchReport> launch = device.queue(0).launch(program, {&input, 1}, {&output, 1});
  EXPECT_EQ(valueOf(device.queue(1).read(input).get()), ramp(1, 1, kEndless));
  ASSERT_TRUE(succeeds(device.queue(1).write(input, ramp(1, 1, 40))));
  ASSERT_TRUE(succeeds(launch.get().status()));
  EXPECT_EQ(valueOf(device.queue(0).read(output).get()), ramp(1, 1, 42));
}

TEST_P(DeviceTest, ThreadsShareADevice) {
  Device device = open();
  Program program = valueOf(device.load(makeBinary(ramp(40, 40, 7, 0), 2, 1)));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread)
    threads.emplace_back([&, thread] {
      for (int32_t first = 10 * thread; first < 10 * thread + 3; ++first)
        EXPECT_EQ(sum(device, program, ramp(40, 40, first)), ramp(40, 40, first + 7));
    });
}

TEST_P(DeviceTest, AFaultFailsOnlyItsLaunch) {
  Device device = open();
  Program program = valueOf(device.load(makeBinary(ramp(1, 96, 1, 0), 2, 2)));
  Tensor faulty = ramp(1, 96, 0);
  faulty.elements<int32_t>()[64] = kFaulty;
  EXPECT_TRUE(failsWith(device.call(program, {&faulty, 1}).status(), "tile 2 is faulty"));
  EXPECT_EQ(sum(device, program, ramp(1, 96, 0)), ramp(1, 96, 1));
}

TEST_P(DeviceTest, AnEndlessProgramTimesOut) {
  Device device = open({.timeout = std::chrono::seconds(1)});
  Program program = valueOf(device.load(makeBinary(ramp(1, 1, 0), 1, 1)));
  Tensor endless = ramp(1, 1, kEndless);
  EXPECT_TRUE(failsWith(device.call(program, {&endless, 1}).status(), "did not finish a launch on queue 0 within 1 s"));
  EXPECT_TRUE(failsWith(device.queue(1).record().wait(), "did not finish a launch"));
}

TEST(SimulatedDevice, ALaunchWhoseWorkersStopSilentlyFailsAtOnce) {
  for (const char *name : {"sim", "sim:fast=3"}) {
    Device device = valueOf(Device::open(name));
    Program program = valueOf(device.load(makeBinary(ramp(1, 1, 0), 1, 1)));
    Tensor silent = ramp(1, 1, kSilent);
    EXPECT_TRUE(failsWith(device.call(program, {&silent, 1}).status(), "every worker has stopped"));
  }
}

TEST(SimulatedDevice, JitterChangesCyclesButNotBits) {
  auto run = [](const char *name) {
    Device device = valueOf(Device::open(name));
    Program program = valueOf(device.load(makeBinary(ramp(96, 96, 5), 2, 2)));
    Tensor input = ramp(96, 96, 1);
    return valueOf(device.call(program, {&input, 1}));
  };
  auto plain = run("sim"), first = run("sim:jitter=1"), again = run("sim:jitter=1");
  auto second = run("sim:n150,garbage,jitter=2");
  EXPECT_TRUE(first.outputs == plain.outputs && second.outputs == plain.outputs);
  EXPECT_EQ(first.report.cycles, again.report.cycles);
  EXPECT_GT(first.report.cycles, plain.report.cycles);
  EXPECT_NE(first.report.cycles, second.report.cycles);
  EXPECT_TRUE(failsWith(Device::open("sim:jitter=x").status(), "jitter takes a seed"));
  EXPECT_TRUE(failsWith(Device::open("sim:n150,n300").status(), "more than one target"));
}

TEST_P(DeviceTest, MemoryReturnsWhenItsLastUserGoes) {
  Device device = open();
  Binding half = matrixBinding("half", ElementType::F32, 1 << 15, 3 << 14);
  std::optional<Buffer> first = valueOf(device.allocate(half));
  EXPECT_TRUE(failsWith(device.allocate(half).status(), "tensor 'half': too large for the device"));
  first.reset();
  EXPECT_TRUE(succeeds(device.allocate(half).status()));
}

TEST_P(DeviceTest, AFutureOutlivesItsDeviceAndBuffer) {
  auto start = [] {
    Device device = open();
    Buffer buffer = valueOf(device.allocate(matrixBinding("x", ElementType::I32, 5, 5)));
    EXPECT_TRUE(succeeds(device.queue(0).write(buffer, ramp(5, 5, 1))));
    return device.queue(0).read(buffer);
  };
  EXPECT_EQ(valueOf(start().get()), ramp(5, 5, 1));
}

TEST_P(DeviceTest, RefusesWhatDoesNotFitTheProgram) {
  Device device = open();
  Program program = valueOf(device.load(makeBinary(ramp(2, 3, 0), 1, 1)));
  Buffer right = valueOf(device.allocate(program.inputs()[0]));
  Buffer wrong = valueOf(device.allocate(matrixBinding("y", ElementType::I32, 3, 2)));
  Queue queue = device.queue(0);
  auto launch = [&](const std::vector<Buffer> &inputs, const std::vector<Buffer> &outputs) {
    return queue.launch(program, inputs, outputs).get().status();
  };
  EXPECT_TRUE(failsWith(queue.write(right, ramp(3, 2, 0)), "'x' must be i32[2, 3], not i32[3, 2]"));
  EXPECT_TRUE(failsWith(launch({}, {right}), "the number of input buffers is 0"));
  EXPECT_TRUE(failsWith(launch({right}, {wrong}), "output 'sum' needs a buffer of i32[2, 3]"));
  EXPECT_TRUE(failsWith(launch({right}, {right}), "needs a buffer of its own"));
  EXPECT_TRUE(failsWith(device.call(program, {}).status(), "the number of inputs is 0"));
  EXPECT_EQ(device.counters().launches, 0U);
}

TEST(SimulatedDevice, RefusesAnotherArchitecture) {
  Binary binary = makeBinary(ramp(1, 1, 0));
  binary.architecture = static_cast<Architecture>(kArchitectures.size());
  EXPECT_TRUE(failsWith(valueOf(Device::open(createSimulator({}))).load(binary).status(), "architecture"));
}

TEST(SimulatedDevice, HarvestingLimitsTheGrid) {
  Device device = valueOf(Device::open(createSimulator({.harvestingMask = 0b1010, .garbage = true})));
  EXPECT_TRUE(
      failsWith(device.load(makeBinary(ramp(1, 1, 0))).status(), "needs 8 x 9 workers, but the device has 8 x 8"));
  Program program = valueOf(device.load(makeBinary(ramp(256, 256, 1, 0), 8, 8)));
  Tensor input = ramp(256, 256, 0);
  EXPECT_EQ(valueOf(device.call(program, {&input, 1})).outputs.at(0), ramp(256, 256, 1));
}

TEST(SimulatedDevice, CountsOnlyTheWorkOfALaunch) {
  auto measure = [](int64_t tiles) {
    Device device = valueOf(Device::open("sim"));
    Tensor input = ramp(32, 32 * tiles, 0);
    CallResult result = valueOf(device.call(valueOf(device.load(makeBinary(input, 1, 1))), {&input, 1}));
    EXPECT_EQ(device.counters().traffic.value().dramBytes, 3 * input.bytes.size());
    return static_cast<double>(result.report.cycles.value());
  };
  EXPECT_NEAR(measure(16) / measure(8), 2, 0.05);
}

TEST(SimulatedDevice, RefusesWhatBelongsToAnother) {
  Device first = valueOf(Device::open("sim"));
  Device second = valueOf(Device::open("sim"));
  Program program = valueOf(first.load(makeBinary(ramp(1, 1, 0), 1, 1)));
  Buffer buffer = valueOf(first.allocate(program.inputs()[0]));
  Tensor input = ramp(1, 1, 0);
  EXPECT_TRUE(failsWith(second.call(program, {&input, 1}).status(), "the program belongs to another device"));
  EXPECT_TRUE(failsWith(second.queue(0).read(buffer).get().status(), "the buffer belongs to another device"));
  EXPECT_TRUE(failsWith(second.queue(0).wait(first.queue(1).record()), "the event belongs to another device"));
}

TEST(DeviceNames, BadOnesAreRefused) {
  EXPECT_TRUE(failsWith(Device::open("gpu").status(), "unknown device 'gpu'"));
  EXPECT_TRUE(failsWith(Device::open("pcie:x").status(), "unknown device 'pcie:x'"));
  EXPECT_TRUE(failsWith(Device::open("ttsim:/no/such.so").status(), "cannot load ttsim"));
}

} // namespace
} // namespace tilewright
