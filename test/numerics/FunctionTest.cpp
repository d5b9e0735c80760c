// Floating-point functions against their exact values. The test prints the worst errors, for docs/numerics.md.
#include "test/numerics/Samples.h"

#include <cfloat>
#include <fmt/core.h>
#include <gtest/gtest.h>

namespace tilewright::test {
namespace {

constexpr int kFloatBits = 24, kBf16Bits = 8;
/// Rounding to bf16 adds at most as much again.
constexpr double kCoarseBound = 0.5;

struct Function {
  const char *name;
  std::string body;
  double (*exact)(double a, double b);
  /// In units in the last place of an f32.
  double bound;
  Span first = {-10, 10}, second = {-10, 10};
};

void PrintTo(const Function &function, std::ostream *stream) { *stream << function.name; }

/// In units in the last place of a float with so many significant bits. A denormal may be given as zero.
double errorOf(uint32_t resultBits, double exact, int bits) {
  double result = flushed(resultBits);
  if (std::isnan(exact) || std::isnan(result))
    return std::isnan(exact) == std::isnan(result) ? 0 : INFINITY;
  if (std::isinf(exact))
    return result == exact ? 0 : INFINITY;
  // Infinity stands one unit beyond the largest float.
  result = std::clamp(result, -0x1p128, 0x1p128);
  exact = std::clamp(exact, -0x1p128, 0x1p128);
  double distance = result == 0 ? std::max(0.0, std::abs(exact) - FLT_MIN) : std::abs(result - exact);
  return std::ldexp(distance, bits - 1 - std::clamp(std::ilogb(exact), -126, 127));
}

/// Coarse code may take a NaN for an infinity, and give an infinity for a NaN.
double coarseErrorOf(uint32_t result, const Function &function, double a, double b) {
  auto meanings = [](double x) { return std::isnan(x) ? std::vector<double>{x, INFINITY, -INFINITY} : std::vector{x}; };
  double least = INFINITY;
  for (double first : meanings(a))
    for (double second : meanings(b))
      for (double exact : meanings(function.exact(first, second)))
        least = std::min(least, errorOf(result, exact, kBf16Bits));
  return least;
}

class FunctionTest : public testing::TestWithParam<Function> {};

TEST_P(FunctionTest, StaysWithinItsBound) {
  const Function &function = GetParam();
  std::vector<Words> inputs = floatPairs(function.first, function.second);
  std::vector<Words> slots =
      runOnSlots(binaryMap("f32", function.body, "f32", 2) + binaryMap("f32", function.body, "f32", 3, /*coarse=*/true),
                 inputs, 4);
  std::string report;
  for (bool coarse : {false, true}) {
    double worst = 0;
    std::string place;
    for (size_t index = 0; index < inputs[0].size(); ++index) {
      double a = flushed(inputs[0][index]), b = flushed(inputs[1][index]), exact = function.exact(a, b);
      uint32_t result = slots[2 + coarse][index];
      if (double error = coarse ? coarseErrorOf(result, function, a, b) : errorOf(result, exact, kFloatBits);
          error > worst) {
        worst = error;
        place = fmt::format("({:.9}, {:.9}) gives {:.9}, not {:.9}", a, b, asFloat(result), exact);
      }
    }
    EXPECT_LE(worst, coarse ? kCoarseBound : function.bound) << (coarse ? "coarse " : "") << function.name << place;
    report += fmt::format(" {:.2f} |", worst);
  }
  fmt::print("| {} |{}\n", function.name, report);
}

std::string unary(const char *op) { return fmt::format("%y = {} %a : f32", op); }
std::string binary(const char *op) { return fmt::format("%y = {} %a, %b : f32", op); }
std::string withConstant(const char *op, const char *constant) {
  return fmt::format("%c = arith.constant {} : f32\n%y = {} %a, %c : f32", constant, op);
}

double eitherNan(double a, double b, double otherwise) { return std::isunordered(a, b) ? NAN : otherwise; }

double gelu(double x) { return x == -INFINITY ? 0 : x / 2 * std::erfc(x * -std::sqrt(0.5)); }

constexpr char kGeluByErf[] = R"(
  %half = arith.constant 0.5 : f32
  %one = arith.constant 1.0 : f32
  %root = arith.constant 1.41421356 : f32
  %scaled = arith.divf %a, %root : f32
  %signed = math.erf %scaled : f32
  %gate = arith.addf %signed, %one : f32
  %twice = arith.mulf %a, %gate : f32
  %y = arith.mulf %twice, %half : f32)";

/// Softmax's form of the exponential.
constexpr char kDecay[] = R"(
  %rate = arith.constant -0.125 : f32
  %size = math.absf %a : f32
  %power = arith.mulf %size, %rate : f32
  %y = math.exp %power : f32)";

constexpr char kReciprocal[] = "%one = arith.constant 1.0 : f32\n%y = arith.divf %one, %a : f32";

#define EXACT(value) [](double a, double b) -> double { return value; }
const Function kFunctions[] = {
    {"add", binary("arith.addf"), EXACT(a + b), 0.5},
    {"subtract", binary("arith.subf"), EXACT(a - b), 0.5},
    {"multiply", binary("arith.mulf"), EXACT((a * b)), 0.5},
    {"divide", binary("arith.divf"), EXACT(a / b), 1},
    {"reciprocal", kReciprocal, EXACT(1 / a), 1},
    {"divide_by_constant", withConstant("arith.divf", "384.0"), EXACT(a / 384), 1},
    {"remainder", binary("arith.remf"), EXACT(std::fmod(a, b)), 0},
    {"negate", unary("arith.negf"), EXACT(-a), 0},
    {"abs", unary("math.absf"), EXACT(std::abs(a)), 0},
    {"copysign", binary("math.copysign"), EXACT(std::copysign(a, b)), 0},
    {"maximum", binary("arith.maximumf"), EXACT(eitherNan(a, b, std::fmax(a, b))), 0},
    {"minimum", binary("arith.minimumf"), EXACT(eitherNan(a, b, std::fmin(a, b))), 0},
    {"relu", withConstant("arith.maximumf", "0.0"), EXACT(eitherNan(a, a, std::fmax(a, 0))), 0},
    {"cap", withConstant("arith.minimumf", "6.1"), EXACT(eitherNan(a, a, std::fmin(a, 6.1F))), 0},
    {"maxnum", binary("arith.maxnumf"),
     EXACT(std::isnan(a)   ? b
           : std::isnan(b) ? a
                           : std::fmax(a, b)),
     0},
    {"minnum", binary("arith.minnumf"),
     EXACT(std::isnan(a)   ? b
           : std::isnan(b) ? a
                           : std::fmin(a, b)),
     0},
    {"floor", unary("math.floor"), EXACT(std::floor(a)), 0},
    {"ceil", unary("math.ceil"), EXACT(std::ceil(a)), 0},
    {"trunc", unary("math.trunc"), EXACT(std::trunc(a)), 0},
    {"roundeven", unary("math.roundeven"), EXACT(std::nearbyint(a)), 0},
    {"sqrt", unary("math.sqrt"), EXACT(std::sqrt(a)), 1.5, {0, 4}},
    {"rsqrt", unary("math.rsqrt"), EXACT(1 / std::sqrt(a)), 2, {0, 4}},
    {"exp", unary("math.exp"), EXACT(std::exp(a)), 2, {-90, 90}},
    {"decay", kDecay, EXACT(std::exp(-std::abs(a) / 8)), 2, {-720, 720}},
    {"expm1", unary("math.expm1"), EXACT(std::expm1(a)), 3, {-3, 3}},
    {"log", unary("math.log"), EXACT(std::log(a)), 2, {0, 3}},
    {"log1p", unary("math.log1p"), EXACT(std::log1p(a)), 2, {-1, 2}},
    {"tanh", unary("math.tanh"), EXACT(std::tanh(a)), 2, {-5, 5}},
    {"erf", unary("math.erf"), EXACT(std::erf(a)), 2.5, {-4, 4}},
    {"erfc", unary("math.erfc"), EXACT(std::erfc(a)), 6, {-3, 10}},
    {"gelu", kGelu, EXACT(gelu(a)), 6, {-14, 10}},
    {"gelu_by_erf", kGeluByErf, EXACT(gelu(a)), 6, {-14, 10}},
    {"sin", unary("math.sin"), EXACT(std::sin(a)), 3},
    {"cos", unary("math.cos"), EXACT(std::cos(a)), 3},
    {"pow", binary("math.powf"), EXACT(std::pow(a, b)), 4, {0, 4}, {-60, 60}},
    {"cube", withConstant("math.powf", "3.0"), EXACT((a * a * a)), 2},
};
#undef EXACT

INSTANTIATE_TEST_SUITE_P(All, FunctionTest, testing::ValuesIn(kFunctions), testing::PrintToStringParamName());

} // namespace
} // namespace tilewright::test
