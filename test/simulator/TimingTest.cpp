// Modelled cycles, which are the same on every run, against the specification.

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
Program burst(const NocCommand &command, uint32_t count) {
  Program program;
  startClock(program).prepare(command).repeat(count, [&] { program.goAndWait(command); });
  bool isRead = (command.control & noc::kTypeMask) == noc::kTypeRead;
  return stopClock(
      program.waitFor(noc::base(command.noc) + (isRead ? noc::kReadResponses : noc::kWriteAcknowledgements), count));
}

#define EXPECT_WITHIN_A_TENTH(modelled, published) EXPECT_NEAR(modelled, published, (published) / 10.0)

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

TEST(Timing, OneChannelCannotFillALinkOfNoc1) {
  auto stream = [](uint32_t noc) {
    Bench bench;
    NocCommand command{noc::kWrite, in(kHere, kSource), in(wormhole::worker(1, 1), kSink), 8192};
    command.noc = noc;
    bench.start(kHere, burst(command, 64));
    return elapsed(bench, kHere);
  };
  // The vendor's "One to One Virtual Channels" has 17,000 cycles and 18,600.
  EXPECT_NEAR(stream(0), 17000, 400);
  EXPECT_NEAR(stream(1), 18600, 400);
}

TEST(Timing, WritesOfPartOfAUnitTakeFiveCyclesOfItsBank) {
  constexpr uint32_t kSenders = 32, kWrites = 64;
  auto together = [](uint32_t bytes) {
    auto sender = [](uint32_t index) { return wormhole::worker(index % 8, 1 + index / 8); };
    Bench bench;
    for (uint32_t index = 0; index < kSenders; ++index)
      bench.start(sender(index), burst({noc::kWrite, in(sender(index), kSource), in(kHere, kSink), bytes}, kWrites));
    uint32_t slowest = 0;
    for (uint32_t index = 0; index < kSenders; ++index)
      slowest = std::max(slowest, elapsed(bench, sender(index)));
    return slowest;
  };
  EXPECT_WITHIN_A_TENTH(together(4), 5 * kSenders * kWrites);
  EXPECT_WITHIN_A_TENTH(together(16), 2 * kSenders * kWrites);
}

/// A stream into DRAM is slower than a link, so its packets wait in the routers with their virtual channel.
TEST(Timing, ABlockedPacketHoldsUpOnlyItsOwnChannel) {
  auto bystander = [](uint32_t channel) {
    Bench bench;
    for (uint32_t row = 1; row < 5; ++row) {
      Coordinate tile = wormhole::worker(5, row);
      bench.start(tile, burst({noc::kWrite, in(tile, kSource), in(kBank, kSink), 8192}, 32));
    }
    // These two share the first row, which has only a fifth of the stream's traffic.
    Coordinate blocked = wormhole::worker(5, 0), other = wormhole::worker(6, 0);
    bench.start(blocked, burst({noc::kWrite, in(blocked, kSource), in(kBank, kSink), 8192}, 32));
    uint32_t control = noc::kTypeWrite | noc::kAcknowledge | noc::staticChannel(channel);
    bench.start(other, burst({control, in(other, kSource), in(wormhole::worker(7, 0), kSink), 8192}, 16));
    return elapsed(bench, other);
  };
  EXPECT_LT(bystander(2), 2 * 16 * 257);
  EXPECT_GT(bystander(1), 2 * 16 * 257);
}

TEST(Timing, CrossingMulticastsAllArriveUnderJitter) {
  constexpr uint32_t kSide = 3, kTiles = kSide * kSide, kWords = 256, kRounds = 4;
  auto tileOf = [](uint32_t index) { return wormhole::worker(index % kSide, index / kSide); };
  for (uint32_t seed = 0; seed < 8; ++seed) {
    Bench bench(createSimulator({.jitter = true, .seed = seed}));
    bench.backend().tolerateNocRaces();
    Words expected;
    for (uint32_t index = 0; index < kTiles; ++index) {
      expected.insert(expected.end(), kWords, index + 1);
      bench.write(tileOf(index), kSource, Words(kWords, index + 1));
      NocCommand command{noc::kMulticast | noc::kIncludeSender | (index % 2 ? noc::kBroadcastAlongY : 0),
                         in(tileOf(index), kSource),
                         {noc::multicastHighWord(tileOf(0), tileOf(kTiles - 1)), kSink + 4 * kWords * index},
                         4 * kWords};
      NocCommand linked = command;
      linked.control |= seed % 2 ? noc::kLinked : 0;
      Program program;
      program.repeat(kRounds, [&] { program.issue(linked).issue(command); });
      bench.start(tileOf(index),
                  program.waitFor(noc::base(0) + noc::kWriteAcknowledgements, 2 * kRounds * kTiles).finish());
    }
    for (uint32_t index = 0; index < kTiles; ++index)
      ASSERT_EQ(bench.wait(tileOf(index)), "");
    for (uint32_t index = 0; index < kTiles; ++index)
      EXPECT_EQ(bench.read(tileOf(index), kSink, expected.size()), expected);
  }
}

} // namespace
} // namespace tilewright::simulator
