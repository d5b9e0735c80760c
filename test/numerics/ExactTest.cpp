// Integer arithmetic, comparisons and conversions, which have one right answer.
#include "test/numerics/Samples.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <optional>

namespace tilewright::test {
namespace {

/// Nothing where the operation is undefined.
using Answer = std::optional<uint32_t>;

struct Operation {
  const char *name;
  const char *type, *resultType;
  std::string body;
  Answer (*exact)(uint32_t a, uint32_t b);
};

void PrintTo(const Operation &operation, std::ostream *stream) { *stream << operation.name; }

class ExactTest : public testing::TestWithParam<Operation> {};

TEST_P(ExactTest, GivesEveryBit) {
  const Operation &operation = GetParam();
  std::vector<Words> inputs = operation.type[0] == 'f' ? floatPairs() : integerPairs();
  Words results = runOnSlots(binaryMap(operation.type, operation.body, operation.resultType, 0), inputs, 1)[0];
  for (size_t index = 0; index < results.size(); ++index) {
    uint32_t a = inputs[0][index], b = inputs[1][index];
    if (Answer exact = operation.exact(a, b))
      ASSERT_EQ(results[index], *exact) << fmt::format("for {:#x} and {:#x}", a, b);
  }
}

std::string binary(const char *op) { return fmt::format("%y = {} %a, %b : i32", op); }
std::string withConstant(const char *op, int constant) {
  return fmt::format("%c = arith.constant {} : i32\n%y = {} %a, %c : i32", constant, op);
}

/// Runs each test, which defines `%t`, and shifts its answer into `%y` from the right.
std::string gatherTruths(const std::vector<std::string> &tests) {
  std::string body = "%sum0 = arith.constant 0 : i32\n";
  for (size_t index = 0; index < tests.size(); ++index)
    body += fmt::format("%t{0} = {2}\n%bit{0} = arith.extui %t{0} : i1 to i32\n"
                        "%twice{0} = arith.addi %sum{0}, %sum{0} : i32\n%sum{1} = arith.ori %twice{0}, %bit{0} : i32\n",
                        index, index + 1, tests[index]);
  return body + fmt::format("%y = arith.ori %sum{}, %sum0 : i32", tests.size());
}

uint32_t gather(std::initializer_list<bool> truths) {
  uint32_t bits = 0;
  for (bool truth : truths)
    bits = bits << 1 | truth;
  return bits;
}

std::string floatComparisons(const char *operands) {
  std::vector<std::string> tests;
  for (const char *predicate :
       {"oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"})
    tests.push_back(fmt::format("arith.cmpf {}, {} : f32", predicate, operands));
  return gatherTruths(tests);
}

std::string floatComparisonsWith(const char *constant) {
  return fmt::format("%c = arith.constant {} : f32\n{}", constant, floatComparisons("%a, %c"));
}

uint32_t compareFloats(double a, double b) {
  bool unordered = std::isunordered(a, b);
  uint32_t ordered = gather({a == b, a > b, a >= b, a < b, a <= b, std::islessgreater(a, b)});
  return ordered << 8 | !unordered << 7 | (unordered ? 0x7F : ordered << 1);
}

std::string integerComparisons(const char *operands) {
  std::vector<std::string> tests;
  for (const char *predicate : {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"})
    tests.push_back(fmt::format("arith.cmpi {}, {} : i32", predicate, operands));
  return gatherTruths(tests);
}

int32_t asSigned(uint32_t bits) { return static_cast<int32_t>(bits); }

uint32_t compareIntegers(uint32_t a, uint32_t b) {
  int32_t x = asSigned(a), y = asSigned(b);
  return gather({a == b, a != b, (x < y), x <= y, x > y, x >= y, (a < b), a <= b, a > b, a >= b});
}

const std::string kLogic = R"(
  %zero = arith.constant 0 : i32
  %true = arith.constant true
  %p = arith.cmpi slt, %a, %b : i32
  %q = arith.trunci %a : i32 to i1
  %r = arith.cmpi eq, %b, %zero : i32
  %s = arith.cmpi ugt, %a, %b : i32
)" + gatherTruths({"arith.andi %p, %q : i1", "arith.ori %q, %r : i1", "arith.xori %p, %s : i1",
                   "arith.xori %t0, %true : i1", "arith.andi %t1, %t3 : i1", "arith.ori %t4, %t2 : i1",
                   "arith.select %q, %p, %s : i1", "arith.cmpi eq, %p, %q : i1", "arith.cmpi ult, %p, %q : i1"});

uint32_t logic(uint32_t a, uint32_t b) {
  bool p = asSigned(a)<asSigned(b), q = a & 1, r = b == 0, s = a> b, nested = (q || r) && !(p && q);
  return gather({p && q, q || r, p != s, !(p && q), nested, nested || p != s, q ? p : s, p == q, !p && q});
}

bool dividesSigned(uint32_t a, uint32_t b) { return b != 0 && (a != 1U << 31 || b != ~0U); }

#define EXACT_IF(defined, value)                                                                                       \
  [](uint32_t a, uint32_t b) { return (defined) ? Answer(static_cast<uint32_t>(value)) : std::nullopt; }
#define EXACT(value) EXACT_IF(true, value)
const Operation kOperations[] = {
    {"add", "i32", "i32", binary("arith.addi"), EXACT(a + b)},
    {"subtract", "i32", "i32", binary("arith.subi"), EXACT(a - b)},
    {"multiply", "i32", "i32", binary("arith.muli"), EXACT((a * b))},
    {"multiply_by_constant", "i32", "i32", withConstant("arith.muli", 100003), EXACT((a * 100003))},
    {"multiply_high", "i32", "i32", "%low, %y = arith.mului_extended %a, %b : i32", EXACT(uint64_t{a} * b >> 32)},
    {"divide_unsigned", "i32", "i32", binary("arith.divui"), EXACT_IF(b != 0, a / b)},
    {"remainder_unsigned", "i32", "i32", binary("arith.remui"), EXACT_IF(b != 0, a % b)},
    {"divide", "i32", "i32", binary("arith.divsi"), EXACT_IF(dividesSigned(a, b), asSigned(a) / asSigned(b))},
    {"remainder", "i32", "i32", binary("arith.remsi"), EXACT_IF(dividesSigned(a, b), asSigned(a) % asSigned(b))},
    {"divide_by_constant", "i32", "i32", withConstant("arith.divsi", -7), EXACT(asSigned(a) / -7)},
    {"remainder_by_power_of_two", "i32", "i32", withConstant("arith.remsi", 32), EXACT(asSigned(a) % 32)},
    {"shift_left", "i32", "i32", binary("arith.shli"), EXACT_IF(b < 32, a << b)},
    {"shift_right_unsigned", "i32", "i32", binary("arith.shrui"), EXACT_IF(b < 32, a >> b)},
    {"shift_right", "i32", "i32", binary("arith.shrsi"), EXACT_IF(b < 32, asSigned(a) >> b)},
    {"maximum", "i32", "i32", binary("arith.maxsi"), EXACT(std::max(asSigned(a), asSigned(b)))},
    {"minimum", "i32", "i32", binary("arith.minsi"), EXACT(std::min(asSigned(a), asSigned(b)))},
    {"maximum_unsigned", "i32", "i32", binary("arith.maxui"), EXACT(std::max(a, b))},
    {"minimum_unsigned", "i32", "i32", binary("arith.minui"), EXACT(std::min(a, b))},
    {"abs", "i32", "i32", "%y = math.absi %a : i32", EXACT(asSigned(a) < 0 ? -a : a)},
    {"leading_zeros", "i32", "i32", "%y = math.ctlz %a : i32", EXACT(std::countl_zero(a))},
    {"compare_integers", "i32", "i32", integerComparisons("%a, %b"), EXACT(compareIntegers(a, b))},
    {"compare_with_seven", "i32", "i32", "%c = arith.constant 7 : i32\n" + integerComparisons("%a, %c"),
     EXACT(compareIntegers(a, 7))},
    {"compare_with_lowest", "i32", "i32", "%c = arith.constant 0x80000000 : i32\n" + integerComparisons("%c, %a"),
     EXACT(compareIntegers(1U << 31, a))},
    {"logic", "i32", "i32", kLogic, EXACT(logic(a, b))},
    {"compare_floats", "f32", "i32", floatComparisons("%a, %b"), EXACT(compareFloats(flushed(a), flushed(b)))},
    {"compare_with_itself", "f32", "i32", floatComparisons("%a, %a"), EXACT(compareFloats(flushed(a), flushed(a)))},
    {"compare_with_zero", "f32", "i32", floatComparisonsWith("-0.0"), EXACT(compareFloats(flushed(a), 0))},
    {"compare_with_one", "f32", "i32", floatComparisonsWith("1.0"), EXACT(compareFloats(flushed(a), 1))},
    {"compare_with_infinity", "f32", "i32", floatComparisonsWith("0xFF800000"),
     EXACT(compareFloats(flushed(a), -INFINITY))},
    {"compare_without_nan", "f32", "i32", floatComparisons("%a, %b fastmath<nnan>"),
     EXACT_IF(!std::isunordered(asFloat(a), asFloat(b)), compareFloats(flushed(a), flushed(b)))},
    {"classify", "f32", "i32", gatherTruths({"math.isnan %a : f32", "math.isinf %a : f32"}),
     EXACT(gather({std::isnan(asFloat(a)), std::isinf(asFloat(a))}))},
    {"from_signed", "i32", "f32", "%y = arith.sitofp %a : i32 to f32", EXACT(bitsOf(static_cast<float>(asSigned(a))))},
    {"from_unsigned", "i32", "f32", "%y = arith.uitofp %a : i32 to f32", EXACT(bitsOf(static_cast<float>(a)))},
    {"to_signed", "f32", "i32", "%y = arith.fptosi %a : f32 to i32",
     EXACT_IF(asFloat(a) >= -0x1p31F && asFloat(a) < 0x1p31F, static_cast<int32_t>(asFloat(a)))},
    {"to_unsigned", "f32", "i32", "%y = arith.fptoui %a : f32 to i32",
     EXACT_IF(asFloat(a) > -1 && asFloat(a) < 0x1p32F, asFloat(a))},
};
#undef EXACT
#undef EXACT_IF

INSTANTIATE_TEST_SUITE_P(All, ExactTest, testing::ValuesIn(kOperations), testing::PrintToStringParamName());

} // namespace
} // namespace tilewright::test
