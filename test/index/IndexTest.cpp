#include "tilewright/tt/Index.h"

#include "mlir/IR/MLIRContext.h"
#include <gtest/gtest.h>

#include <random>

namespace tilewright::tt {
namespace {

using mlir::AffineExpr;

class IndexTest : public testing::Test {
protected:
  int64_t pick(std::initializer_list<int64_t> choices) { return choices.begin()[random() % choices.size()]; }

  AffineExpr expression(int depth) {
    if (depth == 0)
      return mlir::getAffineDimExpr(random() % 3, &context);
    AffineExpr inner = expression(depth - 1);
    int64_t divisor = pick({2, 3, 4, 6, 8, 16, 32});
    switch (random() % 6) {
    case 0:
      return inner + pick({-33, -4, -1, 1, 5, 32});
    case 1:
      return inner * pick({-4, -1, 2, 3, 8, 32}) + expression(depth - 1);
    case 2:
      return inner.floorDiv(divisor) * divisor + inner % divisor;
    case 3:
      return inner.floorDiv(divisor);
    case 4:
      return inner.ceilDiv(divisor);
    default:
      return inner % divisor;
    }
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::mt19937 random{1}; // NOLINT(cert-msc51-cpp, cert-msc32-c, bugprone-random-generator-seed): tests repeat
};

TEST_F(IndexTest, SimplifyingKeepsValuesAndRangesHoldThem) {
  for (int trial = 0; trial < 3000; ++trial) {
    std::array<int64_t, 3> shape{pick({1, 2, 4, 7}), pick({1, 3, 8, 19}), pick({1, 4, 16, 33})};
    AffineExpr before = expression(1 + trial % 5), after = simplify(before, {shape});
    Range range = rangeOf(after, {shape});
    for (int sample = 0; sample < 40; ++sample) {
      auto point = llvm::map_to_vector(shape, [&](int64_t extent) { return static_cast<int64_t>(random()) % extent; });
      int64_t value = evaluate(before, point);
      ASSERT_EQ(evaluate(after, point), value) << "trial " << trial;
      ASSERT_TRUE(range.lowest <= value && value <= range.highest) << "trial " << trial;
    }
  }
}

TEST_F(IndexTest, AReshapeCancelsAgainstItsInverse) {
  for (const auto &[to, from] : {std::pair<std::vector<int64_t>, std::vector<int64_t>>{{6, 19, 4}, {3, 152}},
                                 {{128, 12, 32}, {128, 384}},
                                 {{4, 6}, {8, 3}}}) {
    mlir::AffineMap there = reshapeMap(to, from, &context);
    std::optional<mlir::AffineMap> back = invert(there, to, from);
    ASSERT_TRUE(back && keepsOrder(there, to, from));
    EXPECT_TRUE(simplify(back.value_or(there).compose(there), {to}).isIdentity());
  }
}

} // namespace
} // namespace tilewright::tt
