// The unpack, math and pack threads.

#include "test/device/Harness.h"

#include <fmt/core.h>

#include <cmath>

namespace tilewright::test {
namespace {

using enum TileFormat;

class Compute : public DeviceTest {};
RUN_ON_EACH_DEVICE(Compute);

struct Stream {
  Tiles tiles;
  /// How many tiles one round takes.
  size_t count = 1;
};

/// Each round takes the next tiles of the inputs, at `%a` and `%b`, and runs `math`.
std::string inRounds(int rounds, int sections, const std::vector<Stream> &inputs, std::string_view math,
                     const std::vector<Tiles> &outputs) {
  std::string reads, pops;
  for (size_t index = 0; const auto &[tiles, count] : inputs) {
    reads += fmt::format(R"(
      %fifo{0} = tensix.fifo {0} reader -> unpack at {1} pages 2 of {2}
      %page{0} = tensix.reserve %fifo{0}
      scf.for %i = %c0 to %c{3} step %c1 : i32 {{
        %start = arith.muli %round, %c{3} : i32
        %tile = arith.addi %start, %i : i32
        %offset = arith.muli %i, %c{4} : i32
        %to = arith.addi %page{0}, %offset : i32
        tensix.read %to, dram {5} %in{0}[%tile] offset %c0 bytes %c{4}
      }}
      tensix.push %fifo{0}
      %{6} = tensix.front %fifo{0})",
                         index, 0x60000 + index * 0x80000, count * tileBytes(tiles.format), count,
                         tileBytes(tiles.format), nameOf(tiles.format), "ab"[index]);
    pops += fmt::format("tensix.pop %fifo{}\n", index++);
  }
  return roundsOnOneWorker(rounds, sections, fmt::format("{}\n{}\n{}", reads, math, pops), outputs);
}

/// Tiles whose element is `element(tile, row, column)`.
template <typename Element>
Tiles tabulate(TileFormat format, size_t count, Element element) {
  Tiles tiles = Tiles::zeros(format, count);
  for (size_t index = 0; index < tiles.bits.size(); ++index)
    tiles.bits[index] = std::bit_cast<uint32_t>(element(index / kTileElements, index / 32 % 32, index % 32));
  return tiles;
}

float rightOperand(const Tiles &right, size_t tile, size_t row, size_t column, bool transposed) {
  return transposed ? right.number(tile, row / 16 * 16 + column % 16, column / 16 * 16 + row % 16)
                    : right.number(tile, row, column);
}

void expectSame(const std::vector<Tiles> &actual, const std::vector<Tiles> &expected) {
  for (size_t output = 0; output < expected.size(); ++output)
    EXPECT_TRUE(sameBits(actual[output], expected[output])) << "output " << output;
}

TEST_P(Compute, WideTilesKeepEveryBit) {
  Tiles floats = Tiles::random(Float32, 5, 1);
  Tiles integers = Tiles::random(Int32, 5, 2);
  for (size_t index = 0; uint32_t bits : {0x80000000U, 1U, 0x807FFFFFU, 0x7F800000U, 0x7F800001U, 0xFFFFFFFFU})
    floats.bits[index] = integers.bits[index] = bits, ++index;
  std::vector<Tiles> expected = {floats, integers};
  std::string_view math = "tensix.load f32 plain %a into 0\n tensix.load i32 plain %b into 1";
  for (int sections : {1, 2})
    expectSame(run(inRounds(5, sections, {{floats}, {integers}}, math, expected), {floats, integers}, expected),
               expected);
}

TEST_P(Compute, LoadsInEveryModeAndPacksInEveryFormat) {
  Tiles narrow = Tiles::random(BFloat16, 3, 3);
  Tiles wide = Tiles::random(Int32, 3, 4);
  auto transposed = [&](size_t t, size_t r, size_t c) {
    return narrow.at(t, r / 16 * 16 + c % 16, c / 16 * 16 + r % 16);
  };
  auto firstRow = [&](size_t t, size_t, size_t c) { return narrow.at(t, 0, c); };
  std::vector<Tiles> expected = {narrow, wide, tabulate(BFloat16, 3, transposed), tabulate(Float32, 3, firstRow),
                                 wide,   wide, tabulate(BFloat16, 3, firstRow),   {Float32, narrow.bits}};
  std::string_view math = R"(
    tensix.load bf16 plain %a into 0
    tensix.load i32 plain %b into 1
    tensix.load bf16 transposed %a into 2
    tensix.load bf16 row %a into 3
    tensix.load i32 plain %b into 5
    tensix.load bf16 row %a into 6
    tensix.load i32 plain %b into 4
    tensix.load bf16 plain %a into 7)";
  expectSame(run(inRounds(3, 1, {{narrow}, {wide}}, math, expected), {narrow, wide}, expected), expected);
}

TEST_P(Compute, LoadsBfp8AndRoundsToBf16) {
  Tiles shared = Tiles::random(BFloat8, 3, 5);
  Tiles floats = tabulate(Float32, 3, [](size_t t, size_t r, size_t c) { return 1 + float(t + 32 * r + c) / 1024; });
  std::vector<Tiles> expected = {{Float32, shared.bits}, tabulate(BFloat16, 3, [&](size_t t, size_t r, size_t c) {
                                   return (floats.at(t, r, c) + 0x8000) & 0xFFFF0000;
                                 })};
  std::string_view math = "tensix.load bfp8 plain %a into 0\n tensix.load f32 plain %b into 1";
  expectSame(run(inRounds(3, 2, {{shared}, {floats}}, math, expected), {shared, floats}, expected), expected);
}

TEST_P(Compute, MultipliesTiles) {
  struct Case {
    size_t depth, width;
    int phases, sections;
    TileFormat format;
    bool transposed;
    /// Small enough for the product to be exact in these phases.
    int limit;
  };
  constexpr size_t kRounds = 3;
  for (Case test :
       {Case{1, 1, 1, 2, BFloat16, false, 7}, Case{3, 4, 2, 2, BFloat16, true, 7},
        Case{35, 3, 1, 2, BFloat16, false, 3}, Case{2, 8, 3, 1, BFloat8, false, 7}, Case{2, 5, 4, 1, BFloat8, true, 7},
        Case{4, 2, 3, 2, BFloat16, false, 7}, Case{5, 1, 2, 2, BFloat8, false, 7}, Case{4, 4, 1, 2, BFloat8, false, 7},
        Case{4, 7, 1, 1, BFloat8, false, 7}}) {
    Tiles left = Tiles::random(BFloat16, kRounds * test.depth, 6, test.limit);
    Tiles right = Tiles::random(test.format, kRounds * test.depth * test.width, 7, test.limit);
    std::vector<Tiles> expected;
    for (size_t j = 0; j < test.width; ++j)
      expected.push_back(tabulate(Float32, kRounds, [&](size_t round, size_t r, size_t c) {
        float sum = 0;
        for (size_t k = round * test.depth; k < (round + 1) * test.depth; ++k)
          for (size_t i = 0; i < 32; ++i)
            sum += left.number(k, r, i) * rightOperand(right, k * test.width + j, i, c, test.transposed);
        return 2 * sum;
      }));
    std::string product = fmt::format("tensix.matmul %a, {} {} %b depth {} width {} phases {}\n",
                                      test.format == BFloat8 ? "bfp8" : "bf16",
                                      test.transposed ? "transposed" : "plain", test.depth, test.width, test.phases);
    std::string math = fmt::format("tensix.clear width {0}\n{1}{1}", test.width, product);
    SCOPED_TRACE(product);
    std::string text =
        inRounds(kRounds, test.sections, {{left, test.depth}, {right, test.depth * test.width}}, math, expected);
    expectSame(run(text, {left, right}, expected), expected);
  }
}

TEST_P(Compute, PairsProductsThatShareTheirRightTiles) {
  struct Case {
    size_t depth, width, gap;
    int phases;
    TileFormat format;
    bool transposed = false;
  };
  for (Case test : {Case{1, 2, 0, 1, BFloat16}, Case{3, 4, 1, 1, BFloat8}, Case{3, 2, 3, 3, BFloat16},
                    Case{2, 4, 0, 2, BFloat8, true}, Case{2, 2, 0, 4, BFloat4}, Case{2, 3, 0, 2, BFloat16}}) {
    size_t pitch = test.width + test.gap;
    Tiles left = Tiles::random(BFloat16, 2 * test.depth, 11, test.phases == 3 ? 255 : 7);
    Tiles right = Tiles::random(test.format, test.depth * pitch, 12, 1);
    // The upper product takes the later left tiles.
    std::vector<Tiles> expected;
    for (size_t slot = 0; slot < 2 * test.width; ++slot)
      expected.push_back(tabulate(Float32, 1, [&](size_t, size_t r, size_t c) {
        float sum = 0;
        for (size_t k = 0; k < test.depth; ++k) {
          size_t leftTile = (slot < test.width ? test.depth : 0) + k, rightTile = k * pitch + slot % test.width;
          for (size_t i = 0; i < 32; ++i)
            sum += left.number(leftTile, r, i) * rightOperand(right, rightTile, i, c, test.transposed);
        }
        return sum;
      }));
    std::string shape =
        fmt::format("{} {} %b depth {} width {} gap {} phases {}", nameOf(test.format),
                    test.transposed ? "transposed" : "plain", test.depth, test.width, test.gap, test.phases);
    std::string math = fmt::format(R"(
      tensix.clear width {1}
      %later = arith.addi %a, %c{2} : i32
      tensix.matmul %later, {0}
      tensix.matmul %a, {0} into {3})",
                                   shape, 2 * test.width, 2048 * test.depth, test.width);
    SCOPED_TRACE(shape);
    std::string text = inRounds(1, 1, {{left, left.count()}, {right, right.count()}}, math, expected);
    expectSame(run(text, {left, right}, expected), expected);
  }
}

TEST_P(Compute, EachPhaseAddsItsBitsOfTheProduct) {
  // The first phase takes 5 bits of the right operand and 7 of the left; the second and third add the rest of each.
  Tiles left = tabulate(BFloat16, 1, [](size_t, size_t r, size_t c) { return r == c ? 129.0F : 0.0F; });
  Tiles right = tabulate(BFloat16, 1, [](size_t, size_t, size_t) { return 33.0F; });
  for (auto [phases, sum] : {std::pair{1, 128 * 32}, {2, 128 * 33}, {3, 128 * 33 + 32}, {4, 129 * 33}}) {
    std::vector<Tiles> expected = {tabulate(Float32, 1, [&](size_t, size_t, size_t) { return float(sum); })};
    std::string math =
        fmt::format("tensix.clear width 1\n tensix.matmul %a, bf16 plain %b depth 1 width 1 phases {}", phases);
    expectSame(run(inRounds(1, 2, {{left}, {right}}, math, expected), {left, right}, expected), expected);
  }
}

TEST_P(Compute, AMatmulAddsToALoadedSlotAndLeavesTheOthers) {
  Tiles left = Tiles::random(BFloat16, 4, 8, 7);
  Tiles right = Tiles::random(BFloat16, 4, 9, 7);
  auto product = [&](size_t t, size_t r, size_t c) {
    float sum = 0;
    for (size_t i = 0; i < 32; ++i)
      sum += left.number(t, r, i) * right.number(t, i, c);
    return sum;
  };
  auto biased = [&](size_t t, size_t r, size_t c) { return right.number(t, 0, c) + product(t, r, c); };
  std::vector<Tiles> expected = {tabulate(Float32, 4, biased), left};
  std::string_view math = R"(
    tensix.load bf16 plain %a into 1
    tensix.clear width 1
    tensix.load bf16 row %b into 0
    tensix.matmul %a, bf16 plain %b depth 1 width 1 phases 2)";
  expectSame(run(inRounds(4, 2, {{left}, {right}}, math, expected), {left, right}, expected), expected);
}

TEST_P(Compute, IssuesConstantAndComputedInstructions) {
  Tiles input = Tiles::random(Int32, 2, 10);
  std::vector<Tiles> expected = {tabulate(Int32, 2, [&](size_t t, size_t r, size_t c) { return ~input.at(t, r, c); })};
  std::string_view math = R"(
    tensix.load i32 plain %a into 0
    tensix.issue SETC16(word=2 value=1)
    %load = arith.constant 0x70040000 : i32
    %store = arith.constant 0x72040000 : i32
    scf.for %row = %c0 to %c64 step %c2 : i32 {
      %loadRow = arith.addi %load, %row : i32
      %storeRow = arith.addi %store, %row : i32
      tensix.issue_word %loadRow
      tensix.issue SFPNOT
      tensix.issue_word %storeRow
    }
    tensix.issue SETC16(word=2))";
  expectSame(run(inRounds(2, 2, {{input}}, math, expected), {input}, expected), expected);
}

} // namespace
} // namespace tilewright::test
