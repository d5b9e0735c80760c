#include "tilewright/runtime/Session.h"

#include "runtime/adder/Adder.h"
#include "test/runtime/Support.h"

#include <malloc.h>

namespace tilewright {
namespace {

using namespace adder;

constexpr size_t kSum[] = {0};

Binary accumulator() {
  Binary binary = makeBinary(ramp(2, 3, 10, 0), 1, 1);
  binary.outputs[0].feeds = "x";
  return binary;
}

TEST(Sessions, FeedOutputsBackUntilAnInputIsSetAgain) {
  Device device = valueOf(Device::open("sim"));
  Program program = valueOf(device.load(accumulator()));
  Session session(device);
  EXPECT_TRUE(failsWith(session.enqueue(program).status(), "input 'x' is neither set nor fed"));
  for (int32_t first : {0, 500}) {
    session.set("x", ramp(2, 3, first));
    for (int32_t added = 0; const CallResult &result : valueOf(session.run(program, 4, kSum)))
      EXPECT_EQ(result.outputs.at(0), ramp(2, 3, first + (added += 10)));
  }
  Program other = valueOf(device.load(makeBinary(ramp(3, 2, 0), 1, 1)));
  EXPECT_TRUE(failsWith(session.enqueue(other).status(), "input 'x' must be i32[3, 2], not i32[2, 3]"));
  EXPECT_EQ(valueOf(session.run(program, 1, kSum))[0].outputs.at(0), ramp(2, 3, 550));
  session.set("x", ramp(2, 3, kFaulty - 10));
  EXPECT_TRUE(failsWith(session.run(program, 3).status(), "call 2: tile 0 is faulty"));
}

TEST(Sessions, AnOutputInPlaceTakesItsInputsBuffer) {
  Device device = valueOf(Device::open("sim"));
  Binary binary = accumulator();
  binary.outputs[0].isInPlace = true;
  Program program = valueOf(device.load(binary));
  Tensor input = ramp(2, 3, 0);
  EXPECT_EQ(valueOf(device.call(program, {&input, 1})).outputs.at(0), ramp(2, 3, 10));
  Buffer first = valueOf(device.allocate(binary.inputs[0])), second = valueOf(device.allocate(binary.inputs[0]));
  EXPECT_TRUE(failsWith(device.queue(0).launch(program, {&first, 1}, {&second, 1}).refusal(), "written in place"));
  binary.outputs[0].feeds = "y";
  EXPECT_TRUE(failsWith(device.load(binary).status(), "no input 'y' is stored like it"));
}

TEST(Sessions, EntryPointsShareOneCopyOfTheWeights) {
  std::vector entryPoints(2, accumulator());
  EXPECT_TRUE(failsWith(verify(entryPoints), "two entry points are named 'main'"));
  entryPoints[1].name = "other";
  Folder folder;
  ASSERT_TRUE(succeeds(writeBinary(folder / "two.ttb", entryPoints)));
  std::vector<Binary> read = valueOf(readEntryPoints(folder / "two.ttb"));
  EXPECT_EQ(valueOf(findEntryPoint(read, "other")), 1U);
  Device device = valueOf(Device::open("sim"));
  Program alone = valueOf(device.load(read[0]));
  uint64_t one = device.counters().dramBytesTaken;
  std::vector<Program> both = valueOf(device.load(read));
  EXPECT_LE(device.counters().dramBytesTaken - one, 2 * one - kDramChannels * read[0].weightBytesPerChannel());
  entryPoints[1].shareWeightsOf(accumulator());
  EXPECT_TRUE(failsWith(verify(entryPoints), "does not share"));
}

TEST(Sessions, TenThousandCallsLeaveMemoryFlat) {
  Device device = valueOf(Device::open("sim", {.ringBytes = 16384}));
  Program program = valueOf(device.load(accumulator()));
  Session session(device);
  Tensor input = ramp(2, 3, 0);
  session.set("x", input);
  auto measureAfter = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      valueOf(device.call(program, {&input, 1}));
      valueOf(session.run(program, 9));
    }
    return std::pair(mallinfo2().uordblks + mallinfo2().hblkhd, device.counters().dramBytesTaken);
  };
  auto [hostBefore, deviceBefore] = measureAfter(50);
  auto [hostAfter, deviceAfter] = measureAfter(1000);
  RecordProperty("host_growth", static_cast<int>(hostAfter - hostBefore));
  EXPECT_EQ(deviceAfter, deviceBefore);
  // Less than the smallest allocation for every tenth call.
  EXPECT_LT(hostAfter, hostBefore + 16384);
  EXPECT_EQ(valueOf(session.run(program, 1, kSum))[0].outputs.at(0), ramp(2, 3, 10 * (9 * 1050 + 1)));
}

} // namespace
} // namespace tilewright
