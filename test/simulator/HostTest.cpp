#include "test/simulator/Bench.h"

#include <gmock/gmock.h>

namespace tilewright::simulator {
namespace {

namespace arc = wormhole::arc;
namespace ethernet = wormhole::ethernet;
namespace pcie = wormhole::pcie;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Host, TranslationPutsHarvestedRowsLast) {
  // Rows 10 and 7, the example of NoC/Coordinates.md.
  constexpr uint32_t kMask = 1 << 2 | 1 << 8;
  Bench bench(createSimulator({.harvestingMask = kMask}));
  bench.writeBar(0, arc::kMessage, {arc::kMessagePrefix + arc::kGetHarvesting});
  bench.writeBar(0, arc::kControl, {arc::kInterrupt});
  EXPECT_EQ(bench.readBar(0, arc::kAnswer, 1), Words{kMask});
  EXPECT_EQ(bench.readBar(0, arc::kMessage, 1), Words{arc::kGetHarvesting});

  Words rows;
  for (uint32_t row = 0; row < 8; ++row)
    rows.push_back(noc::unpackCoordinate(bench.readWord(wormhole::worker(0, row), noc::base(0) + noc::kRawIdentity)).y);
  EXPECT_EQ(rows, (Words{1, 2, 3, 4, 5, 8, 9, 11}));
  EXPECT_THAT([&] { bench.readWord(wormhole::worker(0, 8), 0); },
              ThrowsMessage<std::runtime_error>("simulator: host: tile (18,26) is in a harvested row"));
}

TEST(Host, TlbsOfEachSizeReachDramThroughEveryPort) {
  Bench bench;
  constexpr uint64_t kAddress = 0x7FEFFFFC;
  bench.aim(170, {.address = kAddress, .end = wormhole::kDramPorts[3][0]});
  bench.writeBar(0, pcie::tlbOffset(170) + kAddress % (16 << 20), {1, 2});
  bench.aim(160, {.address = kAddress, .end = onNoc(1, wormhole::kDramPorts[3][1]), .noc = 1});
  EXPECT_EQ(bench.readBar(0, pcie::tlbOffset(160) + kAddress % (2 << 20), 3), (Words{1, 2, 0}));
  EXPECT_EQ(bench.readWord(wormhole::kDramPorts[3][2], kAddress + 4), 2);
  EXPECT_EQ(bench.readWord(wormhole::kDramPorts[2][0], kAddress), 0);
}

TEST(Host, AMulticastTlbReachesOnlyWorkers) {
  Bench bench;
  bench.aim(1, {.end = {9, 11}, .start = {0, 0}, .multicast = true});
  bench.writeBar(0, pcie::tlbOffset(1) + 0x20000, {7});
  EXPECT_EQ(bench.readWord(kHere, 0x20000), 7);
  EXPECT_EQ(bench.readWord(wormhole::worker(7, 8), 0x20000), 7);
  EXPECT_EQ(bench.readWord(ethernet::tile(0), 0x20000), 0);
  EXPECT_EQ(bench.readWord(kBank, 0x20000), 0);
}

TEST(Host, GarbageFillsWhatWasNeverWritten) {
  Bench bench(createSimulator({.garbage = true}));
  constexpr uint32_t kNan = 0x7FC17FC1;
  bench.write(kBank, 4, {1});
  EXPECT_EQ(bench.read(kBank, 0, 3), (Words{kNan, 1, kNan}));
  EXPECT_EQ(bench.read(kBank, 0x12345678, 3), Words(3, kNan));
  EXPECT_EQ(bench.readWord(kThere, wormhole::kL1Bytes - 4), kNan);
}

TEST(Host, EthernetCoresCallCustomerCodeEachTimeItIsStarted) {
  Bench bench;
  Coordinate tile = ethernet::tile(9);
  constexpr uint32_t kReturn = 1, kSaved = 8, kCalls = 0x20000;
  Program program;
  program.add(Program::addi(kSaved, kReturn, 0))
      .load(kReturn, ethernet::kCallback)
      .add(rv32::jalr(kReturn, kReturn, 0));
  program.load(kReturn, kCalls).add(Program::addi(kReturn, kReturn, 1)).save(kCalls, kReturn);
  bench.write(tile, ethernet::kEntry, program.store(ethernet::kGo, 0).add(rv32::jalr(0, kSaved, 0)).words());
  for (uint32_t calls = 1; calls <= 3; ++calls) {
    bench.write(tile, ethernet::kGo, {1});
    EXPECT_TRUE(bench.backend().letRun().ok());
    EXPECT_EQ(bench.readWord(tile, kCalls), calls);
    EXPECT_EQ(bench.readWord(tile, ethernet::kGo), 0);
  }
}

TEST(Host, BadAccessesAreRefused) {
  auto refuses = [](const char *text) { return ThrowsMessage<std::runtime_error>(HasSubstr(text)); };
  EXPECT_THAT([] { Bench().read(kHere, wormhole::kL1Bytes - 4, 2); }, refuses("lie outside"));
  EXPECT_THAT([] { Bench().read(kBank, wormhole::kDramBankBytes, 1); }, refuses("outside the DRAM bank"));
  EXPECT_THAT([] { Bench().read(kBank, (1 << 20) - 4, 2); }, refuses("cross the end of TLB 0"));
  EXPECT_THAT([] { Bench().read(kHere, mmio::kPrivateRam, 1); }, refuses("lie outside"));
  EXPECT_THAT([] { Bench().read({0, 2}, 0, 1); }, refuses("has no memory"));
  EXPECT_THAT([] { Bench().read({40, 2}, 0, 1); }, refuses("no tile (40,2)"));
  EXPECT_THAT([] { Bench().readBar(4, 0, 1); }, refuses("BAR4"));
  EXPECT_THAT([] { Bench(createSimulator({.mesh = {{1, 2}}})).write(ethernet::tile(8), mmio::kSoftReset, {1 << 11}); },
              refuses("link down"));
}

} // namespace
} // namespace tilewright::simulator
