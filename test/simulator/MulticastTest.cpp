// The rules of multicasts, linked transactions and the order of writes.

#include "test/simulator/Bench.h"

#include <gmock/gmock.h>

namespace tilewright::simulator {
namespace {

using testing::HasSubstr;
using wormhole::worker;

constexpr uint32_t kOutbox = 0x30000, kInbox = 0x40000, kSpare = 0x50000;

NocCommand multicast(Coordinate from, Coordinate first, Coordinate last, uint32_t index = 0, uint32_t flags = 0) {
  uint32_t group = index == 0 ? noc::multicastHighWord(first, last) : noc::multicastHighWord(last, first);
  return {noc::kMulticast | flags, in(from, kOutbox), {group, kInbox}, noc::kMaxBytes, 0, index};
}

uint32_t acknowledgements(uint32_t index = 0) { return noc::base(index) + noc::kWriteAcknowledgements; }

/// kHere sends to its row on NoC 0, while another worker sends to three others.
std::string runBeside(Bench &bench, Coordinate sender, Coordinate first, Coordinate last, uint32_t index) {
  bench.start(sender,
              Program().issue(multicast(sender, first, last, index)).waitFor(acknowledgements(index), 3).finish());
  std::string error =
      bench.run(Program().issue(multicast(kHere, kHere, worker(7, 0))).waitFor(acknowledgements(), 7).finish());
  return error.empty() ? bench.wait(sender) : error;
}

TEST(MulticastRules, TwoSendersMustNotShareARouter) {
  auto outcome = [](Coordinate sender, Coordinate first, Coordinate last, uint32_t index) {
    Bench bench;
    std::string error = runBeside(bench, sender, first, last, index);
    EXPECT_EQ(bench.backend().traffic()->refusedMulticasts, 0U);
    return error;
  };
  EXPECT_THAT(outcome(worker(4, 0), worker(4, 0), worker(4, 3), 0), HasSubstr("the multicast can meet one of tile"));
  EXPECT_EQ(outcome(worker(4, 3), worker(4, 0), worker(4, 3), 1), "");
  EXPECT_EQ(outcome(worker(4, 1), worker(4, 1), worker(4, 4), 0), "");
  // From the bottom of its group, it goes round the torus and through the first row.
  EXPECT_THAT(outcome(worker(4, 4), worker(4, 1), worker(4, 4), 0), HasSubstr("the multicast can meet one of tile"));
}

TEST(MulticastRules, RefusalsAreCountedWhereTheyAreTolerated) {
  Bench bench;
  ASSERT_TRUE(bench.backend().tolerateNocRaces());
  EXPECT_EQ(runBeside(bench, worker(4, 0), worker(4, 0), worker(7, 0), 0), "");
  EXPECT_GT(bench.backend().traffic()->refusedMulticasts, 0U);
}

TEST(MulticastRules, OneSenderLinksOrWaitsForTheAcknowledgements) {
  NocCommand plain = multicast(kHere, kHere, worker(7, 0)),
             linked = multicast(kHere, kHere, worker(7, 0), 0, noc::kLinked);
  auto outcome = [&](Program first) {
    return Bench().run(first.issue(plain).waitFor(acknowledgements(), 14).finish());
  };
  EXPECT_THAT(outcome(Program().issue(plain)), HasSubstr("can meet one of tile (18,18)"));
  EXPECT_EQ(outcome(Program().issue(plain).waitFor(acknowledgements(), 7)), "");
  EXPECT_EQ(outcome(Program().issue(linked)), "");
  EXPECT_THAT(outcome(Program().issue(linked).waitFor(acknowledgements(), 7)),
              HasSubstr("waits while its linked transaction keeps a path of NoC 0 open"));
}

TEST(MulticastRules, NothingComesBetweenLinkedPackets) {
  NocCommand plain = multicast(kHere, kHere, worker(7, 0)),
             linked = multicast(kHere, kHere, worker(7, 0), 0, noc::kLinked);
  auto outcome = [&](const NocCommand &between) {
    return Bench().run(Program().issue(linked).issue(between).issue(plain).waitFor(acknowledgements(), 14).finish());
  };
  NocCommand read{noc::kRead, in(kThere, kOutbox), in(kHere, kSpare), 64};
  EXPECT_THAT(outcome(read), HasSubstr("hangs on a request with another destination or channel"));
  EXPECT_THAT(outcome(multicast(kHere, kHere, worker(6, 0))), HasSubstr("another destination or channel"));
  read.noc = 1;
  EXPECT_EQ(outcome(read), "");
}

TEST(WriteOrder, AFlagCanOvertakeItsDataUnlessItWaits) {
  constexpr uint32_t kBytes = 256, kLine = 32;
  auto seedsThatFail = [](uint32_t flag, bool waits) {
    int failures = 0;
    for (uint32_t seed = 0; seed < 60; ++seed) {
      Bench bench(createSimulator({.jitter = true, .seed = seed}));
      bench.write(kHere, kInbox, Words(kBytes, 1));
      bench.start(kThere, Program().waitFor(flag + kLine - 4, 1).copy(kSpare, kInbox).finish());
      Program program;
      program.issue({noc::kWrite, in(kHere, kInbox), in(kThere, kInbox), kBytes});
      if (waits)
        program.waitFor(acknowledgements(), 1);
      bench.start(kHere, program.issue({noc::kWrite, in(kHere, flag), in(kThere, flag), kLine}).finish());
      std::string error = bench.wait(kThere);
      EXPECT_THAT(error, testing::AnyOf("", HasSubstr("while NoC data is still on its way there")));
      failures += !error.empty();
    }
    return failures;
  };
  EXPECT_GT(seedsThatFail(kInbox + kBytes, false), 0);
  EXPECT_EQ(seedsThatFail(kInbox + kBytes, true), 0);
  EXPECT_GT(seedsThatFail(kInbox + kBytes - kLine / 2, false), 0) << "it overlaps only the other half of the lines";
}

TEST(WriteOrder, WritesToTheSameBytesLandInOrder) {
  constexpr size_t kWords = 8;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    Bench bench(createSimulator({.jitter = true, .seed = seed}));
    Program program;
    for (uint32_t value : {1, 2}) {
      uint32_t source = kOutbox + value * 4 * kWords;
      bench.write(kHere, source, Words(kWords, value));
      program.issue({noc::kWrite, in(kHere, source), in(kThere, kInbox), 4 * kWords});
    }
    ASSERT_EQ(bench.run(program.waitFor(acknowledgements(), 2).finish()), "");
    EXPECT_EQ(bench.read(kThere, kInbox, kWords), Words(kWords, 2));
  }
}

TEST(WriteOrder, EachHalfOfAWritesLinesLandsByItself) {
  constexpr uint32_t kHalf = 16, kLine = 32;
  auto seedsThatMissAHalf = [](uint32_t polled) {
    int misses = 0;
    for (uint32_t seed = 0; seed < 60; ++seed) {
      Bench bench(createSimulator({.jitter = true, .seed = seed}));
      bench.write(kHere, kInbox, Words(kLine, 1));
      bench.start(kThere, Program().waitFor(kInbox + polled, 1).copy(kSpare, kInbox).finish());
      bench.start(kHere, Program().issue({noc::kWrite, in(kHere, kInbox), in(kThere, kInbox), kLine}).finish());
      EXPECT_EQ(bench.wait(kThere), "");
      misses += bench.readWord(kThere, kSpare) != 1;
    }
    return misses;
  };
  EXPECT_GT(seedsThatMissAHalf(kHalf), 0);
  EXPECT_EQ(seedsThatMissAHalf(kHalf - 4), 0);
}

} // namespace
} // namespace tilewright::simulator
