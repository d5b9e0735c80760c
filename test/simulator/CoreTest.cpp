#include "test/simulator/Bench.h"

#include <gmock/gmock.h>

namespace tilewright::simulator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t kLeft = 5, kRight = 6, kResult = 7;
constexpr uint32_t kResults = 0x20000, kScratch = 0x30000;
constexpr uint32_t kAllRunning = 0;

constexpr uint32_t kEdges[] = {0, 1, 2, 31, 32, 0x7FF, 0x800, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF};

/// Runs `emit` on all pairs of edge values and on random ones, and collects kResult each time.
Words tryOperands(Bench &bench, const std::function<void(Program &, uint32_t bits)> &emit) {
  std::mt19937 random(2);
  Program program;
  // ttsim keeps the registers through a reset.
  program.set(kResult, 0);
  uint32_t count = 0;
  auto once = [&](uint32_t left, uint32_t right) {
    emit(program.set(kLeft, left).set(kRight, right), right);
    program.save(kResults + 4 * count++, kResult);
  };
  for (uint32_t left : kEdges)
    for (uint32_t right : kEdges)
      once(left, right);
  for (int i = 0; i < 100; ++i) {
    Words words = randomWords(random, 3);
    once(words[0], i % 2 ? words[1] : words[1] >> words[2] % 32);
  }
  EXPECT_EQ(bench.run(program.finish()), "");
  return bench.read(kHere, kResults, count);
}

TEST(Core, ComputesAsTtsimDoes) {
  expectSameAsTtsim([](Bench &bench) {
    Results results;
    auto withRegister = [&](const char *name, uint32_t function, uint32_t variant) {
      results[name] = tryOperands(bench, [&](Program &program, uint32_t) {
        program.add(rv32::typeR(rv32::Register, function, variant, kResult, kLeft, kRight));
      });
    };
    auto withImmediate = [&](const char *name, uint32_t function, uint32_t variant) {
      results[name] = tryOperands(bench, [&](Program &program, uint32_t bits) {
        uint32_t immediate = function % 4 == 1 ? bits % 32 | variant << 5 : bits;
        program.add(rv32::typeI(rv32::Immediate, function, kResult, kLeft, immediate));
      });
    };
    const char *names[][3] = {{"add", "addi", "mul"},     {"sll", "slli", "mulh"}, {"slt", "slti", "mulhsu"},
                              {"sltu", "sltiu", "mulhu"}, {"xor", "xori", "div"},  {"srl", "srli", "divu"},
                              {"or", "ori", "rem"},       {"and", "andi", "remu"}};
    for (uint32_t function = 0; function < 8; ++function) {
      withRegister(names[function][0], function, 0);
      withImmediate(names[function][1], function, 0);
      withRegister(names[function][2], function, rv32::kMultiplyOrDivide);
    }
    withRegister("sub", 0, rv32::kAlternate);
    withRegister("sra", 5, rv32::kAlternate);
    withImmediate("srai", 5, rv32::kAlternate);
    for (auto [name, major] : {std::pair{"lui", rv32::LoadUpper}, {"auipc", rv32::AddUpperToPc}})
      results[name] =
          tryOperands(bench, [&](Program &program, uint32_t bits) { program.add(rv32::typeU(major, kResult, bits)); });
    results["x0"] = tryOperands(bench, [](Program &program, uint32_t) {
      program.add(Program::addi(0, kLeft, 1)).add(rv32::typeR(rv32::Register, 0, 0, kResult, 0, kRight));
    });
    return results;
  });
}

TEST(Core, BranchesAsTtsimDoes) {
  expectSameAsTtsim([](Bench &bench) {
    Results results;
    uint32_t increment = Program::addi(kResult, kResult, 1);
    for (auto [name, function] : {std::pair{"beq", 0}, {"bne", 1}, {"blt", 4}, {"bge", 5}, {"bltu", 6}, {"bgeu", 7}})
      results[name] = tryOperands(bench, [&](Program &program, uint32_t) {
        program.add(rv32::branch(function, kLeft, kRight, 8)).add(increment);
      });
    results["jalr"] = tryOperands(bench, [&](Program &program, uint32_t bits) {
      // The target's low bit is dropped.
      uint32_t offset = static_cast<int32_t>(bits << 20) >> 20;
      program.set(kResult, program.pc() + 16 + bits % 2 - offset)
          .add(rv32::jalr(kResult, kResult, offset))
          .add(increment);
    });

    // Each bit of an offset, forwards and backwards.
    for (bool isJump : {false, true}) {
      Words &words = results[isJump ? "jal" : "branch-offsets"];
      for (uint32_t distance = 8; distance <= (isJump ? 0x80000U : 0x800U); distance *= 2) {
        constexpr uint32_t kFrom = 0x40000;
        auto leap = [&](uint32_t offset) { return isJump ? rv32::jump(kResult, offset) : rv32::beq(0, 0, offset); };
        bench.write(kHere, kFrom, {leap(distance), rv32::jalr(0, kLeft, 0)});
        bench.write(kHere, kFrom + distance, {increment, leap(-distance)});
        EXPECT_EQ(bench.run(Program()
                                .set(kResult, 0)
                                .set(kLeft, kFrom)
                                .add(rv32::jalr(kLeft, kLeft, 0))
                                .save(kResults, kResult)
                                .finish()),
                  "");
        words.push_back(bench.readWord(kHere, kResults));
      }
    }
    return results;
  });
}

TEST(Core, LoadsAndStoresAsTtsimDoes) {
  expectSameAsTtsim([](Bench &bench) {
    Results results;
    for (auto [suffix, word] : {std::pair{"-l1", kScratch}, {"-private", mmio::kPrivateRam + 0xFFC}}) {
      auto access = [&](const std::string &name, uint32_t function, bool isStore) {
        results[name + suffix] = tryOperands(bench, [&](Program &program, uint32_t bits) {
          uint32_t offset = static_cast<int32_t>(bits) >> 20, address = word + (bits % 4 & -(1 << function % 4));
          program.save(word, kLeft).readBack(word).set(kLeft, address - offset);
          if (isStore)
            program.add(rv32::store(function, kRight, kLeft, offset)).idle(20).load(kResult, word);
          else
            program.add(rv32::typeI(rv32::Load, function, kResult, kLeft, offset));
        });
      };
      for (auto [name, function] : {std::pair{"lb", 0}, {"lh", 1}, {"lw", 2}, {"lbu", 4}, {"lhu", 5}})
        access(name, function, false);
      for (auto [name, function] : {std::pair{"sb", 0}, {"sh", 1}, {"sw", 2}})
        access(name, function, true);
    }
    return results;
  });
}

TEST(Core, EachHasItsOwnResetPcAndPrivateRam) {
  expectSameAsTtsim([](Bench &bench) {
    constexpr uint32_t kMovedT1 = 0x41000, kMovedNc = 0x42000;
    const uint32_t starts[] = {0, 0x6000, kMovedT1, 0xE000, kMovedNc};
    Program boot;
    auto configure = [&](wormhole::Field field, uint32_t value) { boot.store(mmio::kConfig + 4 * field.word, value); };
    configure(wormhole::config::threadResetPc(1), kMovedT1);
    configure(wormhole::config::kThreadResetPcEnable, 2);
    configure(wormhole::config::kNcResetPc, kMovedNc);
    configure(wormhole::config::kNcResetPcEnable, 1);
    // ttsim cannot read these words back.
    boot.idle(20).store(mmio::kPrivateRam, 100).store(mmio::kSoftReset, kAllRunning);
    for (uint32_t core = 1; core < wormhole::kCoresPerTile; ++core) {
      Program program;
      program.store(mmio::kPrivateRam, 100 + core).idle(50).copy(kResults + 4 * core, mmio::kPrivateRam).park();
      bench.write(kHere, starts[core], program.words());
      boot.waitFor(kResults + 4 * core, 100 + core);
    }
    EXPECT_EQ(bench.run(boot.copy(kResults, mmio::kPrivateRam).finish()), "");
    Words words = bench.read(kHere, kResults, 5);
    EXPECT_THAT(words, ElementsAre(100, 101, 102, 103, 104));
    return Results{{"reset-pcs", words}};
  });
}

constexpr uint32_t kOnlyBAndT0 = wormhole::kResetAllButB & ~(1 << wormhole::kCores[1].resetBit);

TEST(Core, MailboxesKeepOrderAndMakeBothSidesWait) {
  Bench bench;
  Program writer, reader;
  writer.store(mmio::kSoftReset, kOnlyBAndT0).idle(100);
  for (uint32_t i = 0; i < 7; ++i) {
    writer.store(mmio::kMailboxes + mmio::kMailboxStride, 10 + i);
    reader.copy(kResults + 4 * i, mmio::kMailboxes).idle(100);
  }
  bench.write(kHere, 0x6000, reader.copy(kResults + 28, mmio::kMailboxes + 4).finish().words());
  EXPECT_EQ(bench.run(writer.park()), "");
  EXPECT_THAT(bench.read(kHere, kResults, 8), ElementsAre(10, 11, 12, 13, 14, 15, 16, 0));
}

TEST(Core, ASleeperWakesWhenTheStoreHappens) {
  Bench bench;
  bench.write(kHere, 0x6000, Program().waitFor(kScratch, 1).copy(kResults + 4, mmio::kWallClockLow).finish().words());
  Program program;
  program.store(mmio::kSoftReset, kOnlyBAndT0).idle(5300).load(kResult, mmio::kWallClockLow).store(kScratch, 1);
  ASSERT_EQ(bench.run(program.save(kResults, kResult).park()), "");
  Words times = bench.read(kHere, kResults, 2);
  EXPECT_GT(times[0], 2 * 5300);
  EXPECT_GT(times[1], times[0]);
  EXPECT_LT(times[1], times[0] + 40);
}

TEST(Deadlock, SaysWhoWaitsWhereForWhat) {
  Bench bench;
  bench.write(kHere, kScratch, {7});
  bench.write(kHere, 0x6000, Program().copy(kResults, mmio::kMailboxes).words());
  for (uint32_t column = 0; column < 6; ++column)
    bench.start(wormhole::worker(column, 1), Program().waitFor(noc::base(1) + noc::kReadResponses, 1));
  EXPECT_EQ(
      bench.run(Program().store(mmio::kSoftReset, kOnlyBAndT0).waitFor(kScratch, 1)),
      "simulator: deadlock: nothing can move any more\n"
      "  tile (18,18) core B pc 0x1c polls L1 0x30000 (holds 0x7)\n"
      "  tile (18,18) core T0 pc 0x6004 waits for a word in a mailbox\n"
      "  tile (18,19) (19,19) (20,19) (21,19) and 2 more core B pc 0xc polls NoC register 0xffb30208 (holds 0x0)");
}

TEST(Deadlock, IsFoundInALoopThatUsesItsStack) {
  Program program;
  program.store(mmio::kPrivateRam, 1).idle(2).store(mmio::kPrivateRam, 2).load(kLeft, kScratch).load(kRight, kResults);
  program.add(rv32::beq(kLeft, kRight, -program.pc()));
  std::string error = Bench().run(program.finish());
  EXPECT_THAT(error, HasSubstr("L1 0x30000"));
  EXPECT_THAT(error, HasSubstr("L1 0x20000"));
}

TEST(Deadlock, ALoopThatCountsInPrivateRamIsNone) {
  Program program;
  uint32_t head = program.store(mmio::kPrivateRam, 0).set(kRight, 1000).pc();
  program.load(kLeft, kScratch).load(kLeft, mmio::kPrivateRam).add(Program::addi(kLeft, kLeft, 1));
  program.save(mmio::kPrivateRam, kLeft).add(rv32::beq(kLeft, kRight, 12)).add(Program::addi(kLeft, 0, 0));
  program.add(rv32::jump(0, head - program.pc()));
  EXPECT_EQ(Bench().run(program.finish()), "");
}

TEST(Deadlock, ParkedCoresAndIdleFirmwareAreNone) { EXPECT_EQ(Bench().run(Program().park()), "never done"); }

} // namespace
} // namespace tilewright::simulator
