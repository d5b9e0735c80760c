// The modelled cycles of the hot paths. They are the same in every run, so a bound that fails is a slowdown.

#include "test/device/Harness.h"

#include <fmt/core.h>

namespace tilewright::test {
namespace {

class Cycles : public DeviceTest {
protected:
  /// What each further run of `body` costs, in a loop between `before` and `after`.
  uint64_t eachRound(std::string_view before, std::string_view body, std::string_view after) {
    constexpr int kRounds = 24;
    auto cyclesOf = [&](int rounds) {
      Tiles tiles = Tiles::zeros(TileFormat::BFloat16, 1);
      run(fmt::format(
              "func.func @main() {{\n{}\nscf.for %round = %c0 to %c{} step %c1 : i32 {{\n{}\n}}\n{}\nreturn\n}}",
              before, rounds, body, after),
          {tiles}, {});
      return cycles_.value();
    };
    uint64_t cycles = (cyclesOf(2 * kRounds) - cyclesOf(kRounds)) / kRounds;
    fmt::print("{} modelled cycles a round\n", cycles);
    return cycles;
  }

  /// The same within a kernel on worker 0 alone. `%in` leads to the unpack thread, and `%out` from the pack thread.
  uint64_t eachStep(std::string_view body, int sections = 2) {
    return eachRound(fmt::format(R"(
      func.call @kernel() : () -> ()
      return
      }}
      func.func private @kernel() {{
      tensix.begin dst_sections {}
      %in = tensix.fifo 0 reader -> unpack at 524288 pages 8 of 4096
      %out = tensix.fifo 1 pack -> writer at 589824 pages 8 of 4096
      %works = arith.cmpi eq, %worker, %c0 : i32
      scf.if %works {{)",
                                 sections),
                     body, "}\ntensix.end");
  }

  uint64_t eachSection(int width, std::string_view math) {
    return eachStep(fmt::format("tensix.acquire_dst\ntensix.clear width {}\n{}\ntensix.commit_dst\ntensix.release_dst",
                                width, math));
  }

  uint64_t eachProduct(std::string_view format, int phases, int depth = 12) {
    constexpr int kWidth = 4;
    return eachSection(kWidth, fmt::format("tensix.matmul %c655360, {} plain %c720896 depth {} width {} phases {}",
                                           format, depth, kWidth, phases)) /
           (depth * kWidth);
  }

  uint64_t eachTile(std::string_view format, int bytes) {
    return eachStep(fmt::format(R"(
      %empty = tensix.reserve %in
      tensix.read %empty, l1 {0} %c655360[%round] offset %c0 bytes %c{1}
      tensix.push %in
      tensix.acquire_dst
      %full = tensix.front %in
      tensix.load {0} plain %full into 0
      tensix.pop %in
      tensix.commit_dst
      %free = tensix.reserve %out
      tensix.pack {0} 0 into %free
      tensix.push %out
      tensix.release_dst
      %result = tensix.front %out
      tensix.write %result, l1 {0} %c720896[%round] offset %c0 bytes %c{1}
      tensix.pop %out)",
                                format, bytes));
  }
};
INSTANTIATE_TEST_SUITE_P(, Cycles, testing::Values("sim"), [](const auto &info) { return info.param; });

TEST_P(Cycles, OfAnEmptyKernel) { EXPECT_LE(eachRound("", "tensix.begin dst_sections 1\ntensix.end", ""), 150); }
TEST_P(Cycles, OfABarrier) { EXPECT_LE(eachRound("", "tensix.barrier", ""), 870); }

TEST_P(Cycles, OfATileProduct) {
  EXPECT_LE(eachProduct("bf16", 2), 39);
  EXPECT_LE(eachProduct("bf16", 3), 49);
  EXPECT_LE(eachProduct("bfp8", 1), 24);
  EXPECT_LE(eachProduct("bfp8", 2), 35);
  EXPECT_LE(eachProduct("bfp8", 1, /*depth=*/1), 28);
}

TEST_P(Cycles, OfATileProductInAPair) {
  auto eachOfPair = [&](std::string_view format, int phases) {
    std::string shape = fmt::format("{} plain %c786432 depth 12 width 4 phases {}", format, phases);
    return static_cast<double>(eachStep(fmt::format(R"(
      tensix.acquire_dst
      tensix.clear width 8
      tensix.matmul %c655360, {0}
      tensix.matmul %c720896, {0} into 4
      tensix.commit_dst
      tensix.release_dst)",
                                                    shape),
                                        /*sections=*/1)) /
           96;
  };
  EXPECT_LE(eachOfPair("bf16", 2), 33);
  EXPECT_LE(eachOfPair("bf16", 3), 49);
  EXPECT_LE(eachOfPair("bfp8", 1), 18.2);
}

TEST_P(Cycles, OfProductsBetweenPops) {
  EXPECT_LE(eachSection(4, R"(
    %empty = tensix.reserve %in
    tensix.push %in
    %full = tensix.front %in
    tensix.matmul %c655360, bfp8 plain %c720896 depth 4 width 4 phases 1
    tensix.pop %in)") /
                16,
            27);
}

TEST_P(Cycles, OfExcludingTheErratum) {
  EXPECT_LE(eachSection(1, "tensix.squares %c655360 depth 12 gap 0 into 0 last 0") / 12, 36);
  EXPECT_LE(eachSection(4, R"(
    tensix.offset %c655360, bfp8 plain %c720896 width 4 plus 1 minus 0 into 0
    tensix.offset %c655360, bfp8 plain %c720896 width 4 plus 1 minus 2 into 0)") /
                4,
            53);
}

TEST_P(Cycles, OfAWindow) {
  auto eachWindow = [&](std::string_view operation, std::string_view rest) {
    return eachSection(4, fmt::format(R"(
      %edge = arith.constant -1 : i32
      %position = arith.addi %worker, %c64 : i32
      tensix.{} %c655360 at %position, %edge, %edge window [1, 14, 0, 196, 0, 1073741824, 0, 3584, 14, 1, 14]
        sweeps [3, 32, 1, 0, 3, 448, 0, 1, 4, 7168, 0, 0] {})",
                                      operation, rest)) /
           36;
  };
  EXPECT_LE(eachWindow("window_matmul", ", bfp8 plain %c786432 width 4 phases 1"), 108);
  EXPECT_LE(eachWindow("window_squares", "into 0 last 0"), 49);
}

TEST_P(Cycles, OfATileThroughAllFiveThreads) {
  EXPECT_LE(eachTile("bf16", 2048), 140);
  EXPECT_LE(eachTile("f32", 4096), 225);
}

TEST_P(Cycles, OfSixteenShortReads) {
  EXPECT_LE(eachStep(R"(
    scf.for %tile = %c0 to %c16 step %c1 : i32 {
      tensix.read %c524288, l1 bf16 %c655360[%tile] offset %c0 bytes %c32
    })"),
            480);
}

} // namespace
} // namespace tilewright::test
