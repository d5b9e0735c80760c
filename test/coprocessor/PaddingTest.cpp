// The matrix unit's shortcuts for rows that are alike.

#include "simulator/coprocessor/MatrixArithmetic.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

namespace tilewright::simulator::coprocessor {
namespace {

struct Product {
  MatrixMode mode{false, true, 0, kBf16Bits, kBf16Bits};
  std::array<Row, 16> a{};
  std::array<Row, 8> b{}, sums{};
  uint32_t errata = 0;

  void addWhole() { errata = addMatrixProduct(mode, a.data(), b.data(), sums.data(), sums.size()); }
  /// A new thread remembers nothing, and a lone row is like no other.
  void addRowByRow() {
    std::thread([this] {
      for (size_t row = 0; row < sums.size(); ++row)
        errata += addMatrixProduct(mode, a.data(), &b[row], &sums[row], 1);
    }).join();
  }
};

TEST(Padding, RowsThatAreAlikeGiveWhatEachGivesAlone) {
  std::mt19937 random(1);
  auto number = [&] { return std::bit_cast<uint32_t>(std::normal_distribution<float>()(random)); };
  Product alike, product;
  for (Row &row : alike.a)
    std::ranges::generate(row, number);
  alike.b.fill(alike.a[0]);
  alike.sums.fill(alike.a[1]);
  // The first column's total is minus one unit, which is the erratum.
  for (Row &row : alike.a)
    row[0] = 0;
  alike.a[0][0] = alike.a[8][0] = std::bit_cast<uint32_t>(1.0F);
  for (size_t row = 0; row < alike.b.size(); ++row) {
    alike.b[row][0] = std::bit_cast<uint32_t>(-1.0F);
    alike.b[row][8] = std::bit_cast<uint32_t>(-0x1p-23F);
    alike.sums[row][0] = std::bit_cast<uint32_t>(1.0F);
  }

  for (int trial = 0; trial < 500; ++trial) {
    product = alike;
    if (uint32_t change = random() % 6; change == 0)
      product.mode.phase = 1 + random() % 3;
    else if (change == 1)
      product.a[random() % 16][random() % 16] = number();
    else if (change < 4)
      (change == 2 ? product.b : product.sums)[random() % 8][random() % 16] = number();
    Product expected = product;
    expected.addRowByRow();
    product.addWhole();
    ASSERT_EQ(product.sums, expected.sums) << "in trial " << trial;
    ASSERT_EQ(product.errata, expected.errata) << "in trial " << trial;
  }
  alike.addWhole();
  EXPECT_EQ(alike.errata, 8U);
}

} // namespace
} // namespace tilewright::simulator::coprocessor
