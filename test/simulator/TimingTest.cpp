// Modelled cycles, which are the same on every run, against the specification and the vendor's measurements.

#include "test/simulator/Bench.h"

#include <gtest/gtest.h>

namespace tilewright::simulator {
namespace {

constexpr uint32_t kClocks = 0x20000, kSource = 0x30000, kSink = 0x40000;
constexpr uint32_t kStarted = 27;

Program &startClock(Program &program) { return program.load(kStarted, mmio::kWallClockLow); }
Program &stopClock(Program &program) {
  return program.copy(kClocks + 4, mmio::kWallClockLow).save(kClocks, kStarted).finish();
}

uint32_t elapsed(Bench &bench, Coordinate tile) {
  EXPECT_EQ(bench.wait(tile), "");
  Words clocks = bench.read(tile, kClocks, 2);
  return clocks[1] - clocks[0];
}

/// What one round of `body` adds to a loop.
uint32_t costOf(const Words &body) {
  constexpr uint32_t kRounds = 1000, kLoopCycles = 2;
  Program program;
  startClock(program.set(5, kSource).set(6, mmio::kPrivateRam).set(7, 3)).repeat(kRounds, [&] {
    for (uint32_t word : body)
      program.add(word);
  });
  Bench bench;
  bench.start(kHere, stopClock(program));
  return (elapsed(bench, kHere) + kRounds / 2) / kRounds - kLoopCycles;
}

TEST(Timing, InstructionsCostWhatTheSpecificationSays) {
  uint32_t use = Program::addi(9, 8, 1), other = Program::addi(9, 9, 1);
  auto arithmetic = [](uint32_t function, uint32_t left, uint32_t right) {
    return rv32::typeR(rv32::Register, function, rv32::kMultiplyOrDivide, 8, left, right);
  };
  EXPECT_EQ(costOf({other, other}), 2);
  EXPECT_EQ(costOf({rv32::lw(8, 5, 0), use}), 9);
  EXPECT_EQ(costOf({rv32::lw(8, 5, 0), other, other, other, use}), 9);
  EXPECT_EQ(costOf({rv32::lw(8, 6, 0), use}), 3);
  EXPECT_EQ(costOf({rv32::store(2, 0, 5, 0), rv32::store(2, 0, 5, 4)}), 10 - 2);
  EXPECT_EQ(costOf({arithmetic(0, 7, 7)}), 2);
  EXPECT_EQ(costOf({arithmetic(5, 7, 0)}), 2);
  EXPECT_EQ(costOf({arithmetic(5, 7, 7)}), 6);
  EXPECT_EQ(costOf({arithmetic(5, 6, 7)}), 33);
  EXPECT_EQ(costOf({rv32::beq(0, 0, 8), other}), 3);
}

/// Issues a command many times, and then waits for all answers.
Program burst(const NocCommand &command, uint32_t count, uint32_t receivers = 1) {
  Program program;
  startClock(program).prepare(command).repeat(count, [&] { program.goAndWait(command); });
  bool isRead = (command.control & noc::kTypeMask) == noc::kTypeRead;
  return stopClock(program.waitFor(
      noc::base(command.noc) + (isRead ? noc::kReadResponses : noc::kWriteAcknowledgements), count * receivers));
}

uint32_t cyclesOf(const NocCommand &command, uint32_t count, uint32_t receivers = 1) {
  Bench bench;
  bench.start(kHere, burst(command, count, receivers));
  return elapsed(bench, kHere);
}

#define EXPECT_WITHIN_A_TENTH(modelled, published) EXPECT_NEAR(modelled, published, (published) / 10.0)

// The figures are those of tt-low-level-documentation, data_movement_doc/perf_plots/wormhole_b0/csv.
TEST(Timing, TransfersTakeAboutWhatTheyDoOnSilicon) {
  auto write = [](Coordinate to, uint32_t bytes) {
    return NocCommand{noc::kWrite, in(kHere, kSource), in(to, kSink), bytes};
  };
  auto read = [](Coordinate from, uint32_t bytes, uint32_t index) {
    return NocCommand{noc::kRead, in(from, kSource), in(kHere, kSink), bytes, 0, index};
  };
  auto multicast = [](Coordinate end, uint32_t bytes) {
    return NocCommand{
        noc::kMulticast | noc::kIncludeSender, in(kHere, kSource), {noc::multicastHighWord(kHere, end), kSink}, bytes};
  };
  Coordinate below = wormhole::worker(0, 1);
  EXPECT_WITHIN_A_TENTH(cyclesOf(write(below, 32), 1), 206);
  EXPECT_WITHIN_A_TENTH(cyclesOf(write(below, 2048), 16), 1364);
  EXPECT_WITHIN_A_TENTH(cyclesOf(write(below, 8192), 64), 17082);
  EXPECT_WITHIN_A_TENTH(cyclesOf(write(kThere, 2048), 1), 367);
  EXPECT_WITHIN_A_TENTH(cyclesOf(read(kThere, 32, 1), 1), 293);
  EXPECT_WITHIN_A_TENTH(cyclesOf(read(kThere, 2048, 1), 64), 4931);
  EXPECT_WITHIN_A_TENTH(cyclesOf(multicast(wormhole::worker(1, 1), 8192), 64, 4), 19945);
  EXPECT_WITHIN_A_TENTH(cyclesOf(multicast(wormhole::worker(7, 0), 2048), 64, 8), 13020);
  EXPECT_WITHIN_A_TENTH(cyclesOf(multicast(wormhole::worker(7, 7), 2048), 1, 64), 672);
  EXPECT_WITHIN_A_TENTH(cyclesOf(multicast(wormhole::worker(7, 7), 8192), 64, 64), 37184);
  EXPECT_WITHIN_A_TENTH(cyclesOf(read(kBank, 32, 0), 1), 396);
  EXPECT_WITHIN_A_TENTH(cyclesOf(read(kBank, 2048, 0), 1), 477);
  EXPECT_WITHIN_A_TENTH(cyclesOf(read(kBank, 2048, 0), 256), 24010);
  EXPECT_WITHIN_A_TENTH(cyclesOf(write(kBank, 2048), 1), 512);
  EXPECT_WITHIN_A_TENTH(cyclesOf(write(kBank, 2048), 256), 24124);
}

/// Each worker of an 8x8 grid moves 64 pages of 2 KiB, interleaved over all DRAM channels.
uint32_t cyclesOfAll(uint32_t control, uint32_t index) {
  constexpr uint32_t kWorkers = 64, kPages = 64;
  Bench bench;
  bool isRead = control == noc::kRead;
  for (uint32_t worker = 0; worker < kWorkers; ++worker) {
    Coordinate tile = wormhole::worker(worker % 8, worker / 8);
    Program program;
    startClock(program);
    for (uint32_t page = 0; page < kPages; ++page) {
      Coordinate port = wormhole::kDramPorts[page / 2 % wormhole::kDramBanks][page % 2 * 2];
      NocAddress here = in(tile, kSink),
                 there = in(onNoc(index, port), uint64_t{page % 2} * wormhole::kDramChannelBytes);
      program.issue({control, isRead ? there : here, isRead ? here : there, 2048, 0, index});
    }
    program.waitFor(noc::base(index) + (isRead ? noc::kReadResponses : noc::kWriteAcknowledgements), kPages);
    bench.start(tile, stopClock(program));
  }
  uint32_t slowest = 0;
  for (uint32_t worker = 0; worker < kWorkers; ++worker)
    slowest = std::max(slowest, elapsed(bench, wormhole::worker(worker % 8, worker / 8)));
  return slowest;
}

TEST(Timing, DramIsBestReadOnNoc0AndWrittenOnNoc1) {
  uint32_t read0 = cyclesOfAll(noc::kRead, 0), read1 = cyclesOfAll(noc::kRead, 1);
  uint32_t write0 = cyclesOfAll(noc::kWrite, 0), write1 = cyclesOfAll(noc::kWrite, 1);
  RecordProperty("cycles", testing::PrintToString(Words{read0, read1, write0, write1}));
  EXPECT_GT(read1, 2 * read0);
  EXPECT_GT(write0, 2 * write1);
  constexpr uint32_t kAtFullBandwidth = 64 * 64 * 2048 / 288;
  EXPECT_GT(std::min(read0, write1), kAtFullBandwidth);
}

TEST(Timing, StreamsThatShareALinkShareItsBandwidth) {
  auto together = [](uint32_t secondRow) {
    Bench bench;
    Coordinate second = wormhole::worker(1, secondRow);
    bench.start(kHere, burst({noc::kWrite, in(kHere, kSource), in(wormhole::worker(2, 0), kSink), 8192}, 32));
    bench.start(second, burst({noc::kWrite, in(second, kSource), in(wormhole::worker(3, secondRow), kSink), 8192}, 32));
    return std::max(elapsed(bench, kHere), elapsed(bench, second));
  };
  EXPECT_WITHIN_A_TENTH(together(1), 32 * 257);
  EXPECT_WITHIN_A_TENTH(together(0), 2 * 32 * 257);
}

} // namespace
} // namespace tilewright::simulator
