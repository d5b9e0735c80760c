// Stopping a compiled program, whose coprocessor and multicasts are in the middle of their work.

#include "test/runtime/Job.h"
#include "tools/tt-exec/self-test/Programs.h"
#include "tools/tt-exec/self-test/Trial.h"

#include <random>

namespace tilewright::runtime {
namespace {

/// Interrupts a call between two random accesses to the card, and expects the next process's call to be right.
void interruptAtRandom(const exec::Trial &trial, const Tensor &expected, int moments) {
  std::atomic<bool> isInterrupted = false;
  DeviceOptions options{
      .timeout = std::chrono::seconds(20), .target = trial.binary.machine(), .interruption = &isInterrupted};
  SimulatedDriver driver(simulatorOptionsFor(options.target));
  std::mt19937 random(3);
  for (int moment = 0; moment <= moments && !testing::Test::HasFailure(); ++moment) {
    Device device = openCard(driver, options);
    Program program = valueOf(device.load(trial.binary));
    Queue queue = device.queue(0);
    std::vector<Buffer> inputs;
    for (const Tensor &input : trial.inputs)
      ASSERT_TRUE(
          succeeds(queue.write(inputs.emplace_back(valueOf(device.allocate(program.inputs()[inputs.size()]))), input)));
    Buffer output = valueOf(device.allocate(program.outputs()[0]));
    ASSERT_TRUE(succeeds(queue.write(output, Tensor::zeros(expected.type, expected.shape))));
    ASSERT_TRUE(succeeds(queue.finish()));

    uint32_t steps = 0;
    driver.onStep = [&] { ++steps; };
    ASSERT_TRUE(succeeds(queue.launch(program, inputs, {&output, 1}).get().status())) << driver.brokenRule;
    driver.onStep = [] {};
    ASSERT_EQ(valueOf(queue.read(output).get()), expected) << "after moment " << moment;

    driver.onStep = [&, left = random() % steps]() mutable { isInterrupted = isInterrupted || left-- == 0; };
    for (int call = 0; call < 2; ++call)
      static_cast<void>(queue.launch(program, inputs, {&output, 1}));
    EXPECT_TRUE(failsWith(queue.finish(), "interrupted"));
    driver.onStep = [] {};
    isInterrupted = false;
  }
  EXPECT_TRUE(succeeds(driver.brokenRule));
}

TEST(Interruptions, OfAMatmulLeaveTheCardClean) {
  exec::Trial trial = valueOf(exec::Trial::of(matmulProgram()));
  interruptAtRandom(trial, exec::productOf(trial.inputs[0], trial.inputs[1]), 100);
}

TEST(Interruptions, OfTheVectorUnitLeaveTheCardClean) {
  exec::Trial trial = valueOf(exec::Trial::of(vectorProgram()));
  interruptAtRandom(trial, valueOf(trial.simulate()).outputs[0], 5);
}

TEST(Interruptions, OfAnExchangeLeaveTheCardClean) {
  exec::Trial trial = valueOf(exec::Trial::of(exchangeProgram()));
  interruptAtRandom(trial, trial.inputs[0], 20);
}

/// Doubling 0 never reaches the limit.
void meetDeadline(const Device &device, const char *path) {
  Program program = valueOf(device.load(valueOf(readBinary(path))));
  auto doubling = [&](float first) {
    Tensor x = Tensor::zeros(ElementType::F32, {});
    x.elements<float>()[0] = first;
    return device.call(program, {&x, 1});
  };
  absl::Status endless = doubling(0).status();
  EXPECT_TRUE(absl::IsDeadlineExceeded(endless));
  EXPECT_TRUE(failsWith(endless, "did not finish a launch within 2 s, so its loops were ended"));
  EXPECT_EQ(valueOf(doubling(3)).outputs[0].elements<float>()[0], 24);
}

constexpr std::chrono::seconds kDeadline(2);

TEST(Deadlines, OfAnEndlessLoopLeaveTheCardUsable) {
  SimulatedDriver driver;
  meetDeadline(openCard(driver, {.timeout = kDeadline}), DOUBLING_TTB);
  EXPECT_TRUE(succeeds(driver.brokenRule));
}

TEST(Deadlines, OfAnEndlessLoopLeaveAMeshUsable) {
  Target target = valueOf(readBinary(DOUBLING_ON_MESH_TTB)).machine();
  for (const char *name : {"sim", "sim:fast"})
    meetDeadline(valueOf(Device::open(name, {.timeout = kDeadline, .target = target})), DOUBLING_ON_MESH_TTB);
}

} // namespace
} // namespace tilewright::runtime
