// Each rule is tried twice: a program that breaks it draws one report at the right place, and its cure draws none.

#include "test/coprocessor/Bench.h"

#include <gmock/gmock.h>

namespace tilewright::test {
namespace {

using enum DataFormat;
using testing::HasSubstr;

constexpr uint32_t kInt32 = 4;

class Rules : public testing::Test {
protected:
  /// A program with Dst, SrcA and SrcB full, and the packers ready.
  static Program prepared() {
    Program program;
    program.boot();
    program.loadDst(Words(1024, 0x3F800000));
    program.loadSource(0, Words(1024), Fp32, Tf32);
    program.loadSource(1, Words(1024), Fp32, Tf32);
    program.configurePackers(program.addOutput(4096), 1024, Fp32, Fp32, 1);
    program.setRegister(1, 0);
    return program;
  }

  static std::vector<Bench::Report> reportsOf(Program program, const Words &words, Coprocessor::Options options = {}) {
    for (uint32_t word : words)
      program.pushWord(word);
    Bench bench(options);
    bench.run(program);
    return bench.reports;
  }

  /// The last word is at fault.
  static void expectReport(const Words &words, const char *text, const Program &start = prepared()) {
    auto reports = reportsOf(start, words);
    ASSERT_FALSE(reports.empty()) << "expected: " << text;
    EXPECT_THAT(reports.front().text, HasSubstr(text));
    EXPECT_EQ(reports.front().pc, start.steps.size() + words.size() - 1) << text;
  }

  static void expectNone(const Words &words, const Program &start = prepared()) {
    for (const Bench::Report &report : reportsOf(start, words))
      ADD_FAILURE() << report.text;
  }

  /// `second` may follow `first` only with `cure` between them.
  static void expectNeeded(Words first, const Words &cure, uint32_t second, const char *text) {
    Words broken = first;
    broken.push_back(second);
    expectReport(broken, text);
    first.insert(first.end(), cure.begin(), cure.end());
    first.push_back(second);
    expectNone(first);
  }

  static uint32_t wait(uint32_t blocks, uint32_t condition) { return Program::word(STALLWAIT, {blocks, condition}); }
  static uint32_t writeConfig(Field field) { return Program::word(WRCFG, {1, 0, field.word}); }
  static uint32_t load(uint32_t address) { return Program::word(SFPLOAD, {0, kInt32, 0, address}); }
  static uint32_t store(uint32_t address) { return Program::word(SFPSTORE, {0, kInt32, 0, address}); }

  const uint32_t nop = Program::word(NOP), vectorNop = Program::word(SFPNOP);
  const uint32_t multiply = Program::word(MVMUL, {0, 0, 0, 0}), clearAll = Program::word(ZEROACC, {0, 3, 0, 0});
  const uint32_t pack = Program::word(PACR, {0, 0, 15, 0, 0, 0, 1});
  const uint32_t unpack = Program::word(UNPACR, {0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1});
  const uint32_t post = Program::word(SEMPOST, {1}), take = Program::word(SEMGET, {1});
  const uint32_t multiplyAddToL0 = Program::word(SFPMAD, {1, 2, 3, 0, 0});
};

TEST_F(Rules, ABankIsHandedOverOnlyWhenFree) {
  uint32_t handOver = Program::word(UNPACR_NOP, {1, 7});
  expectNone({handOver});
  expectReport({handOver, handOver}, "has not released");
}

TEST_F(Rules, ResultOfTwoCycleInstructionIsLate) {
  for (uint32_t producer :
       {multiplyAddToL0, Program::word(SFPADDI, {1, 0, 0}), Program::word(SFPMULI, {1, 0, 0}),
        Program::word(SFPLUT, {0, 4}), Program::word(SFPLUTFP32, {0, 2}), Program::word(SFPSHFT2, {0, 1, 0, 3})})
    expectNeeded({producer}, {vectorNop}, store(0), "has not written yet");
  expectNeeded({multiplyAddToL0}, {nop}, Program::word(SFPIADD, {0, 1, 0, 4}), "has not written yet");
  expectNeeded({multiplyAddToL0}, {nop}, Program::word(SFPLOADI, {0, 10, 1}), "has not written yet");
}

TEST_F(Rules, UnusedOperandFieldsAreNotReads) {
  expectNone({multiplyAddToL0, Program::word(SFPIADD, {1, 1, 0, 5}), multiplyAddToL0,
              Program::word(SFPSHFT, {1, 0, 1, 1}), multiplyAddToL0, Program::word(SFPLOADI, {0, 0, 1}),
              multiplyAddToL0, load(0)});
}

TEST_F(Rules, HazardCrossesReplays) {
  expectReport(
      {Program::word(REPLAY, {0, 1, 1, 1}), Program::word(SFPMULI, {1, 0, 0}), Program::word(REPLAY, {0, 1, 0, 0})},
      "has not written yet");
}

TEST_F(Rules, LaneRotationOccupiesTheSimpleUnit) {
  expectNeeded({Program::word(SFPSHFT2, {0, 1, 0, 3})}, {vectorNop}, Program::word(SFPNOT, {2, 3}), "collides");
  expectNeeded({Program::word(SFPSHFT2, {0, 5, 0, 2})}, {vectorNop}, Program::word(SFPLOADI, {1, 0, 0}),
               "still moving");
}

TEST_F(Rules, MatrixWriteIsLateForVectorLoad) {
  expectNeeded({multiply, nop, nop}, {nop}, load(6), "matrix unit is still writing");
  expectNeeded({multiply}, {wait(block::kVector, until::kMatrixIdle)}, load(0), "matrix unit is still writing");
  expectNone({multiply, load(8)});
}

TEST_F(Rules, ConfigurationIsLateAfterWrcfg) {
  expectNeeded({writeConfig(config::Unpacker{0}.address())}, {nop}, unpack, "WRCFG just before it");
  expectNone({writeConfig(config::Unpacker{1}.address()), unpack});
}

TEST_F(Rules, PackingWaitsForTheWriter) {
  expectNeeded({multiply}, {wait(block::kPack, until::kMatrixIdle)}, pack, "may still be writing");
  expectNeeded({store(0)}, {wait(block::kPack, until::kVectorIdle)}, pack, "may still be writing");
  // A wait that blocks the wrong unit, or waits for the wrong one, is no wait.
  expectReport({multiply, wait(block::kUnpack, until::kMatrixIdle), pack}, "may still be writing");
  expectReport({multiply, wait(block::kPack, until::kVectorIdle), pack}, "may still be writing");
}

TEST_F(Rules, OverwritingWaitsForThePackers) {
  expectNeeded({pack}, {wait(block::kMatrix, until::kPackersIdle)}, clearAll, "packer may still be reading");
  expectNeeded({pack}, {wait(block::kVector, until::kPackersIdle)}, store(48), "packer may still be reading");
  expectNone({pack, store(64)});
}

TEST_F(Rules, SignallingWaitsForWorkOnDst) {
  expectNeeded({multiply}, {wait(block::kSync, until::kMatrixIdle)}, post, "signals while");
  expectNeeded({pack}, {wait(block::kSync, until::kPackersIdle)}, take, "signals while");
  expectReport({pack, wait(block::kPack, until::kPackersIdle), take}, "signals while");
  expectNone({unpack, take});
}

TEST_F(Rules, UnpackingToDstMustFinish) {
  Program start;
  start.boot();
  start.loadDst(Words(1024));
  expectReport({unpack, load(0)}, "unpacker may still be writing", start);
  expectReport({unpack, store(0)}, "unpacker may still be writing", start);
  expectNone({unpack, wait(block::kVector, until::kUnpacker0Idle), load(0)}, start);
}

TEST_F(Rules, ConfigurationInUseStaysPut) {
  const char *text = "still using";
  expectNeeded({unpack}, {wait(block::kConfig, until::kUnpacker0Idle)}, writeConfig(config::Unpacker{0}.outputFormat()),
               text);
  expectNeeded({pack}, {wait(block::kConfig, until::kPackersIdle)}, writeConfig(config::packColumnMask(0)), text);
  expectNeeded({multiply}, {wait(block::kConfig, until::kMatrixIdle)}, writeConfig(config::kSrcAFormat), text);
  // Start addresses are read once, and the packers' format shares a word with the matrix unit's.
  expectNone({unpack, writeConfig(config::Unpacker{0}.address()), pack, writeConfig(config::Packer{0}.address())});
  expectNone({multiply, Program::word(RMWCIB3, {0x1E, 0x0A, config::kDstFormat.word})});
}

TEST_F(Rules, CoreMustNotStoreToConfigurationInUse) {
  for (bool waits : {false, true}) {
    Bench bench;
    Program program = prepared();
    bench.run(program);
    bench.coprocessor.push(0, pack, 0, bench.now);
    bench.coprocessor.advance(bench.now += 10);
    ASSERT_TRUE(!waits || bench.drain());
    bench.coprocessor.writeConfig(0, config::packColumnMask(0).word, 0, 0x1234, bench.now);
    ASSERT_EQ(bench.reports.size(), waits ? 0U : 1U);
    EXPECT_TRUE(waits || bench.reports.front().pc == 0x1234);
  }
}

TEST_F(Rules, MopConfigurationStaysPutWhileInUse) {
  Bench bench;
  for (uint32_t index = 0; index < kMopConfigWords; ++index)
    bench.coprocessor.writeMopConfig(1, index, index < 2 ? 10 : vectorNop, 0, 0);
  bench.coprocessor.push(1, Program::word(MOP, {1, 0, 0}), 0, 0);
  bench.coprocessor.writeMopConfig(1, 0, 11, 0, bench.coprocessor.mopIdleTime(1));
  EXPECT_TRUE(bench.reports.empty());
  bench.coprocessor.push(1, Program::word(MOP, {1, 0, 0}), 0, 1000);
  bench.coprocessor.writeMopConfig(1, 0, 12, 0, 1001);
  ASSERT_EQ(bench.reports.size(), 1U);
  EXPECT_THAT(bench.reports.front().text, HasSubstr("MOP configuration"));
  EXPECT_EQ(bench.reports.front().thread, 1U);
}

TEST_F(Rules, WaitMustNotReplaceAnother) {
  uint32_t waitWhileZero = Program::word(SEMWAIT, {block::kMatrix, 1, kWhileZero});
  expectReport({post, waitWhileZero, waitWhileZero}, "replaces an earlier wait");
  expectReport({pack, wait(block::kMatrix, until::kPackersIdle), waitWhileZero}, "replaces an earlier wait");
  expectNone({pack, wait(block::kMatrix | block::kSync, until::kPackersIdle), waitWhileZero});
}

TEST_F(Rules, ClearedRowsAreUndefinedForTheVectorUnit) {
  expectNeeded({clearAll}, {multiply, nop, nop, nop}, load(0), "ZEROACC has left undefined");
  expectNeeded({clearAll, store(0)}, {store(2)}, load(2), "partial write");
  expectReport({clearAll, store(0), wait(block::kAll, until::kVectorIdle), pack}, "partial write");
  expectNone({clearAll, pack});
}

TEST_F(Rules, DstPowersUpUndefined) {
  uint32_t multiplyElsewhere = Program::word(MVMUL, {0, 0, 0, 256});
  expectNeeded({}, {clearAll}, multiplyElsewhere, "since power-up");
  expectNeeded({}, {store(256)}, load(256), "since power-up");
}

TEST_F(Rules, EarlierProgramLeavesStateBehind) {
  uint32_t resetCounters = Program::word(SETRWC, {0, 0, 0, 0, 0, 15}), test = Program::word(SFPSETCC, {0, 0, 0, 0});
  expectReport({store(0)}, "counter that nothing has set", {});
  expectNone({resetCounters, store(0)}, {});
  expectReport({unpack}, "configuration word 52", {});
  expectReport({test}, "before any SFPENCC", {});
  expectNone({Program::word(SFPENCC, {3, 0, 10}), test}, {});
}

TEST_F(Rules, GarbageFillsWhatIsUndefined) {
  Program program;
  program.boot();
  program.saveDst();
  EXPECT_EQ(Bench().run(program), Words(1024));
  Words garbage = Bench({.garbageSeed = 1}).run(program);
  EXPECT_NE(garbage, Words(1024));
  EXPECT_EQ(garbage, Bench({.garbageSeed = 1}).run(program));
}

TEST_F(Rules, WhatIsNotModelledIsAlwaysReported) {
  for (uint32_t word : {0x29000000U, Program::word(MVMUL, {0, 1, 0, 0}), Program::word(SFPCAST, {0, 0, 1}),
                        Program::word(STOREREG, {0, 0})}) {
    auto reports = reportsOf(prepared(), {word}, {.checkRules = false});
    ASSERT_EQ(reports.size(), 1U);
    EXPECT_THAT(reports.front().text, HasSubstr("is unsupported"));
  }
}

TEST_F(Rules, AddressesStayInsideL1) {
  Program start = prepared();
  start.setRegister(1, kL1Bytes / 16 - 2);
  expectReport({writeConfig(config::Unpacker{0}.address()), nop, unpack}, "beyond the end of L1", start);
  expectReport({writeConfig(config::Packer{2}.address()), nop, pack}, "beyond the end of L1", start);
}

} // namespace
} // namespace tilewright::test
