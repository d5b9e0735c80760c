// Modelled cycles, and the ways in which threads and cores wait for each other.

#include "test/coprocessor/Bench.h"

#include <gmock/gmock.h>

namespace tilewright::test {
namespace {

using enum DataFormat;
using testing::HasSubstr;
using Time = Coprocessor::Time;

class Timing : public testing::Test {
protected:
  void SetUp() override {
    Program program;
    program.boot();
    program.loadDst(Words(1024, 0x3F800000));
    program.loadSource(0, Words(512), Bf16, Bf16);
    program.loadSource(1, Words(512), Bf16, Bf16);
    output = program.addOutput(4096);
    program.configurePackers(output, 1024, Fp32, Fp32, 1);
    bench.run(program);
  }
  void TearDown() override {
    for (const Bench::Report &report : bench.reports)
      ADD_FAILURE() << report.text;
  }

  Time cyclesOf(const Words &words, uint32_t repeats) {
    Program program;
    for (uint32_t i = 0; i < repeats; ++i)
      for (uint32_t word : words)
        program.pushWord(word);
    Time start = bench.now;
    EXPECT_TRUE(bench.feed(program) && bench.drain());
    return bench.now - start;
  }
  /// The cycles that a repeat adds in a long run.
  double periodOf(const Words &words) { return static_cast<double>(cyclesOf(words, 200) - cyclesOf(words, 100)) / 100; }

  void push(uint32_t thread, Opcode opcode, std::initializer_list<uint32_t> fields = {}) {
    ASSERT_NE(bench.coprocessor.push(thread, Program::word(opcode, fields), 0x40, bench.now), Coprocessor::kNever);
    bench.coprocessor.advance(bench.now += 100);
  }

  static uint32_t multiply(uint32_t block) { return Program::word(MVMUL, {0, 0, 0, 8 * block}); }
  static uint32_t unpack(uint32_t unpacker) {
    return Program::word(UNPACR, {unpacker, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1});
  }

  const uint32_t pack = Program::word(PACR, {0, 0, 15, 0, 0, 0, 1});
  Bench bench;
  uint32_t output = 0;
};

TEST_F(Timing, MatrixUnitStallsOnFewerThanFiveBlocks) {
  EXPECT_EQ(periodOf({multiply(0)}), 5);
  EXPECT_EQ(periodOf({multiply(0), multiply(1), multiply(2), multiply(3), multiply(4), multiply(5)}), 6);
}

TEST_F(Timing, SwapTakesTwoCyclesWithOrWithoutNop) {
  uint32_t swap = Program::word(SFPSWAP, {0, 1, 1});
  EXPECT_EQ(periodOf({swap}), 2);
  EXPECT_EQ(periodOf({swap, Program::word(SFPNOP)}), 2);
}

TEST_F(Timing, UnpackersShareSixtyFourBytesPerCycle) {
  EXPECT_EQ(periodOf({unpack(0)}), 2048 / 64);
  EXPECT_EQ(periodOf({unpack(0), unpack(1)}), 4096 / 64);
}

TEST_F(Timing, PackersWriteSixteenBytesPerCycleEachAndThenDrain) { EXPECT_EQ(periodOf({pack}), 1 + 1024 / 16 + 8); }

TEST_F(Timing, UnitsOverlapWithinAThread) { EXPECT_EQ(periodOf({pack, unpack(0)}), periodOf({pack})); }

TEST_F(Timing, ReplayIssuesOneInstructionEachCycle) {
  Words recording(17, Program::word(SFPNOP));
  recording.front() = Program::word(REPLAY, {0, 16, 0, 1});
  cyclesOf(recording, 1);
  EXPECT_EQ(periodOf({Program::word(REPLAY, {0, 16, 0, 0})}), 16);
}

TEST_F(Timing, PackedDataLandsLate) {
  uint32_t before = bench.wordAt(output);
  bench.coprocessor.push(0, pack, 0, bench.now);
  bench.coprocessor.advance(bench.now += 60);
  EXPECT_EQ(bench.wordAt(output), before);
  EXPECT_EQ(bench.coprocessor.idleTime(0), Coprocessor::kNever);
  ASSERT_TRUE(bench.drain());
  EXPECT_EQ(bench.wordAt(output), 0x3F800000U);
}

TEST_F(Timing, BlockedThreadFillsItsFifoAndSaysWhy) {
  push(1, SEMINIT, {2, 0, 1 << 3});
  push(1, SEMWAIT, {block::kAll, 1 << 3, kWhileZero});
  uint32_t taken = 0;
  while (taken < 100 && bench.coprocessor.push(1, Program::word(SFPNOP), 0xA040, bench.now) != Coprocessor::kNever)
    ++taken;
  EXPECT_EQ(taken, 16U + 8 + 2);
  EXPECT_FALSE(bench.drain(1));
  EXPECT_EQ(bench.coprocessor.describeWait(1), "SFPNOP pushed at 0xa040 waits for semaphore 3, which is 0 of 2");

  bench.coprocessor.advance(bench.now += 1000);
  Time posted = bench.now;
  bench.coprocessor.writeSemaphore(3, 0);
  ASSERT_TRUE(bench.drain(1));
  EXPECT_GT(bench.now, posted + taken);
  EXPECT_EQ(bench.coprocessor.describeWait(1), "");
}

TEST_F(Timing, BanksPassBetweenThreads) {
  push(1, SETRWC, {3, 0, 0, 0, 0, 15});
  push(1, MOVA2D, {0, 0, 0, 2, 0});
  EXPECT_THAT(bench.coprocessor.describeWait(1),
              HasSubstr("MOVA2D pushed at 0x40 waits for the unpacker to fill SrcA"));
  for (int i = 0; i < 3; ++i)
    push(0, UNPACR, {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1});
  EXPECT_TRUE(bench.drain(1));
  EXPECT_THAT(bench.coprocessor.describeWait(0), HasSubstr("waits for the matrix unit to release SrcA"));
  push(1, SETRWC, {1, 0, 0, 0, 0, 0});
  EXPECT_TRUE(bench.drain(0));
}

TEST_F(Timing, MutexHasOneHolder) {
  push(0, ATGETM, {2});
  push(1, ATGETM, {2});
  push(2, ATRELM, {2});
  EXPECT_FALSE(bench.drain(1));
  push(0, ATRELM, {2});
  EXPECT_TRUE(bench.drain(1));
}

TEST_F(Timing, SemaphoresSaturate) {
  push(0, SEMGET, {1});
  EXPECT_EQ(bench.coprocessor.readSemaphore(0), 0U);
  for (int i = 0; i < 20; ++i)
    push(0, SEMPOST, {1});
  bench.coprocessor.writeSemaphore(0, 1);
  EXPECT_EQ(bench.coprocessor.readSemaphore(0), 14U);
}

} // namespace
} // namespace tilewright::test
