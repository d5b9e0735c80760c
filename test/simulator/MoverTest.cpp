#include "test/simulator/Bench.h"

#include <gmock/gmock.h>

namespace tilewright::simulator {
namespace {

namespace mover = wormhole::mover;

Program &move(Program &program, uint32_t mode, uint32_t to, uint32_t from, uint32_t bytes) {
  return program.store(mover::kSource, from / mover::kUnitBytes)
      .store(mover::kDestination, to / mover::kUnitBytes)
      .store(mover::kSize, bytes / mover::kUnitBytes)
      .store(mover::kMode, mode)
      .store(mover::kCommand, mover::kMove);
}

TEST(Mover, CopiesAndClearsInOrderAndLate) {
  constexpr uint32_t kFrom = 0x30000, kTo = 0x40000, kEarly = 0x50000, kCompactTo = 0xF00, kWords = 1028;
  std::mt19937 random(3); // NOLINT(*-msc51-cpp, *-random-generator-seed)
  Words data = randomWords(random, kWords + 4);
  Bench bench;
  bench.write(kHere, kFrom, data);
  Program program;
  move(program, mover::kCopy, kTo, kFrom, 4 * kWords).copy(kEarly, kTo + 4 * (kWords - 1));
  move(program, mover::kClear, kTo + 16, 0, 32).store(mover::kBase, kFrom / 16);
  // More than the queue holds.
  for (int command = 0; command < 5; ++command)
    program.store(mover::kCommand, mover::kCompact | 1 << 30 | 1 << 24 | kCompactTo / 16 << 16 | 1 << 8 | mover::kMove);
  ASSERT_EQ(bench.run(program.waitFor(mover::kStatus, mover::kIdle).finish()), "");

  EXPECT_EQ(bench.readWord(kHere, kEarly), 0U);
  EXPECT_EQ(bench.read(kHere, kCompactTo, 4), Words(&data[4], &data[8]));
  std::fill_n(&data[4], 8, 0);
  std::fill_n(&data[kWords], 4, 0);
  EXPECT_EQ(bench.read(kHere, kTo, data.size()), data);
}

TEST(Mover, RefusesWhatIsUndefined) {
  Program third, outside;
  for (int command = 0; command < 4; ++command)
    move(third, mover::kClear, 0x30000, 0, 0x10000);
  EXPECT_THAT(Bench().run(third.finish()), testing::HasSubstr("already holds 2 commands with parameters"));
  move(outside, mover::kClear, wormhole::kL1Bytes - 16, 0, 32);
  EXPECT_THAT(Bench().run(outside.finish()), testing::HasSubstr("lie outside L1"));
}

} // namespace
} // namespace tilewright::simulator
