// ttsim lacks SFPLOADMACRO, so these results are worked out from the specification.

#include "test/coprocessor/Bench.h"

#include <gmock/gmock.h>

#include <bit>

namespace tilewright::test {
namespace {

/// Runs a macro over a tile of threes, which doubles in the next cycle and stores after `storeDelay` more.
Words runDoubling(uint32_t storeDelay, bool countsInstructions, const Words &between, Bench &bench) {
  constexpr uint32_t kFp32 = 3, kFirstTemplate = 4, kPlainStore = 3, kTwo = 0x4000;
  Program program;
  program.boot();
  program.loadDst(Words(1024, std::bit_cast<uint32_t>(3.0F)));
  program.push(SFPMULI, kTwo, 12, 0);
  program.push(SFPLOADI, 0, 8, (kPlainStore | storeDelay << 3) << 8);
  program.push(SFPLOADI, 0, 10, kFirstTemplate << 8);
  program.push(SFPCONFIG, 0, 4, 0);
  program.push(SFPCONFIG, kFp32 | (countsInstructions ? 0xF00 : 0), 8, 1);
  for (uint32_t vector = 0; vector < 32; ++vector) {
    program.push(SFPLOADMACRO, vector % 4, kFp32, 0, 2 * vector);
    for (uint32_t word : between)
      program.pushWord(word);
  }
  for (uint32_t i = 0; countsInstructions && i < storeDelay; ++i)
    program.push(SFPNOP);
  uint32_t first = (program.saveDst() - kData) / 4;
  Words data = bench.run(program);
  return {data.begin() + first, data.begin() + first + 1024};
}

TEST(LoadMacro, OverlapsLoadsWithProductsAndStores) {
  for (bool countsInstructions : {false, true})
    for (const Words &between : {Words{}, Words(3, Program::word(NOP))}) {
      Bench bench;
      EXPECT_THAT(runDoubling(2, countsInstructions, between, bench), testing::Each(std::bit_cast<uint32_t>(6.0F)));
      EXPECT_TRUE(bench.reports.empty());
    }
}

TEST(LoadMacro, StoresTheOldValueIfTheProductIsNotReady) {
  Bench bench;
  EXPECT_THAT(runDoubling(1, false, {}, bench), testing::Each(std::bit_cast<uint32_t>(3.0F)));
}

TEST(LoadMacro, ReportsAnInstructionThatItDisplaces) {
  Bench bench;
  runDoubling(2, false, {Program::word(SFPMAD, {9, 9, 9, 7, 0})}, bench);
  ASSERT_FALSE(bench.reports.empty());
  EXPECT_THAT(bench.reports.front().text, testing::HasSubstr("is lost"));
}

} // namespace
} // namespace tilewright::test
