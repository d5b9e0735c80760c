#include "test/simulator/Bench.h"

#include <gmock/gmock.h>

namespace tilewright::simulator {
namespace {

constexpr uint32_t kArea = 0x28000, kAreaWords = 0x1000;

/// Random requests from kHere, each awaited, among areas of random data.
class Exercise {
public:
  explicit Exercise(Bench &bench) : bench_(bench), host_(bench.mapHost(kAreaWords)) {
    for (Coordinate tile : kTiles)
      bench.write(tile, kArea, randomWords(random_, kAreaWords));
    std::ranges::copy(randomWords(random_, kAreaWords), host_.begin());
  }

  uint32_t below(uint32_t limit) { return random_() % limit; }
  uint32_t word() { return random_(); }

  void issue(NocCommand command, uint32_t counter, uint32_t answers = 1) {
    command.slot = below(noc::kSlots);
    counter += noc::base(command.noc);
    program_.issue(command).waitFor(counter, answers_[counter] += answers);
  }

  /// Everything that the requests could have changed.
  Words run() {
    uint32_t out = kArea;
    for (uint32_t index = 0; index < noc::kCount; ++index)
      for (uint32_t counter : {noc::kAtomicResponses, noc::kWriteAcknowledgements, noc::kReadResponses,
                               noc::kAcknowledgedWritesSent, noc::kOutstanding, noc::kTranslatedIdentity})
        program_.copy(out += 4, noc::base(index) + counter);
    EXPECT_EQ(bench_.run(std::exchange(program_, {}).finish()), "");
    Words all(host_.begin(), host_.end());
    for (Coordinate tile : kTiles)
      std::ranges::copy(bench_.read(tile, kArea, kAreaWords), std::back_inserter(all));
    return all;
  }

private:
  static constexpr Coordinate kTiles[] = {
      kHere, kThere, kBank, wormhole::worker(1, 0), wormhole::worker(7, 8), wormhole::ethernet::tile(3)};
  Bench &bench_;
  absl::Span<uint32_t> host_;
  std::mt19937 random_{3};
  Program program_;
  std::map<uint32_t, uint32_t> answers_;
};

TEST(Noc, MovesDataAsTtsimDoes) {
  expectSameAsTtsim([](Bench &bench) {
    Exercise exercise(bench);
    Results results;
    struct Place {
      const char *name;
      Coordinate tile;
      uint64_t area;
    };
    for (Place place : {Place{"l1", kThere, kArea},
                        {"ethernet", wormhole::ethernet::tile(3), kArea},
                        {"dram", wormhole::kDramPorts[0][2], kArea},
                        {"host", wormhole::kPcieTile, wormhole::pcie::kHostBase}}) {
      for (bool isRead : {true, false}) {
        for (uint32_t i = 0; i < 24; ++i) {
          uint32_t index = i % 2, skew = i < 12 ? 0 : exercise.below(32);
          uint32_t length = i == 0 ? noc::kMaxBytes : 1 + exercise.below(i % 3 ? 100 : 3000);
          Coordinate tile = place.tile.x < wormhole::kFirstTranslated ? onNoc(index, place.tile) : place.tile;
          NocAddress here = in(kHere, kArea + 32 * exercise.below(250) + skew);
          NocAddress there = in(tile, place.area + (32 * exercise.below(250) + skew));
          if (isRead)
            exercise.issue({noc::kRead, there, here, length, 0, index}, noc::kReadResponses);
          else
            exercise.issue({noc::kWrite, here, there, length, 0, index}, noc::kWriteAcknowledgements);
        }
        results[std::string(isRead ? "noc-read-" : "noc-write-") + place.name] = exercise.run();
      }
    }

    for (uint32_t i = 0; i < 32; ++i)
      exercise.issue(
          {noc::kInlineWrite, in(kThere, kArea + 16 * exercise.below(8)), in(kHere, 0), 15, exercise.word(), i % 2},
          noc::kWriteAcknowledgements);
    results["noc-inline"] = exercise.run();

    for (uint32_t i = 0; i < 32; ++i)
      exercise.issue({noc::kAtomic, in(kThere, kArea + 16 * exercise.below(8)), in(kHere, kArea + 0x100 + 16 * i),
                      noc::atomicAdd(), exercise.word(), i % 2},
                     noc::kAtomicResponses);
    results["noc-atomic"] = exercise.run();

    for (uint32_t i = 0; i < 32; ++i) {
      uint32_t index = i % 2, left = exercise.below(2), top = exercise.below(2);
      uint32_t right = 5 + exercise.below(3), bottom = i % 4 < 2 ? 8 : top + exercise.below(4);
      Coordinate start = wormhole::worker(left, top), end = wormhole::worker(right, bottom);
      bool includesSender = i % 3 == 0;
      uint32_t receivers = (right - left + 1) * (bottom - top + 1) - (start == kHere && !includesSender);
      NocAddress to{index ? noc::multicastHighWord(end, start) : noc::multicastHighWord(start, end),
                    kArea + 0x2000 + 16 * exercise.below(250)};
      exercise.issue({noc::kMulticast | (includesSender ? noc::kIncludeSender : 0),
                      in(kHere, kArea + 16 * exercise.below(250)), to, 4 + 4 * exercise.below(500), 0, index, 0, 1},
                     noc::kWriteAcknowledgements, receivers);
    }
    results["noc-multicast"] = exercise.run();
    return results;
  });
}

/// What ttsim does not take, against NoC/Atomics.md and MemoryMap.md.
TEST(Noc, AppliesEachKindOfAtomicAndByteMask) {
  auto apply = [](uint32_t control, uint32_t offset, uint32_t length) {
    Bench bench;
    bench.write(kThere, kArea, {0x111111FF, 5, 0x33333333, 0x44444444});
    Program program;
    program.issue({control, in(kThere, kArea + offset), in(kHere, kArea), length, 0xAABBCC02});
    EXPECT_EQ(bench.run(program.waitFor(noc::base(0) + noc::kOutstanding, 0).finish()), "");
    Words words = bench.read(kThere, kArea, 4);
    words.push_back(bench.readWord(kHere, kArea));
    return words;
  };
  EXPECT_EQ(apply(noc::kAtomic, 4, noc::atomicAdd(4)), (Words{0x111111FF, 0xAABBCC07, 0x33333333, 0x44444444, 5}));
  EXPECT_EQ(apply(noc::kAtomic, 0, 0x1000 | 7 << 2), (Words{0x11111101, 5, 0x33333333, 0x44444444, 0x111111FF}));
  EXPECT_EQ(apply(noc::kAtomic, 4, 0x4001 | 5 << 2 | 9 << 6), (Words{0x111111FF, 9, 0x33333333, 0x44444444, 5}));
  EXPECT_EQ(apply(noc::kAtomic, 4, 0x4001 | 6 << 2 | 9 << 6), (Words{0x111111FF, 5, 0x33333333, 0x44444444, 5}));
  EXPECT_EQ(apply(noc::kAtomic, 4, 0x3000 | 0x90 << 2), (Words{0x111111FF, 5, 0x3333CC02, 0xAABB4444, 5}));
  EXPECT_EQ(apply(noc::kAtomic, 8, 0x6006), (Words{0x111111FF, 5, 0xAABBCC02, 0x44444444, 0x33333333}));
  EXPECT_EQ(apply(noc::kAtomic, 4, 0x7000 | 3 << 2), (Words{0x111111FF, 5, 0x33333333, 0xAABBCC02, 5}));
  EXPECT_EQ(apply(noc::kInlineWrite, 0, 0x80000102), (Words{0x1111CCFF, 5, 0x33333302, 0xAA444444, 0}));
}

TEST(Noc, DataLandsLateAndIsCountedByTransaction) {
  Bench bench;
  bench.write(kBank, 0, {42});
  uint32_t outstanding = noc::base(0) + noc::kOutstanding + 4 * 5;
  Program program;
  program.issue({noc::kRead, in(kBank, 0), in(kHere, kArea), 4, 0, 0, 0, 5});
  program.copy(kArea + 4, kArea).copy(kArea + 8, outstanding).waitFor(outstanding, 0);
  EXPECT_EQ(bench.run(program.finish()), "");
  EXPECT_EQ(bench.read(kHere, kArea, 3), (Words{42, 0, 1}));
}

TEST(Noc, TrafficCountsEachRequestOfAWorkerOnce) {
  Bench bench;
  Program program;
  program.issue({noc::kRead, in(kBank, 0), in(kHere, kArea), 1000}).waitFor(noc::base(0) + noc::kReadResponses, 1);
  program.issue({noc::kWrite, in(kHere, kArea), in(kBank, 0), 200});
  program.issue({noc::kMulticast, in(kHere, kArea), {noc::multicastHighWord(kHere, kThere), kArea}, 30});
  EXPECT_EQ(bench.run(program.finish()), "");

  Coordinate ethernet = wormhole::ethernet::tile(0);
  bench.write(ethernet, wormhole::ethernet::kEntry,
              Program().issue({noc::kRead, in(kBank, 0), in(ethernet, 0x20000), 64}).finish().words());
  bench.write(ethernet, wormhole::ethernet::kGo, {1});
  EXPECT_EQ(bench.wait(ethernet), "");
  EXPECT_EQ(bench.backend().traffic()->dramBytes, 1200);
  EXPECT_EQ(bench.backend().traffic()->nocBytes, 1230);
}

} // namespace
} // namespace tilewright::simulator
