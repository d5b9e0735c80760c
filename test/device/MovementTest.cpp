// The reader and the writer.

#include "test/device/Harness.h"
#include "tilewright/chip/L1Map.h"

#include <fmt/core.h>

namespace tilewright::test {
namespace {

using enum TileFormat;
using testing::HasSubstr;

class Movement : public DeviceTest {};
RUN_ON_EACH_DEVICE(Movement);

/// A program of one kernel, in which worker `w` fills `%page` for each `%t` = w, w + 72, ... below `tiles`, and the
/// page becomes tile `%t` of the output.
std::string fillingEachTile(std::string_view format, int bytes, int tiles, std::string_view body, int pages = 2) {
  return fmt::format(R"(
    func.func @main() {{
      tensix.begin dst_sections 1
      %f = tensix.fifo 0 reader -> writer at 524288 pages {4} of {1}
      scf.for %t = %worker to %c{2} step %c72 : i32 {{
        %page = tensix.reserve %f
        {3}
        tensix.push %f
        %full = tensix.front %f
        tensix.write %full, dram {0} %out0[%t] offset %c0 bytes %c{1}
        tensix.pop %f
      }}
      tensix.end
      return
    }})",
                     format, bytes, tiles, body, pages);
}

/// Where an element lies among a tile's four faces.
std::pair<size_t, size_t> rowAndColumnOf(size_t element) {
  return {element / 512 * 16 + element / 16 % 16, element / 256 % 2 * 16 + element % 16};
}

TEST_P(Movement, AProgramWithoutKernelsFinishes) {
  EXPECT_THAT(run("func.func @main() {\n return\n}", {}, {}), testing::IsEmpty());
}

TEST_P(Movement, CopiesTilesThroughFifosOfAnyDepth) {
  Tiles input = Tiles::random(BFloat16, 72 * 13 + 5, 1);
  for (int pages : {1, 3, 12}) {
    std::string text = fillingEachTile("bf16", 2048, input.count(),
                                       "tensix.read %page, dram bf16 %in0[%t] offset %c0 bytes %c2048", pages);
    EXPECT_TRUE(sameBits(run(text, {input}, {input})[0], input)) << pages << " pages";
  }
}

TEST_P(Movement, RunsAgainWithOtherInputs) {
  Tiles input = Tiles::random(Int32, 80, 2);
  absl::StatusOr<Binary> binary =
      compileProgram(fillingEachTile("i32", 4096, 80, "tensix.read %page, dram i32 %in0[%t] offset %c0 bytes %c4096"),
                     {input}, {input});
  ASSERT_TRUE(binary.ok()) << binary.status();
  for (uint32_t seed : {3, 4}) {
    input = Tiles::random(Int32, 80, seed);
    EXPECT_TRUE(sameBits(launch(*binary, {input}).value()[0], input));
  }
}

TEST_P(Movement, APageTakesMoreReadsThanACounterHolds) {
  Tiles input = Tiles::random(Int32, 2, 5);
  std::string text = fillingEachTile("i32", 4096, 2, R"(
    scf.for %offset = %c0 to %c4096 step %c4 : i32 {
      %to = arith.addi %page, %offset : i32
      tensix.read %to, dram i32 %in0[%t] offset %offset bytes %c4
    })");
  EXPECT_TRUE(sameBits(run(text, {input}, {input})[0], input));
}

TEST_P(Movement, AFifoPassesMorePagesThanATallyCounts) {
  if (GetParam() != "sim")
    GTEST_SKIP() << "too slow";
  Tiles input = Tiles::random(BFloat16, 1, 2);
  std::string text = roundsOnOneWorker(1, 1, R"(
    %in = tensix.fifo 0 reader -> unpack at 0x60000 pages 3 of 2048
    scf.for %i = %c0 to %c131080 step %c1 : i32 {
      %unused = tensix.reserve %in
      tensix.push %in
      %skipped = tensix.front %in
      tensix.pop %in
    }
    %empty = tensix.reserve %in
    tensix.read %empty, dram bf16 %in0[%c0] offset %c0 bytes %c2048
    tensix.push %in
    %full = tensix.front %in
    tensix.load bf16 plain %full into 0
    tensix.pop %in)",
                                       {input});
  EXPECT_TRUE(sameBits(run(text, {input}, {input})[0], input));
}

TEST_P(Movement, KernelsMeetInL1AcrossBarriers) {
  constexpr std::string_view kReverse = R"(
    func.func private @{0}(%from: i32, %to: i32) {{
      tensix.begin dst_sections 1
      %f = tensix.fifo 3 reader -> writer at 524288 pages 2 of 4096
      scf.for %t = %worker to %c150 step %c72 : i32 {{
        %mirror = arith.subi %c149, %t : i32
        %page = tensix.reserve %f
        tensix.read %page, {1} i32 %from[%mirror] offset %c0 bytes %c4096
        tensix.push %f
        %full = tensix.front %f
        %half = arith.addi %full, %c2048 : i32
        tensix.write %full, {2} i32 %to[%t] offset %c0 bytes %c2048
        tensix.write %half, {2} i32 %to[%t] offset %c2048 bytes %c2048
        tensix.pop %f
      }}
      tensix.end
      return
    }})";
  std::string text = fmt::format(kReverse, "enter", "dram", "l1") + fmt::format(kReverse, "turn", "l1", "l1") +
                     fmt::format(kReverse, "leave", "l1", "dram") + R"(
    func.func @main() {
      call @enter(%in0, %c600000) : (i32, i32) -> ()
      tensix.barrier
      scf.for %round = %c0 to %c2 step %c1 : i32 {
        func.call @turn(%c600000, %c700000) : (i32, i32) -> ()
        tensix.barrier
        func.call @turn(%c700000, %c600000) : (i32, i32) -> ()
        tensix.barrier
      }
      call @leave(%c600000, %out0) : (i32, i32) -> ()
      return
    })";
  Tiles input = Tiles::random(Int32, 150, 6);
  EXPECT_TRUE(sameBits(run(text, {input}, {input})[0], input));
}

TEST_P(Movement, FetchesElementsOfMoreLinesThanTheCacheHolds) {
  Tiles wide = Tiles::random(Int32, 37, 7);
  Tiles narrow = Tiles::random(BFloat16, 37, 8);
  Tiles expected = Tiles::zeros(Int32, 2);
  for (size_t tile = 0; tile < 2; ++tile)
    for (size_t element = 0; element < kTileElements; ++element) {
      auto [row, column] = rowAndColumnOf(element);
      size_t source = (element + tile) % 37;
      expected.at(tile, row, column) = wide.at(source, row, column) ^ narrow.at(source, row, column) >> 16;
    }
  std::string text = fillingEachTile("i32", 4096, 2, R"(
    scf.for %element = %c0 to %c1024 step %c1 : i32 {
      %sum = arith.addi %element, %t : i32
      %source = arith.remui %sum, %c37 : i32
      %wide = tensix.fetch dram i32 %in0[%source] element %element
      %narrow = tensix.fetch dram bf16 %in1[%source] element %element
      %word = arith.xori %wide, %narrow : i32
      %offset = arith.muli %element, %c4 : i32
      %to = arith.addi %page, %offset : i32
      tensix.fill %to, %word times %c1
    })");
  EXPECT_TRUE(sameBits(run(text, {wide, narrow}, {expected})[0], expected));
}

TEST_P(Movement, ClearsPaddingOfEveryExtent) {
  for (auto [format, name] : {std::pair{BFloat16, "bf16"}, {Int32, "i32"}}) {
    Tiles input = Tiles::random(format, 33 * 3, 9);
    Tiles expected = input;
    for (size_t tile = 0; tile < input.count(); ++tile)
      for (size_t element = 0; element < kTileElements; ++element)
        if (element / 32 >= tile / 3 || element % 32 >= tile * 7 % 33)
          expected.at(tile, element / 32, element % 32) = 0;
    std::string body = fmt::format(R"(
      tensix.read %page, dram {0} %in0[%t] offset %c0 bytes %c{1}
      %rows = arith.divui %t, %c3 : i32
      %product = arith.muli %t, %c7 : i32
      %columns = arith.remui %product, %c33 : i32
      tensix.clear_padding {0} %page rows %rows columns %columns)",
                                   name, tileBytes(format));
    EXPECT_TRUE(
        sameBits(run(fillingEachTile(name, tileBytes(format), input.count(), body), {input}, {input})[0], expected));
  }
}

TEST_P(Movement, ComputesWithCarriedValuesAndSignedDivision) {
  std::string text = fillingEachTile("i32", 4096, 20, R"(
    %x = arith.subi %t, %c10 : i32
    %sum:2 = scf.for %i = %c1 to %c5 step %c1 iter_args(%total = %c0, %unused = %c0) -> (i32, i32) : i32 {
      %isNegative = arith.cmpi slt, %x, %c0 : i32
      %quotient = scf.if %isNegative -> i32 {
        %floor = arith.floordivsi %x, %i : i32
        scf.yield %floor : i32
      } else {
        %ceiling = arith.ceildivsi %x, %i : i32
        scf.yield %ceiling : i32
      }
      %bounded = arith.minsi %quotient, %c7 : i32
      %next = arith.addi %total, %bounded : i32
      scf.yield %next, %total : i32, i32
    }
    tensix.fill %page, %sum#0 times %c1024)");
  Tiles expected = Tiles::zeros(Int32, 20);
  for (size_t index = 0; index < expected.bits.size(); ++index)
    for (int x = static_cast<int>(index / kTileElements) - 10, i = 1; i < 5; ++i)
      expected.bits[index] += std::min(x < 0 ? (x - i + 1) / i : (x + i - 1) / i, 7);
  EXPECT_TRUE(sameBits(run(text, {}, {expected})[0], expected));
}

TEST_P(Movement, LoopsWhileAConditionHolds) {
  std::string text = fillingEachTile("i32", 4096, 9, R"(
    %power:2 = scf.while (%unused = %c0, %value = %c1) : (i32, i32) -> (i32, i32) {
      %small = arith.cmpi ult, %value, %t : i32
      scf.condition(%small) %value, %unused : i32, i32
    } do {
    ^bb0(%value: i32, %unused: i32):
      %doubled = arith.addi %value, %value : i32
      scf.yield %value, %doubled : i32, i32
    }
    tensix.fill %page, %power#0 times %c1024)");
  Tiles expected = Tiles::zeros(Int32, 9);
  for (size_t index = 0; index < expected.bits.size(); ++index)
    expected.bits[index] = std::bit_ceil(index / kTileElements);
  EXPECT_TRUE(sameBits(run(text, {}, {expected})[0], expected));
}

TEST_P(Movement, AnIndexOutOfRangeFailsOnlyItsOwnCall) {
  Tiles indices = Tiles::zeros(Int32, 1);
  Tiles table = Tiles::random(Int32, 5, 10);
  absl::StatusOr<Binary> binary = compileProgram(fillingEachTile("i32", 4096, 2, R"(
    %index = tensix.fetch dram i32 %in0[%c0] element %t
    %checked = tensix.check_index %index bound %c5 message %c0
    tensix.read %page, dram i32 %in1[%checked] offset %c0 bytes %c4096)"),
                                                 {indices, table}, {Tiles::zeros(Int32, 2)});
  ASSERT_TRUE(binary.ok()) << binary.status();
  for (int bad : {5, -6}) {
    indices.bits[1] = bad;
    EXPECT_THAT(launch(*binary, {indices, table}).status().ToString(), HasSubstr(fmt::format("bad index {}", bad)));
  }
  indices.bits[0] = -5;
  indices.bits[1] = 1;
  Tiles expected = table;
  expected.bits.resize(2 * kTileElements);
  EXPECT_TRUE(sameBits(launch(*binary, {indices, table}).value()[0], expected));
}

TEST(Image, RefusesCodeThatOutgrowsItsPartOfL1) {
  std::string text = "func.func @main() {\n";
  for (uint32_t bytes = 0; bytes < kCodeLimit; bytes += 4)
    text += "tensix.issue NOP\n";
  EXPECT_THAT(compileProgram(text + "return\n}", {}, {}).status().ToString(),
              HasSubstr("but a worker has room for " + std::to_string(kCodeLimit)));
}

TEST(Image, RefusesAFrameThatOutgrowsPrivateRam) {
  std::string fetches, fills;
  for (int value = 0; value < 100; ++value) {
    fetches += fmt::format("%v{} = tensix.check_index %worker bound %c{} message %c0\n", value, value + 1);
    fills += fmt::format("tensix.fill %c524288, %v{} times %c1\n", value);
  }
  EXPECT_THAT(compileProgram("func.func @main() {\n" + fetches + fills + "return\n}", {}, {}).status().ToString(),
              HasSubstr("bytes of stack, but its core's private RAM has room for"));
}

} // namespace
} // namespace tilewright::test
