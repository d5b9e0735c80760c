// Holds the layout algebra against plain loops, and against the host's own tilizer.

#include "tilewright/layout/Layout.h"

#include "tilewright/tensor/Tiles.h"

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <set>

namespace tilewright::layout {
namespace {

constexpr int64_t kWidth = 8, kWorkers = 72;

class LayoutTest : public testing::TestWithParam<int> {
protected:
  int64_t upTo(int64_t most) { return static_cast<int64_t>(random_() % most) + 1; }

  /// With its axes in any order, gaps between them, and some replicated.
  Sharding drawSharding(Triple tiles) {
    for (;;) {
      std::array order = kAxes;
      std::ranges::shuffle(order, random_);
      Triple parts{upTo(4), upTo(9), upTo(9)}, strides{};
      for (int64_t stride = 1; unsigned axis : order)
        strides[axis] = std::exchange(stride, stride * parts[axis] + upTo(2) - 1);
      Sharding sharding = Sharding::cutting(tiles, parts, strides);
      if (unsigned axis = order[upTo(3) - 1]; upTo(3) == 1)
        sharding.block[axis] = 0;
      if (sharding.fits(tiles, kWorkers))
        return sharding;
    }
  }

  static void forEach(Triple extents, const std::function<void(Triple)> &body) {
    for (int64_t batch = 0; batch < extents[0]; ++batch)
      for (int64_t row = 0; row < extents[1]; ++row)
        for (int64_t column = 0; column < extents[2]; ++column)
          body({batch, row, column});
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};

TEST_P(LayoutTest, EachWorkerFindsItsBlockInOrder) {
  Triple tiles{upTo(5), upTo(19), upTo(33)};
  Sharding sharding = drawSharding(tiles);
  Layout layout{tiles, kWorkers, sharding};
  Map homes = layout.homes();
  ASSERT_TRUE(sharding.isWellFormed());

  std::map<Triple, std::set<int64_t>> holders;
  forEach(sharding.parts, [&](Triple parts) {
    int64_t worker = std::inner_product(parts.begin(), parts.end(), sharding.strides.begin(), int64_t{0}), slot = 0;
    EXPECT_EQ(sharding.partsOf(worker), parts);
    forEach(sharding.shareOf(tiles), [&](Triple tile) {
      for (unsigned axis : kAxes)
        tile[axis] += parts[axis] * sharding.block[axis];
      if (tile[0] < tiles[0] && tile[1] < tiles[1] && tile[2] < tiles[2]) {
        holders[tile].insert(worker);
        EXPECT_EQ(homes({tile[0], tile[1], tile[2]})[1], slot);
      }
      ++slot;
    });
    EXPECT_EQ(slot, layout.slots());
  });
  ASSERT_EQ(std::ssize(holders), volumeOf(tiles));
  for (const auto &[tile, workers] : holders) {
    int64_t first = homes({tile[0], tile[1], tile[2]})[0];
    EXPECT_EQ(first, *workers.begin());
    EXPECT_EQ(std::ssize(workers), sharding.copies());
    EXPECT_THAT(workers, testing::Contains(first + layout.replicaFor(upTo(kWorkers) - 1)));
  }
  int64_t takingPart = 0;
  for (int64_t worker = 0; worker < kWorkers; ++worker)
    takingPart += sharding.partsOf(worker) ? 1 : 0;
  EXPECT_EQ(takingPart, volumeOf(sharding.parts));
}

TEST_P(LayoutTest, GroupsThatAreCalledRectanglesAre) {
  Sharding sharding = drawSharding({upTo(5), upTo(19), upTo(33)});
  for (unsigned axis : kAxes) {
    if (!sharding.formsRectangles(axis, kWidth))
      continue;
    forEach(sharding.uncut(axis, 1).parts, [&](Triple parts) {
      int64_t first = std::inner_product(parts.begin(), parts.end(), sharding.strides.begin(), int64_t{0});
      int64_t last = first + (sharding.parts[axis] - 1) * sharding.strides[axis];
      EXPECT_EQ((last % kWidth - first % kWidth + 1) * (last / kWidth - first / kWidth + 1), sharding.parts[axis]);
    });
  }
}

TEST_P(LayoutTest, ElementsLieWhereTheHostPutsThem) {
  // Each chip has a block of the rows, and interleaves its tiles over its DRAM channels.
  Triple shape{upTo(3), 1 + upTo(150), 1 + upTo(70)};
  int64_t chips = upTo(4), rowsEach = std::max<int64_t>(divideUp(shape[kRows], chips), 2), channels = upTo(12);
  TileLayout piece{shape[kBatches], rowsEach, shape[kColumns], TileFormat::Int32};
  Layout layout{{piece.batch, piece.tileRows(), piece.tileColumns()}, channels};
  int64_t wordsEach = layout.slots() * kTileSide * kTileSide;

  std::vector<std::vector<int32_t>> pieces(chips, std::vector<int32_t>(piece.batch * piece.rows * piece.columns));
  int32_t next = 0;
  forEach(shape, [&](Triple at) {
    pieces[at[1] / rowsEach][(at[0] * rowsEach + at[1] % rowsEach) * shape[2] + at[2]] = ++next;
  });
  std::vector<std::vector<int32_t>> images(chips, std::vector<int32_t>(channels * wordsEach));
  for (int64_t chip = 0; chip < chips; ++chip)
    tilize(ElementType::I32, std::as_bytes(std::span(pieces[chip])), 0, piece,
           std::as_writable_bytes(std::span(images[chip])), {channels, 4 * wordsEach});

  Map chipFirst(4, 4, {{1, 0}, {0, 1}, {2, 2}, {3, 3}});
  Map whole = Map::identity(1)
                  .beside(Map::blocks(rowsEach))
                  .beside(Map::identity(1))
                  .then(chipFirst)
                  .then(Map::identity(1).beside(layout.elementHomes()));
  next = 0;
  forEach(shape, [&](Triple at) {
    auto home = whole({at[0], at[1], at[2]});
    ASSERT_EQ(images[home[0]][home[1] * wordsEach + home[2] * kTileSide * kTileSide + home[3]], ++next);
  });
}

INSTANTIATE_TEST_SUITE_P(Seeds, LayoutTest, testing::Range(0, 100));

TEST(Layout, AllRowsOfOneRowShareTheirSlots) {
  Layout layout{{2, 6, 5}, kWorkers, Sharding::cutting({2, 6, 5}, {2, 2, 1}, {2, 1, 0}), /*isOneRow=*/true};
  EXPECT_EQ(layout.slots(), 5);
  EXPECT_THAT(layout.homes()({int64_t{1}, int64_t{4}, int64_t{3}}), testing::ElementsAre(3, 3, 0, 0, 0, 0));
}

TEST(Sharding, TwoBlocksCannotFallToOneWorker) {
  EXPECT_FALSE((Sharding{{1, 2, 4}, {1, 1, 1}, {0, 3, 1}}.isWellFormed()));
  EXPECT_TRUE((Sharding{{1, 2, 4}, {1, 1, 1}, {0, 4, 1}}.isWellFormed()));
}

} // namespace
} // namespace tilewright::layout
