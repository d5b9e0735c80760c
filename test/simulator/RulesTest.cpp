// Each rule that only silicon enforces: a program that breaks it, and the nearest one that keeps it.

#include "test/simulator/Bench.h"
#include "tilewright/chip/Instructions.h"

#include <gmock/gmock.h>

namespace tilewright::simulator {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using wormhole::Opcode;

constexpr uint32_t kBuffer = 0x30000, kFlag = 0x38000, kPointer = 5, kLoaded = 6;
constexpr uint32_t kAcknowledged = noc::base(0) + noc::kWriteAcknowledgements;
constexpr uint32_t kT0Pc = wormhole::kCores[1].resetPc;
constexpr uint32_t kWithT0 = wormhole::kResetAllButB & ~(1 << wormhole::kCores[1].resetBit);

const NocCommand kFetch{noc::kRead, in(kBank, 0), in(kHere, kBuffer), 2048};
const NocCommand kSend{noc::kWrite, in(kHere, kBuffer), in(kThere, kBuffer), 8192};

std::string outcome(Program program) { return Bench().run(program.finish()); }

std::string outcomeOnT0(Program program) {
  Bench bench;
  bench.write(kHere, kT0Pc, program.finish().words());
  return bench.run(Program().store(mmio::kSoftReset, kWithT0).park());
}

uint32_t configAddress(wormhole::Field field) { return mmio::kConfig + 4 * field.word; }

TEST(Rules, ALoadOvertakesAStoreThatStartsAtAnotherByte) {
  uint32_t storeWhole = rv32::store(2, 0, kPointer, 0), storeByte = rv32::store(0, 0, kPointer, 1);
  uint32_t elsewhere = rv32::store(2, 0, kPointer, 8);
  auto loadByte = [](uint32_t offset) { return rv32::typeI(rv32::Load, 4, kLoaded, kPointer, offset); };
  for (uint32_t base : {kBuffer, mmio::kPrivateRam}) {
    auto start = [&](uint32_t store) { return Program().set(kPointer, base).add(store); };
    EXPECT_THAT(outcome(start(storeWhole).add(loadByte(2))),
                StartsWith("simulator: tile (18,18) core B pc 0xc: the 1-byte load from"));
    EXPECT_THAT(outcome(start(storeByte).add(rv32::lw(kLoaded, kPointer, 0))), HasSubstr("overtake the 1-byte store"));
    EXPECT_THAT(outcome(start(storeWhole).add(elsewhere).add(elsewhere).add(loadByte(2))), HasSubstr("overtake"));
    EXPECT_EQ(outcome(start(storeWhole).add(elsewhere).add(elsewhere).add(elsewhere).add(loadByte(2))), "");
    EXPECT_EQ(outcome(start(storeWhole).add(loadByte(0)).add(loadByte(2))), "");
    EXPECT_EQ(outcome(start(storeWhole).add(loadByte(4))), "");
  }
}

TEST(Rules, ANocWriteOvertakesTheStoreOfItsData) {
  EXPECT_THAT(outcome(Program().prepare(kSend).store(kBuffer + 8, 1).go(kSend)),
              HasSubstr("can read 0x30008 before the store to it takes effect"));
  EXPECT_EQ(outcome(Program().prepare(kSend).store(kBuffer + 8, 1).readBack(kBuffer + 8).go(kSend)), "");
  EXPECT_EQ(outcome(Program().prepare(kSend).store(kFlag, 1).go(kSend)), "");

  Program unused = Program().prepare(kSend).set(kPointer, noc::base(0)).store(kBuffer, 1).load(kLoaded, kBuffer);
  EXPECT_THAT(outcome(unused.add(rv32::store(2, Program::kValue, kPointer, noc::kGo))), HasSubstr("use the value"));
}

TEST(Rules, ACounterLoadOvertakesGo) {
  uint32_t outstanding = noc::base(0) + noc::kOutstanding;
  EXPECT_THAT(outcome(Program().prepare(kFetch).go(kFetch).waitFor(outstanding, 0)),
              HasSubstr("can overtake the store that starts the request"));
  EXPECT_EQ(outcome(Program().issue(kFetch).waitFor(outstanding, 0)), "");
  // An early look at a counter that only grows does no harm.
  EXPECT_EQ(outcome(Program().prepare(kFetch).go(kFetch).waitFor(noc::base(0) + noc::kReadResponses, 1)), "");
}

TEST(Rules, ResetIsReleasedBeforeTheResetPcIsStored) {
  uint32_t pc = configAddress(wormhole::config::threadResetPc(0));
  auto release = [](Program program) {
    Bench bench;
    bench.write(kHere, kT0Pc, Program().finish().words());
    return bench.run(program.store(mmio::kSoftReset, kWithT0).park());
  };
  EXPECT_THAT(release(Program().store(pc, kT0Pc)), HasSubstr("leave reset before the store to 0xffef0278"));
  EXPECT_THAT(release(Program().store(kBuffer, 1).readBack(pc)), HasSubstr("leave reset before the store to 0x30000"));
  EXPECT_EQ(release(Program().store(pc, kT0Pc).readBack(pc)), "");
}

TEST(Rules, AnInstructionOvertakesTheStoreOfItsOperand) {
  uint32_t use = wormhole::toRiscvStream(wormhole::encode(Opcode::WRCFG, 0, 0, 64));
  uint32_t wait = wormhole::toRiscvStream(
      wormhole::encode(Opcode::STALLWAIT, wormhole::block::kAll, wormhole::until::kConfigStored));
  auto start = [] { return Program().store(mmio::kTensixRegisters, 0x100); };
  EXPECT_THAT(outcomeOnT0(start().add(use)),
              StartsWith("simulator: tile (18,18) core T0 pc 0x6010: the Tensix instruction can run before the store"));
  EXPECT_EQ(outcomeOnT0(start().add(wait).add(use)), "");
  EXPECT_EQ(outcomeOnT0(start().readBack(mmio::kTensixRegisters).add(use)), "");
}

TEST(Rules, TheWaitForAThreadOvertakesItsLastInstruction) {
  auto start = [] { return Program().add(wormhole::toRiscvStream(wormhole::encode(Opcode::NOP))); };
  EXPECT_THAT(outcomeOnT0(start().readBack(mmio::kThreadIdle)), HasSubstr("can overtake the push"));
  EXPECT_EQ(outcomeOnT0(start().store(mmio::kThreadIdle, 0).readBack(mmio::kThreadIdle)), "");
}

TEST(Rules, NewCodeNeedsAnEmptyInstructionCache) {
  constexpr uint32_t kFunction = 0x7F0;
  auto rewrite = [](const std::function<void(Program &)> &between) {
    Bench bench;
    bench.write(kHere, kFunction, {Program::addi(kLoaded, 0, 1), rv32::jalr(0, 1, 0)});
    Program program;
    between(program.add(rv32::jalr(1, 0, kFunction)).store(kFunction, Program::addi(kLoaded, 0, 2)));
    return bench.run(program.add(rv32::jalr(1, 0, kFunction)).finish());
  };
  uint32_t invalidate = configAddress(wormhole::config::kInvalidateInstructionCaches);
  EXPECT_THAT(rewrite([](Program &) {}), HasSubstr("core B pc 0x7f0: the code has changed in L1"));
  EXPECT_THAT(rewrite([&](Program &program) { program.store(invalidate, 1); }), HasSubstr("can refill before"));
  EXPECT_THAT(rewrite([&](Program &program) { program.readBack(kFunction).store(invalidate, 2); }),
              HasSubstr("the code has changed"));
  EXPECT_EQ(rewrite([&](Program &program) { program.readBack(kFunction).store(invalidate, 1); }), "");
}

TEST(Rules, NewEthernetCodeNeeds128InstructionsFirst) {
  namespace ethernet = wormhole::ethernet;
  auto runTwo = [](uint32_t padding) {
    Bench bench;
    for (uint32_t version : {0, 1}) {
      Program program;
      for (uint32_t i = 0; i < padding; ++i)
        program.add(Program::addi(0, 0, 0));
      program.store(kDone, version).store(ethernet::kGo, 0).add(rv32::jalr(0, 1, 0));
      bench.write(ethernet::tile(0), ethernet::kEntry, program.words());
      bench.write(ethernet::tile(0), ethernet::kGo, {1});
      bench.backend().letRun().IgnoreError();
    }
    return bench.wait(ethernet::tile(0));
  };
  EXPECT_THAT(runTwo(8), HasSubstr("tile (25,16) core E pc 0x9064: the code has changed"));
  EXPECT_EQ(runTwo(128), "");
}

TEST(Rules, DataIsUsedBeforeItLands) {
  EXPECT_THAT(outcome(Program().issue(kFetch).load(kLoaded, kBuffer + 64)),
              HasSubstr("a load reads L1 at 0x30040 while NoC data is still on its way"));
  EXPECT_THAT(outcome(Program().issue(kFetch).store(kBuffer, 0)), HasSubstr("a store writes L1 at 0x30000 while"));
  NocCommand forward = kSend;
  forward.length = kFetch.length;
  EXPECT_THAT(outcome(Program().issue(kFetch).issue(forward)), HasSubstr("a NoC write reads L1 at 0x30000"));
  EXPECT_EQ(outcome(Program().issue(kFetch).load(kLoaded, kBuffer + kFetch.length)), "");
  EXPECT_EQ(outcome(Program().issue(kFetch).waitFor(noc::base(0) + noc::kReadResponses, 1).load(kLoaded, kBuffer)), "");
}

TEST(Rules, AnUnpackerReadsDataBeforeItLands) {
  auto unpack = [](Program program) {
    wormhole::config::Unpacker unpacker{1};
    program.store(configAddress(unpacker.inputFormat()), unpacker.inputFormat()(wormhole::DataFormat::Bf16) |
                                                             unpacker.uncompressed()(1) | unpacker.xSize()(16));
    program.store(configAddress(unpacker.outputFormat()), unpacker.outputFormat()(wormhole::DataFormat::Bf16));
    program.store(configAddress(unpacker.address(0)), kBuffer / 16 - 1).readBack(configAddress(unpacker.address(0)));
    for (Opcode clear : {Opcode::SETADCXY, Opcode::SETADCZW})
      program.store(mmio::kPushInstruction, wormhole::encode(clear, wormhole::counters::kUnpacker1, 0, 0, 0, 0, 15));
    program.store(mmio::kPushInstruction, wormhole::encode(Opcode::SETADCXX, wormhole::counters::kUnpacker1, 15, 0));
    program.store(mmio::kPushInstruction,
                  wormhole::encode(Opcode::UNPACR, {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}));
    return outcomeOnT0(program.store(mmio::kThreadIdle, 0).readBack(mmio::kThreadIdle));
  };
  EXPECT_THAT(unpack(Program().issue(kFetch)),
              testing::ContainsRegex("core T0 pc 0x6...: the Tensix instruction reads L1 at 0x30000 while"));
  EXPECT_EQ(unpack(Program().issue(kFetch).waitFor(noc::base(0) + noc::kReadResponses, 1)), "");
}

TEST(Rules, ASourceIsReusedBeforeItHasLeft) {
  EXPECT_THAT(outcome(Program().issue(kSend).store(kBuffer, 1)), HasSubstr("before a NoC write has read its data"));
  EXPECT_EQ(outcome(Program().issue(kSend).waitFor(noc::base(0) + noc::kWritesOutgoing, 0).store(kBuffer, 1)), "");
}

TEST(Rules, AFlagOvertakesItsData) {
  auto signal = [](uint32_t channel, uint32_t acknowledgements) {
    Bench bench;
    uint32_t control = noc::kTypeAtomic | noc::staticChannel(channel);
    Program sender;
    sender.issue(kSend).waitFor(kAcknowledged, acknowledgements);
    bench.start(kHere, sender.issue({control, in(kThere, kFlag), {}, noc::atomicAdd(), 1}).park());
    bench.start(kThere, Program().waitFor(kFlag, 1).load(kLoaded, kBuffer).finish());
    return bench.wait(kThere);
  };
  EXPECT_THAT(signal(0, 0), StartsWith("simulator: tile (23,21) core B pc 0x18: a load reads L1 at 0x30000 while"));
  EXPECT_EQ(signal(0, 1), "");
  EXPECT_EQ(signal(1, 0), "");
}

TEST(Rules, ABusySlotIsWritten) {
  EXPECT_THAT(outcome(Program().issue(kSend).go(kSend).prepare(kSend)), HasSubstr("its last request has not left"));
  EXPECT_EQ(outcome(Program().issue(kSend).goAndWait(kSend).prepare(kSend)), "");
}

TEST(Rules, TheHostHasItsOwnAlignmentAndTransactionId) {
  auto request = [](const NocCommand &command) {
    Bench bench;
    bench.mapHost(1024);
    return bench.run(Program().issue(command).finish());
  };
  auto host = [](uint32_t offset) { return in(wormhole::kPcieTile, wormhole::pcie::kHostBase + offset); };
  EXPECT_THAT(request({noc::kRead, host(16), in(kHere, kBuffer), 64}), HasSubstr("do not agree modulo 32"));
  EXPECT_EQ(request({noc::kRead, host(16), in(kHere, kBuffer + 16), 64}), "");
  EXPECT_EQ(request({noc::kWrite, in(kHere, kBuffer), host(16), 64}), "");
  EXPECT_THAT(request({noc::kWrite, in(kHere, kBuffer), host(0), 64, 0, 0, 0, 3}), HasSubstr("needs transaction id 0"));
  EXPECT_EQ(request({noc::kWrite & ~noc::kAcknowledge, in(kHere, kBuffer), host(0), 64, 0, 0, 0, 3}), "");
  EXPECT_THAT(request({noc::kWrite, in(kHere, kBuffer), host(4064), 64}), HasSubstr("no region"));
}

TEST(Rules, TheHostReleasesResetBeforeItsCodeArrives) {
  auto start = [](bool readBack) {
    Bench bench;
    bench.aim(1, {.end = kHere, .ordering = wormhole::pcie::Ordering::Strict});
    bench.writeBar(0, wormhole::pcie::tlbOffset(1), Program().finish().words());
    if (readBack)
      bench.readWord(kHere, 0);
    bench.write(kHere, mmio::kSoftReset, {wormhole::kResetAllButB});
    return bench.wait();
  };
  EXPECT_THAT([&] { start(false); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("starts tile (18,18) can overtake earlier writes")));
  EXPECT_EQ(start(true), "");
}

TEST(Rules, MalformedRequestsAreNamed) {
  NocAddress here = in(kHere, kBuffer), there = in(kThere, kBuffer);
  const std::pair<NocCommand, const char *> cases[] = {
      {{noc::kRead, in(kBank, 16), here, 64}, "modulo 32"},
      {{noc::kRead, in(kThere, 4), here, 64}, "modulo 16"},
      {{noc::kRead, there, here, 8193}, "not 8193"},
      {{noc::kRead, there, here, 0}, "not 0"},
      {{noc::kRead, in(wormhole::worker(0, 9), 0), here, 64}, "tile (18,27) is in a harvested row"},
      {{noc::kRead, in(kThere, wormhole::kL1Bytes - 16), here, 64}, "lie outside"},
      {{noc::kRead, there, in(kBank, 0), 64}, "has no L1"},
      {{noc::kWrite, here, in(kThere, mmio::kSoftReset), 8}, "one aligned word"},
      {{noc::kRead, in(kHere, kBuffer + 32), in(kHere, kBuffer), 64}, "overlap in one L1"},
      {{noc::kWrite | noc::kBroadcast, here, there, 64}, "channel 1 does not carry multicasts"},
      {{noc::kInlineWrite, in(kBank, 0), here, 15}, "only Tensix and Ethernet"},
      {{noc::kAtomic, in(kBank, 0), here, noc::atomicAdd()}, "aligned words of L1"},
      {{noc::kAtomic, there, here, 4}, "no NoC atomic 0x4"},
  };
  for (const auto &[command, text] : cases) {
    std::string error = outcome(Program().issue(command));
    EXPECT_THAT(error, StartsWith("simulator: tile (18,18) core B pc 0x8c: "));
    EXPECT_THAT(error, HasSubstr(text));
  }
}

TEST(Rules, WildInstructionsAreNamed) {
  EXPECT_THAT(outcome(Program().add(0x00100073)), HasSubstr("pc 0x0: 0x00100073 is not an RV32IM instruction"));
  EXPECT_THAT(outcome(Program().load(kLoaded, kBuffer + 2)), HasSubstr("load from 0x30002 is not aligned"));
  EXPECT_THAT(outcome(Program().store(kBuffer + 1, 0)), HasSubstr("store to 0x30001 is not aligned"));
  EXPECT_THAT(outcome(Program().load(kLoaded, wormhole::kL1Bytes)), HasSubstr("0x16e000"));
  EXPECT_THAT(outcome(Program().add(rv32::jalr(0, 0, -4))), HasSubstr("pc 0x0: the jump to 0xfffffffc"));
  EXPECT_THAT(outcomeOnT0(Program().store(mmio::kPrivateRam + 2048, 0)), HasSubstr("0xffb00800"));
  EXPECT_EQ(outcome(Program().store(mmio::kPrivateRam + 2048, 0)), "");
}

} // namespace
} // namespace tilewright::simulator
