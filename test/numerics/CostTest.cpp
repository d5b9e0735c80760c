// The modelled cycles of the sequences that models spend most time in. They are printed for docs/vector-code.md.
#include "test/device/Harness.h"
#include "test/numerics/Slots.h"

#include <fmt/core.h>

namespace tilewright::test {
namespace {

struct Budget {
  const char *name;
  std::string operation;
  uint64_t cycles;
};

void PrintTo(const Budget &budget, std::ostream *stream) { *stream << budget.name; }

uint64_t cyclesOfRepeating(const std::string &operation, int times) {
  static constexpr char kProgram[] = R"(
    func.func @main() {{
      tensix.begin dst_sections 1
      tensix.acquire_dst
      %works = arith.cmpi eq, %worker, %c0 : i32
      %times = arith.select %works, %c{}, %c0 : i32
      scf.for %time = %c0 to %times step %c1 : i32 {{
        {}
      }}
      tensix.commit_dst
      tensix.release_dst
      tensix.end
      return
    }})";
  std::optional<uint64_t> cycles;
  valueOrThrow(
      launchOn("sim", valueOrThrow(compileProgram(fmt::format(kProgram, times, operation), {}, {})), {}, &cycles));
  return cycles.value();
}

class CostTest : public testing::TestWithParam<Budget> {};

TEST_P(CostTest, StaysWithinItsBudget) {
  uint64_t cycles = (cyclesOfRepeating(GetParam().operation, 20) - cyclesOfRepeating(GetParam().operation, 10)) / 10;
  fmt::print("| {} | {} |\n", GetParam().name, cycles);
  EXPECT_LE(cycles, GetParam().cycles);
}

std::string map(const std::string &body, bool coarse = false) { return binaryMap("f32", body, "f32", 0, coarse); }

const Budget kBudgets[] = {
    {"fill", map("%y = arith.constant 0.0 : f32"), 50},
    {"add", map("%y = arith.addf %a, %b : f32"), 150},
    {"maximum", map("%y = arith.maximumf %a, %b : f32"), 330},
    {"coarse_maximum", map("%y = arith.maximumf %a, %b : f32", true), 190},
    {"mask",
     map("%p = tensix.position columns\n%in = arith.cmpi slt, %p, %c19 : i32\n%y = arith.select %in, %a, %b : f32"),
     300},
    {"divide", map("%y = arith.divf %a, %b : f32"), 1150},
    {"coarse_divide", map("%y = arith.divf %a, %b : f32", true), 650},
    {"rsqrt", map("%y = math.rsqrt %a : f32"), 1000},
    {"exp", map("%y = math.exp %a : f32"), 1050},
    {"coarse_exp", map("%y = math.exp %a : f32", true), 500},
    {"gelu", map(kGelu), 3500},
    {"coarse_gelu", map(kGelu, true), 920},
    {"sin", map("%y = math.sin %a : f32"), 10500},
    {"sum_of_columns", floatReduce("columns", "arith.addf"), 230},
    {"sum_of_rows", floatReduce("rows", "arith.addf"), 170},
    {"maximum_of_columns", floatReduce("columns", "arith.maximumf"), 450},
    {"argmax_of_columns", argmaxReduce("columns"), 1650},
    {"product", "tensix.product f32 0, 1 into 2 scratch 4", 3400},
    {"narrow_product", "tensix.product i32 narrow 0, 1 into 2 scratch 4", 4000},
    {"integer_product", "tensix.product i32 0, 1 into 2 scratch 4", 62000},
};

INSTANTIATE_TEST_SUITE_P(All, CostTest, testing::ValuesIn(kBudgets), testing::PrintToStringParamName());

} // namespace
} // namespace tilewright::test
