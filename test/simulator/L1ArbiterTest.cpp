// Conflicts for L1's banks and ports, against TensixTile/L1.md.

#include "simulator/L1Arbiter.h"

#include <gtest/gtest.h>

#include <random>

namespace tilewright::simulator {
namespace {

using enum L1Arbiter::Client;
using Access = L1Arbiter::Access;

constexpr uint32_t kUnit = L1Arbiter::kUnitBytes;

/// The cycles that the second access loses to the first.
Time lossOf(const Access &first, const Access &second) {
  L1Arbiter arbiter;
  EXPECT_EQ(arbiter.admit(first, 0), 0);
  return arbiter.admit(second, 0);
}

TEST(L1Arbiter, StreamsOfOneRateFallOutOfStep) {
  Access read{.client = kNoc0Read, .bytes = 8192, .ports = 2};
  EXPECT_EQ(lossOf(read, {.client = kNoc1Write, .bytes = 8192, .ports = 2}), 1);
  EXPECT_EQ(lossOf(read, {.client = kNoc1Write, .address = 2 * kUnit, .bytes = 8192, .ports = 2}), 0);
}

TEST(L1Arbiter, AFasterStreamLosesACycleEachTimeItOvertakes) {
  // In 32 cycles the unpacker goes round the banks eight times, and the NoC four times.
  Time loss = lossOf({.client = kNoc0Write, .address = 8 * kUnit, .bytes = 8192, .ports = 2},
                     {.client = kUnpacker0, .bytes = 2048, .ports = 4});
  EXPECT_NEAR(loss, 4, 1);
}

TEST(L1Arbiter, ClientsOfOnePortTakeTurns) {
  auto besideUnpacker1 = [](uint32_t packer) {
    return lossOf({.client = kUnpacker1, .bytes = 2048},
                  {.client = kPacker0 + packer, .address = 8 * kUnit, .bytes = 512});
  };
  EXPECT_EQ(besideUnpacker1(0), 0);
  EXPECT_EQ(besideUnpacker1(1), 32);
}

TEST(L1Arbiter, AnAtomicHoldsItsBank) {
  auto afterAtomic = [](uint32_t address) {
    return lossOf({.client = kNoc0Write, .bytes = 4, .cyclesPerUnit = timing::kL1Modify},
                  {.client = kUnpacker0, .start = 1, .address = address, .bytes = kUnit});
  };
  EXPECT_EQ(afterAtomic(L1Arbiter::kBanks * kUnit), 4);
  EXPECT_EQ(afterAtomic(kUnit), 0);
}

TEST(L1Arbiter, WhatHoldsUpAnAccessLaterDelaysTheNext) {
  L1Arbiter arbiter;
  EXPECT_EQ(arbiter.admit({.client = kUnpacker1, .bytes = 64 * kUnit}, 0), 0);
  arbiter.admit({.client = kPacker0 + 1, .start = 8, .bytes = 16 * kUnit}, 8);
  EXPECT_EQ(arbiter.admit({.client = kUnpacker1, .start = 64, .bytes = kUnit}, 64), 16);
  EXPECT_EQ(arbiter.admit({.client = kUnpacker1, .start = 100, .bytes = kUnit}, 100), 0);
}

TEST(L1Arbiter, NoClientStarvesOrEndsOutOfOrder) {
  std::mt19937 random(1); // NOLINT(*-msc51-cpp, *-random-generator-seed): the same accesses on every run
  L1Arbiter arbiter;
  std::array<Time, kClientCount> ends{};
  for (Time now = 0; now < 20000; ++now) {
    Access access{static_cast<uint32_t>(random() % kClientCount), now};
    if (ends[access.client] > now + 4)
      continue;
    access.address = random() % 4096;
    access.bytes = 1 + random() % 512;
    access.ports = access.client < kPacker0 ? 4 : access.client < kNoc0Read ? 1 : 2;
    access.cyclesPerUnit = access.ports == 1 && random() % 4 == 0 ? timing::kL1Accumulate : 1;
    Time end = now + access.cyclesAlone() + arbiter.admit(access, now);
    ASSERT_GE(end, ends[access.client]);
    ASSERT_LE(end, now + (4 + access.cyclesAlone()) * kClientCount);
    ends[access.client] = end;
  }
}

} // namespace
} // namespace tilewright::simulator
