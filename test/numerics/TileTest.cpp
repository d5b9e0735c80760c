// What depends on a value's place in its tile, and on the registers that it passes through.
#include "test/numerics/Samples.h"

#include <algorithm>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <random>

namespace tilewright::test {
namespace {

constexpr size_t kTiles = 3;

std::vector<Words> randomSlots(size_t count, uint32_t (*shape)(uint32_t bits) = [](uint32_t bits) { return bits; }) {
  std::mt19937 random(3);
  std::vector<Words> slots(count, Words(kTiles * kTileWords));
  for (Words &words : slots)
    for (uint32_t &word : words)
      word = shape(random());
  return slots;
}

/// Sums of products of these are exact in any order.
uint32_t smallWholeFloat(uint32_t bits) { return bitsOf(static_cast<float>(bits % 1001) - 500); }

TEST(Map, KnowsPositionsAndScalars) {
  Words expected;
  for (uint32_t index = 0; index < kTiles * kTileWords; ++index)
    expected.push_back(index - 0x12345678);
  EXPECT_EQ(runOnSlots(R"(
    %offset = arith.constant 0x12345678 : i32
    %ten = arith.constant 10 : i32
    %first = arith.shli %round, %ten : i32
    %base = arith.subi %first, %offset : i32
    tensix.map [] -> [0] {
      %five = arith.constant 5 : i32
      %row = tensix.position rows
      %column = tensix.position columns
      %start = arith.shli %row, %five : i32
      %within = arith.addi %start, %column : i32
      %y = arith.addi %within, %base : i32
      tensix.yield %y : i32
    })",
                       randomSlots(1), 1)[0],
            expected);
}

TEST(Map, ExchangesSlots) {
  std::vector<Words> inputs = randomSlots(3);
  std::vector<Words> expected = {inputs[1], inputs[2], inputs[0]};
  EXPECT_EQ(runOnSlots(R"(
    tensix.map [0, 1, 2] -> [0, 1, 2] {
    ^bb0(%a: i32, %b: i32, %c: i32):
      tensix.yield %b, %c, %a : i32, i32, i32
    })",
                       inputs, 3),
            expected);
}

TEST(Map, KeepsTheValueOfALineInARegister) {
  std::vector<Words> inputs = randomSlots(3);
  Words expected;
  for (size_t index = 0; index < inputs[0].size(); ++index) {
    inputs[0][index] = inputs[0][index - index % kSide];
    inputs[1][index] = inputs[1][index - index % kTileWords + index % kSide];
    expected.push_back(inputs[0][index] - inputs[1][index] + inputs[2][index]);
  }
  for (const char *marks : {"row_values [0]", "column_values [1]", "row_values [0] column_values [1]"})
    EXPECT_EQ(runOnSlots(fmt::format(R"(
      tensix.map [0, 1, 2] -> [0] {} {{
      ^bb0(%a: i32, %b: i32, %c: i32):
        %difference = arith.subi %a, %b : i32
        %y = arith.addi %difference, %c : i32
        tensix.yield %y : i32
      }})",
                                     marks),
                         inputs, 1)[0],
              expected)
        << marks;
}

TEST(Map, AccumulatesForAReduction) {
  std::vector<Words> inputs = randomSlots(2);
  for (auto [axis, stride] : {std::pair("columns", size_t{1}), std::pair("rows", kSide)}) {
    Words expected(inputs[0].size());
    for (size_t index = 0; index < expected.size(); ++index) {
      size_t first = index - index / stride % kSide * stride;
      for (size_t place = 0; place < kSide; ++place)
        expected[index] += inputs[0][first + place * stride] + (inputs[1][first + place * stride] ^ (place + 7));
    }
    EXPECT_EQ(runOnSlots(fmt::format(R"(
      tensix.map [0, 1] -> [0] reduces {0} {{
      ^bb0(%sum: i32, %a: i32):
        %seven = arith.constant 7 : i32
        %place = tensix.position {0}
        %moved = arith.addi %place, %seven : i32
        %term = arith.xori %a, %moved : i32
        %y = arith.addi %sum, %term : i32
        tensix.yield %y : i32
      }}
      tensix.reduce {0} [0] {{
      ^bb0(%a: i32, %b: i32):
        %y = arith.addi %a, %b : i32
        tensix.yield %y : i32
      }})",
                                     axis),
                         inputs, 1)[0],
              expected)
        << axis;
  }
}

/// A random body, with its values at every position worked out on the way.
class RandomBody {
public:
  RandomBody(const std::vector<Words> &inputs, uint32_t seed) : values_(inputs), random_(seed) {
    define("tensix.position rows", [](size_t index) { return index / kSide % kSide; });
    define("tensix.position columns", [](size_t index) { return index % kSide; });
    define("arith.addi %v0, %round : i32", [&](size_t index) { return values_[0][index] + index / kTileWords; });
  }

  void grow() {
    size_t a = pick(), b = pick(), c = pick(), d = pick();
    auto arithmetic = [&](const char *op, auto compute) {
      define(fmt::format("arith.{} %v{}, %v{} : i32", op, a, b),
             [&](size_t index) { return compute(values_[a][index], values_[b][index]); });
    };
    switch (random_() % 6) {
    case 0:
      return arithmetic("addi", std::plus<>());
    case 1:
      return arithmetic("subi", std::minus<>());
    case 2:
      return arithmetic("xori", std::bit_xor<>());
    case 3:
      return arithmetic("muli", std::multiplies<>());
    case 4: {
      uint32_t constant = random_();
      constant >>= random_() % 32;
      return define(fmt::format("arith.constant {} : i32", constant), [&](size_t) { return constant; });
    }
    default:
      size_t test = values_.size();
      text += fmt::format("%t{} = arith.cmpi ult, %v{}, %v{} : i32\n", test, a, b);
      for (std::pair<size_t, size_t> sides : {std::pair(c, d), std::pair(pick(), c)})
        define(fmt::format("arith.select %t{}, %v{}, %v{} : i32", test, sides.first, sides.second), [&](size_t index) {
          return values_[values_[a][index] < values_[b][index] ? sides.first : sides.second][index];
        });
    }
  }

  /// Adds up every third value, which keeps many alive until the end.
  size_t total() {
    size_t count = values_.size();
    for (size_t term = 0; term < count; term += 3)
      define(fmt::format("arith.addi %v{}, %v{} : i32", values_.size() - 1, term),
             [&](size_t index) { return values_.back()[index] + values_[term][index]; });
    return values_.size() - 1;
  }

  size_t pick() { return random_() % values_.size(); }
  const Words &valueOf(size_t number) const { return values_[number]; }

  std::string text;

private:
  void define(const std::string &operation, const std::function<uint32_t(size_t)> &compute) {
    text += fmt::format("%v{} = {}\n", values_.size(), operation);
    Words words;
    for (size_t index = 0; index < values_[0].size(); ++index)
      words.push_back(compute(index));
    values_.push_back(std::move(words));
  }

  std::vector<Words> values_;
  std::mt19937 random_;
};

TEST(Map, SurvivesRegisterPressure) {
  std::vector<Words> expected = randomSlots(3), inputs = expected;
  std::string maps;
  for (uint32_t seed = 0; seed < 25; ++seed) {
    RandomBody body(expected, seed);
    for (uint32_t step = 0; step < 2 * seed; ++step)
      body.grow();
    size_t other = body.pick(), total = body.total(), first = seed % 3, second = (seed + 1) % 3;
    maps += fmt::format(R"(
      tensix.map [0, 1, 2] -> [{}, {}] scratch 6 {{
      ^bb0(%v0: i32, %v1: i32, %v2: i32):
        {}
        tensix.yield %v{}, %v{} : i32, i32
      }})",
                        first, second, body.text, total, other);
    expected[first] = body.valueOf(total);
    expected[second] = body.valueOf(other);
  }
  EXPECT_EQ(runOnSlots(maps, inputs, 3), expected);
}

class ReduceTest : public testing::TestWithParam<std::string> {
protected:
  /// The places whose values are combined into the one at `index`.
  static std::vector<size_t> lineThrough(size_t index) {
    size_t step = GetParam() == "rows" ? kSide : 1, first = index - index / step % kSide * step;
    std::vector<size_t> line;
    for (size_t place = 0; place < kSide; ++place)
      line.push_back(first + place * step);
    return line;
  }

  static Words reduceFloats(const char *op, const Words &input) {
    return runOnSlots(floatReduce(GetParam(), op), {input}, 1)[0];
  }
};

TEST_P(ReduceTest, GivesTheWholeLineOneSum) {
  Words input = randomSlots(1, [](uint32_t bits) { return bitsOf(std::ldexp(static_cast<float>(bits), -32)); })[0];
  Words sums = reduceFloats("arith.addf", input);
  for (size_t index = 0; index < input.size(); ++index) {
    double sum = 0;
    for (size_t place : lineThrough(index)) {
      sum += asFloat(input[place]);
      ASSERT_EQ(sums[place], sums[index]);
    }
    ASSERT_NEAR(asFloat(sums[index]), sum, sum * 0x1p-22);
  }
}

TEST_P(ReduceTest, KeepsNanOfEitherSignInExtremes) {
  Words input =
      randomSlots(1, [](uint32_t bits) { return bits % 97 == 0 ? bits | 0x7F800001 : bits & ~(1U << 30); })[0];
  Words maxima = reduceFloats("arith.maximumf", input), minima = reduceFloats("arith.minimumf", input);
  for (size_t index = 0; index < input.size(); ++index) {
    float greatest = -INFINITY, least = INFINITY;
    bool hasNan = false;
    for (size_t place : lineThrough(index)) {
      greatest = std::max(greatest, asFloat(input[place]));
      least = std::min(least, asFloat(input[place]));
      hasNan |= std::isnan(asFloat(input[place]));
    }
    ASSERT_TRUE(hasNan ? std::isnan(asFloat(maxima[index])) : asFloat(maxima[index]) == greatest) << index;
    ASSERT_TRUE(hasNan ? std::isnan(asFloat(minima[index])) : asFloat(minima[index]) == least) << index;
  }
}

TEST_P(ReduceTest, FindsTheFirstMaximum) {
  std::vector<Words> inputs = randomSlots(2);
  for (uint32_t &word : inputs[0])
    word = word % 40 == 0 ? bitsOf(-0.0F) : bitsOf(0 - static_cast<float>(word % 39));
  std::vector<Words> slots = runOnSlots(argmaxReduce(GetParam()), inputs, 2);
  for (size_t index = 0; index < inputs[0].size(); ++index) {
    size_t best = std::ranges::min(lineThrough(index), {}, [&](size_t place) {
      return std::pair(-asFloat(inputs[0][place]), static_cast<int32_t>(inputs[1][place]));
    });
    ASSERT_EQ(slots[0][index], inputs[0][best]) << index;
    ASSERT_EQ(slots[1][index], inputs[1][best]) << index;
  }
}

TEST_P(ReduceTest, FeedsAMapThatSkipsRepeatedValues) {
  Words input = randomSlots(1)[0];
  std::vector<Words> slots = runOnSlots(fmt::format(R"(
    tensix.reduce {} [0] {{
    ^bb0(%a: i32, %b: i32):
      %y = arith.addi %a, %b : i32
      tensix.yield %y : i32
    }}
    tensix.map [0] -> [0, 1] {{
    ^bb0(%sum: i32):
      %square = arith.muli %sum, %sum : i32
      tensix.yield %square, %sum : i32, i32
    }})",
                                                    GetParam()),
                                        {input}, 2);
  for (size_t index = 0; index < input.size(); ++index) {
    uint32_t sum = 0;
    for (size_t place : lineThrough(index))
      sum += input[place];
    ASSERT_EQ(slots[0][index], sum * sum) << index;
    ASSERT_EQ(slots[1][index], sum) << index;
  }
}

INSTANTIATE_TEST_SUITE_P(Along, ReduceTest, testing::Values("rows", "columns"));

template <typename Number>
void expectProduct(const char *type, const std::vector<Words> &inputs) {
  Words expected;
  auto at = [&](int slot, size_t index) { return std::bit_cast<Number>(inputs[slot][index]); };
  for (size_t index = 0; index < inputs[0].size(); ++index) {
    size_t row = index - index % kSide, column = index - index % kTileWords + index % kSide;
    Number sum = at(0, index);
    for (size_t term = 0; term < kSide; ++term)
      sum += at(1, row + term) * at(2, column + term * kSide);
    expected.push_back(std::bit_cast<uint32_t>(sum));
  }
  EXPECT_EQ(runOnSlots(fmt::format("tensix.product {} 1, 2 into 0 scratch 4", type), inputs, 1)[0], expected);
}

TEST(Product, AddsFloats) { expectProduct<float>("f32", randomSlots(3, smallWholeFloat)); }
TEST(Product, WrapsIntegers) { expectProduct<uint32_t>("i32", randomSlots(3)); }

TEST(Product, IsExactToTheEndOfTheNarrowRange) {
  std::vector<Words> inputs = randomSlots(3, [](uint32_t bits) { return bits % 725 - 362; });
  inputs[0] = randomSlots(1)[0];
  std::fill_n(inputs[1].begin(), 2 * kTileWords, 362);
  std::fill_n(std::fill_n(inputs[2].begin(), kTileWords, 362), kTileWords, -362);
  expectProduct<uint32_t>("i32 narrow", inputs);
}

TEST(Rows, LeavesTheFirstOnesAsTheyWouldBe) {
  std::vector<Words> inputs = randomSlots(4, smallWholeFloat);
  auto runWith = [&](size_t rows) {
    return runOnSlots(fmt::format(R"(
      tensix.product f32 1, 2 into 0 scratch 4 rows {0}
      tensix.product i32 0, 3 into 1 scratch 4 rows {0}
      tensix.map [1] -> [2] rows {0} {{
      ^bb0(%x: i32):
        %row = tensix.position rows
        %column = tensix.position columns
        %shifted = arith.shli %x, %column : i32
        %y = arith.addi %shifted, %row : i32
        tensix.yield %y : i32
      }}
      tensix.map [1, 2] -> [3] rows {0} {{
      ^bb0(%a: i32, %b: i32):
        %y = arith.subi %a, %b : i32
        tensix.yield %y : i32
      }}
      tensix.reduce columns [2] rows {0} {{
      ^bb0(%a: i32, %b: i32):
        %y = arith.addi %a, %b : i32
        tensix.yield %y : i32
      }}
      tensix.map [2] -> [0] rows {0} {{
      ^bb0(%x: i32):
        %y = arith.addi %x, %x : i32
        tensix.yield %y : i32
      }})",
                                  rows),
                      inputs, 4);
  };
  std::vector<Words> whole = runWith(kSide);
  for (size_t rows : {1, 5, 9, 16, 17}) {
    std::vector<Words> part = runWith(rows);
    for (size_t slot = 0; slot < whole.size(); ++slot)
      for (size_t index = 0; index < whole[slot].size(); ++index)
        if (index / kSide % kSide < rows)
          ASSERT_EQ(part[slot][index], whole[slot][index]) << rows << " rows, slot " << slot << ", at " << index;
  }
}

} // namespace
} // namespace tilewright::test
