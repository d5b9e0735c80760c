// Opening, sharing and resetting cards.

#include "runtime/pcie/Kmd.h"
#include "test/runtime/Job.h"
#include "tilewright/chip/ArcStart.h"
#include "tilewright/chip/EthernetStart.h"
#include "tilewright/target/Lookup.h"

namespace tilewright::runtime {
namespace {

using namespace std::chrono_literals;
using namespace wormhole;

const Target kN300 = valueOf(findTarget("n300")), kT3000 = valueOf(findTarget("t3000"));

/// Has the runtime read these values at offsets of BAR0.
void pretend(SimulatedDriver &driver, std::map<uint64_t, uint32_t> words) {
  driver.onLoad = [words](uint64_t offset, uint32_t word) { return words.contains(offset) ? words.at(offset) : word; };
}

void startEndlessLoop(SimulatedDriver &driver, Coordinate tile) {
  constexpr uint32_t kJumpToItself = 0x6F;
  driver.poke(tile, ethernet::kEntry, kJumpToItself);
  ASSERT_EQ(driver.peek(tile, ethernet::kEntry), kJumpToItself);
  driver.poke(tile, ethernet::kGo, 1);
}

/// Does to the tiles without a link what tt-metal does.
void replaceFirmware(SimulatedDriver &driver) {
  for (uint32_t index = 0; index < ethernet::kTiles; ++index) {
    Coordinate tile = ethernet::tile(index);
    if (driver.peek(tile, ethernet::kLinkStatus) == ethernet::kLinkTrained)
      continue;
    driver.poke(tile, mmio::kSoftReset, 1U << ethernet::kCore.resetBit);
    for (uint32_t address : {0U, ethernet::kVersion, ethernet::kCallback})
      driver.poke(tile, address, 0x13);
  }
}

TEST(Cards, AreTakenForOneProcessAndAtFullSpeed) {
  SimulatedDriver driver({.harvestingMask = 0b1010});
  EXPECT_EQ(valueOf(valueOf(listCards(driver)).at(0).description), "Wormhole at 0000:01:00.0, tt-kmd 2.9.0");
  std::optional device = openCard(driver);
  EXPECT_EQ(device->workerRows(), 8U);
  EXPECT_TRUE(driver.runsFast);
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "pcie:0: the card is in use"));
  EXPECT_TRUE(failsWith(valueOf(listCards(driver)).at(0).description.status(), "in use"));
  EXPECT_TRUE(failsWith(resetPcie(driver, 0), "in use"));
  device.reset();
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
}

TEST(Cards, AreWokenAsTheVendorWakesThem) {
  SimulatedDriver driver;
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
  EXPECT_THAT(driver.arcMessages, testing::ElementsAre(0x57, 0xBA, 0x52, 0x54));
}

TEST(Cards, KeepTheVendorsLoopTurning) {
  SimulatedDriver driver(simulatorOptionsFor({}));
  auto beats = [&] {
    uint32_t before = driver.peek(ethernet::tile(0), ethernet::kHeartbeat);
    letTimePass(driver);
    return driver.peek(ethernet::tile(0), ethernet::kHeartbeat) != before;
  };
  std::optional device = openCard(driver);
  EXPECT_EQ(Job::adding().run(*device), 0);
  EXPECT_TRUE(beats());
  device.reset();
  EXPECT_TRUE(beats());
  EXPECT_TRUE(succeeds(driver.brokenRule));
}

TEST(Cards, AreWaitedForWhileTheyBoot) {
  constexpr uint32_t kLate = 300'000;
  for (SimulatorOptions::Boot boot : {SimulatorOptions::Boot{.arc = kLate}, {.dram = kLate}, {.ethernet = kLate}}) {
    SimulatorOptions machine = simulatorOptionsFor(kN300);
    machine.boot = boot;
    EXPECT_EQ(Job::gathering(kN300).run(valueOf(Device::open(createSimulator(machine), {.target = kN300}))), 0);
  }
}

TEST(Cards, SayWhatNeverBoots) {
  SimulatedDriver driver({.boot = {.ethernet = 1}});
  driver.isFrozen = true;
  EXPECT_TRUE(failsWith(tryCard(driver, {.timeout = 10ms}).status(),
                        "Ethernet core 0 has not finished training its link after 0.01 s; try tt-exec --reset"));
  std::atomic<bool> isInterrupted = true;
  EXPECT_TRUE(failsWith(tryCard(driver, {.interruption = &isInterrupted}).status(), "interrupted while Ethernet core"));
}

TEST(Cards, SayWhatIsUnhealthy) {
  namespace telemetry = arc::telemetry;
  constexpr uint32_t kDramStatus = arc::kMemory + 0x200, kOldBundle = 0x50110000;
  const std::pair<std::map<uint64_t, uint32_t>, std::string_view> cases[] = {
      {{{arc::kMessage, arc::kWatchdogFired}}, "watchdog has fired; try tt-exec --reset"},
      {{{arc::kMessage, arc::kMessagePrefix | arc::kGoBusy}}, "the ARC processor has not booted"},
      {{{arc::kMessage, 0}, {arc::kPostCode, 0xC0DE0000}}, "the ARC processor has not booted"},
      {{{arc::kNocConfig, 0}}, "coordinate translation"},
      {{{kDramStatus, 0x595}}, "DRAM bank 3 has failed its training"},
      {{{kDramStatus, 0x155}}, "DRAM is not trained"},
      {{{telemetry::kTable, 4}}, "outside its memory"},
      {{{telemetry::kBundleVersion, kOldBundle}, {telemetry::kOldDramStatus, 0x223212}}, "DRAM bank 1 has failed"}};
  SimulatedDriver driver;
  for (const auto &[words, error] : cases) {
    pretend(driver, words);
    EXPECT_TRUE(failsWith(tryCard(driver, {.timeout = 10ms}).status(), error));
  }
  pretend(driver, {{telemetry::kBundleVersion, kOldBundle}, {telemetry::kTable, 0}});
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
  driver.poke(ethernet::tile(5), ethernet::kVersion, 0x06067000);
  EXPECT_TRUE(failsWith(tryCard(driver).status(), "firmware is 6.7.0, older than 6.9.0; update it with tt-flash"));
}

TEST(Cards, SayWhenTheirNocHangs) {
  SimulatedDriver driver;
  driver.onLoad = [](uint64_t offset, uint32_t word) { return offset < arc::kMemory ? ~0U : word; };
  EXPECT_TRUE(failsWith(tryCard(driver).status(), "reads all ones"));
}

TEST(Cards, DoWithoutACoreThatHangsBehindADisabledPort) {
  SimulatedDriver driver;
  Coordinate tile = ethernet::tile(0);
  startEndlessLoop(driver, tile);
  letTimePass(driver);
  driver.poke(tile, ethernet::kHeartbeat, 0);
  EXPECT_TRUE(failsWith(tryCard(driver, {.timeout = 10ms}).status(), "core 0 has not finished training"));
  driver.poke(tile, ethernet::kDisabledPorts, 1);
  EXPECT_EQ(Job::adding().run(openCard(driver, {.timeout = 10s})), 0);
}

TEST(Cards, DoNotStartBesideAbandonedFirmware) {
  SimulatedDriver driver;
  startEndlessLoop(driver, ethernet::tile(3));
  EXPECT_TRUE(failsWith(tryCard(driver).status(), "has left a program on Ethernet core 3; try tt-exec --reset"));
  driver.poke(ethernet::tile(3), ethernet::kGo, 0);
  driver.poke(ethernet::tile(0), mmio::kSoftReset, 1U << ethernet::kCore.resetBit);
  // Core 3 now has no heartbeat, and core 0 is stopped.
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
}

TEST(Cards, SayWhenTtMetalHasReplacedTheirFirmware) {
  SimulatedDriver driver;
  replaceFirmware(driver);
  EXPECT_TRUE(failsWith(tryCard(driver).status(), "14, 15 has been replaced, as tt-metal does; try tt-exec --reset"));
  EXPECT_TRUE(succeeds(resetPcie(driver, 0)));
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
}

TEST(Cards, UseALinkedCoreAfterTtMetal) {
  SimulatedDriver driver(simulatorOptionsFor(kN300));
  EXPECT_TRUE(succeeds(tryCard(driver).status()));
  replaceFirmware(driver);
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
  EXPECT_TRUE(failsWith(tryCard(driver, {.target = kN300}).status(), "chip 0 has no Ethernet core for the dispatcher"));
}

TEST(Cards, LeaveAHeldCardAlone) {
  SimulatedDriver driver(simulatorOptionsFor(kT3000));
  // The other process has a program loaded, and a result in DRAM.
  Device held = openCard(driver, {.target = kN300});
  EXPECT_EQ(Job::gathering(kN300).run(held), 0);
  auto snapshot = [&] {
    letTimePass(driver);
    std::vector<uint32_t> words;
    auto add = [&](Coordinate tile, uint32_t start, uint32_t end) {
      for (uint32_t address = start; address < end; address += 4)
        words.push_back(driver.peek(tile, address));
    };
    for (uint32_t index = 0; index < ethernet::kTiles; ++index)
      add(ethernet::tile(index), ethernet::kGo, 0x20000);
    for (uint32_t index = 0; index < 64; ++index)
      add(worker(index % 8, index / 8), 0, 0x4000);
    for (const auto &ports : kDramPorts)
      add(ports[0], 0, 0x20000);
    return words;
  };
  std::vector<uint32_t> before = snapshot();
  for (unsigned number : {1, 2, 3}) {
    Device device = openCard(driver, {.target = kN300}, number);
    EXPECT_EQ(Job::gathering(kN300, 2).run(device), 0);
    EXPECT_TRUE(succeeds(openPcie(driver, number % 3 + 1, false).status())) << "it needs no other card";
  }
  EXPECT_TRUE(failsWith(tryCard(driver, {.target = kT3000}, 1).status(), "further chips, whose cards are in use"));
  EXPECT_TRUE(failsWith(resetPcie(driver, 1), "must be reset together: pcie:0: the card is in use"));
  EXPECT_TRUE(snapshot() == before);
  EXPECT_EQ(Job::gathering(kN300).run(held), 0);
}

TEST(Cards, OfAGalaxyHaveNoSecondChip) {
  SimulatedDriver driver({.mesh = {{1, 3}}});
  std::unique_ptr<Backend> held = valueOf(openPcie(driver, 1, false));
  EXPECT_TRUE(failsWith(tryCard(driver, {.target = kN300}).status(), "whose cards are in use"));
  EXPECT_TRUE(succeeds(driver.brokenRule));
}

TEST(Cards, ReachASecondChipInAnyRackAndAfterAnyProcess) {
  namespace queue = ethernet::queue;
  SimulatedDriver driver({.mesh = kN300.mesh});
  Coordinate gateway = ethernet::tile(8);
  driver.poke(gateway, ethernet::kRemoteRack, 0x0201);
  // A reply that nobody has taken.
  driver.poke(gateway, queue::kReplies + offsetof(queue::Entry, flags), queue::kReply);
  driver.poke(gateway, queue::kRepliesAdded, 1);
  EXPECT_EQ(Job::gathering(kN300).run(openCard(driver, {.timeout = 10s, .target = kN300})), 0);
}

TEST(Cards, AreResetTogetherAsTheVendorResetsThem) {
  using Reset = kmd::ResetDevice;
  SimulatedDriver driver(simulatorOptionsFor(kT3000));
  EXPECT_TRUE(succeeds(tryCard(driver).status()));
  ASSERT_TRUE(succeeds(resetPcie(driver, 2)));
  std::vector<std::pair<unsigned, uint32_t>> steps;
  for (uint32_t step : {Reset::kResetLink, Reset::kResetChip, Reset::kFinish})
    for (unsigned number : {2, 0, 1, 3})
      steps.emplace_back(number, step);
  EXPECT_EQ(driver.resetSteps, steps);
  EXPECT_EQ(driver.peek(ethernet::tile(15), ethernet::kHeartbeat, 3) >> 16, ethernet::kHeartbeatSignature);
  EXPECT_EQ(Job::gathering(kT3000).run(openCard(driver, {.target = kT3000})), 0);
  driver.isArm = true;
  EXPECT_TRUE(failsWith(resetPcie(driver, 0), "unstable on Arm hosts"));
}

TEST(Cards, WithoutCablesAreResetAlone) {
  SimulatedDriver driver({.mesh = kT3000.mesh, .hasCables = false});
  ASSERT_TRUE(succeeds(resetPcie(driver, 1)));
  EXPECT_THAT(driver.resetSteps, testing::AllOf(testing::SizeIs(3), testing::Each(testing::Key(1))));
  constexpr uint32_t kPeerDidNotAnswer = 5;
  auto stepsWithAFailedLink = [&](uint32_t disabledPorts) {
    driver.poke(ethernet::tile(6), ethernet::kReasonUnused, kPeerDidNotAnswer, 1);
    driver.poke(ethernet::tile(6), ethernet::kDisabledPorts, disabledPorts, 1);
    driver.resetSteps.clear();
    EXPECT_TRUE(succeeds(resetPcie(driver, 1)));
    return driver.resetSteps.size();
  };
  EXPECT_EQ(stepsWithAFailedLink(1U << 6), 3U) << "a port that is switched off has no cable";
  EXPECT_EQ(stepsWithAFailedLink(0), 12U) << "a failed link may be a cable";
}

TEST(Cards, SayWhatTheirFirmwareRefuses) {
  SimulatedDriver driver;
  auto openIf = [&](uint32_t code, uint32_t status) {
    driver.arcMessages.clear();
    driver.onLoad = [&, code, status](uint64_t offset, uint32_t word) {
      return offset == arc::kMessage && word == code && !driver.arcMessages.empty() ? status : word;
    };
    return Device::open(valueOf(openPcie(driver, 0, false))).status();
  };
  EXPECT_TRUE(failsWith(openIf(arc::kGetHarvesting, arc::kUnknownMessage), "does not know message 0x57"));
  EXPECT_TRUE(failsWith(openIf(arc::kGoBusy, 3 << 16 | arc::kGoBusy), "fails message 0x52 with code 3"));
}

TEST(Cards, RecoverFromAnUnfinishedReset) {
  SimulatedDriver driver;
  driver.resetting = {0};
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "a reset is unfinished, so try tt-exec --reset"));
  EXPECT_TRUE(succeeds(resetPcie(driver, 0)));
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
}

TEST(Cards, SayWhatIsMissing) {
  SimulatedDriver driver;
  driver.hasIommu = false;
  EXPECT_TRUE(failsWith(Device::open(valueOf(openPcie(driver, 0, false))).status(), "reserve a 1 GiB hugepage"));
  driver.hasHugePages = true;
  EXPECT_EQ(Job::adding().run(openCard(driver)), 0);
  driver.hasVanished = true;
  EXPECT_TRUE(failsWith(Device::open(valueOf(openPcie(driver, 0, false))).status(), "reads all ones"));
  EXPECT_TRUE(failsWith(openPcie(driver, 3, false).status(), "pcie:3: there is no such card; the numbers are 0"));
  driver.minorRelease = 4;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "install tt-kmd 2.4.1 or later"));
  driver.deviceId = 0xB140;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "1e52:b140, is not a Wormhole"));
  driver.openError = EACCES;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "udev rule"));
  driver.isInstalled = false;
  EXPECT_TRUE(failsWith(openPcie(driver, 0, false).status(), "modprobe tenstorrent"));
  EXPECT_TRUE(failsWith(listCards(driver).status(), "modprobe tenstorrent"));
}

} // namespace
} // namespace tilewright::runtime
