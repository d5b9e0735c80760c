// Bounds on the norms of a product's rows and columns, laid out so that `tensix.offset` multiplies them.
//
// A left tile has the bound in the even columns of its left half and 1 in the odd ones, and the negatives of both in
// its right half. So the even rows of a right tile multiply the bound, and its odd rows are added as they are.

#include "codegen/vector/Norms.h"

#include "codegen/vector/Lanes.h"

using namespace mlir;

namespace tilewright::vector {
namespace {

constexpr int kLines = 32, kFractionBits = 23, kLeastNormExponent = -50, kMostNormExponent = 60;
/// Padding may hold anything. Like every left bound, this one is no power of two.
constexpr uint32_t kLargestBound = 0x7F7E0000;
constexpr int bitsOfPower(int exponent) { return (127 + exponent) << kFractionBits; }

/// At least `1 + margin / 2` times the square root of `squares`, or 0 where squaring has under- or overflowed.
Lanes boundOnRoot(Lanes squares, float margin) {
  // Halving the bits joins the roots of even powers of two by lines, which lie above the curve.
  Lanes root = addIntegers(squares >> 1, bitsOfPower(0) / 2 + static_cast<int>(margin * (1 << kFractionBits)));
  Condition isInRange = !isNegative(addIntegers(squares, -bitsOfPower(2 * kLeastNormExponent))) &
                        isNegative(addIntegers(squares, -bitsOfPower(2 * kMostNormExponent)));
  return choose(isInRange, root, 0);
}

/// The squares are up to 7.3% too small, the multiplier sees seven bits of a left bound and five of a right one, and
/// the matrix unit's own roundings add less than 1%.
constexpr float kLeftMargin = 0.14F, kRightMargin = 0.22F;

Lanes sumAt(SweepBuilder &builder, int first, ArrayRef<int> offsets) {
  Lanes sum = builder.load(first + offsets.front());
  for (int offset : offsets.drop_front())
    sum = sum + builder.load(first + offset);
  return sum;
}

Lanes sumOfLanes(Lanes sum) {
  for (int distance : {4, 2, 1})
    sum = sum + rotated(sum, distance);
  return sum;
}

Lanes unlessPadding(Lanes bound, Lanes line, int lines) {
  return choose(isNegative(addIntegers(line, -lines)), bound, kLargestBound);
}

void storeLeftBound(int first, Lanes bound) {
  SweepBuilder &builder = *bound.builder;
  Lanes one = builder.constant(kOneBits), minusOne = builder.constant(kOneBits | kSignBit);
  for (auto [across, value] : llvm::zip(kAcross, std::array{bound, one, -bound, minusOne}))
    builder.store(first + across, value);
}

SmallVector<Sweep, 2> normsOfRows(ArrayRef<int32_t> slots, int lines, int filled) {
  constexpr int kGroups = std::size(kDown), kLastLaneColumn = 14;
  int first = slots.front() * kSlotRows, groups = lines > kLines / 2 ? kGroups : (lines + 3) / 4;
  Levels levels{{(groups + 3) / 4, kDown[4]}, {std::min(groups, 4), kDown[1]}};
  llvm::erase_if(levels, [](Level level) { return level.trips == 1; });
  SweepBuilder builder(levels, std::nullopt);
  std::optional<Lanes> sum;
  for (int32_t slot : slots) {
    for (int across : kAcross) {
      int left = slot == slots.back() ? filled - Level{1, across}.columns() : kLines;
      if (left <= 0)
        continue;
      Lanes squares = builder.load(slot * kSlotRows + across);
      if (left <= kLastLaneColumn)
        squares =
            choose(isNegative(addIntegers(builder.add(LaneOpcode::Lane, {})[0] & kLastLaneColumn, -left)), squares, 0);
      sum = sum ? *sum + squares : squares;
    }
  }
  // The last of the seven bits is set, so that no offset is a power of two. With an exponent of 0 it is still zero.
  constexpr uint32_t kLastBit = 1 << 17;
  Lanes bound = (boundOnRoot(sumOfLanes(*sum), kLeftMargin) & ~(kLastBit - 1)) | kLastBit;
  storeLeftBound(first, lines == 4 * groups ? bound : unlessPadding(bound, builder.add(LaneOpcode::Row, {})[0], lines));
  if (groups == kGroups)
    return {builder.finish()};
  SweepBuilder padding({}, std::nullopt);
  for (int down : ArrayRef(kDown).drop_front(groups))
    storeLeftBound(first + down, padding.constant(kLargestBound));
  return {builder.finish(), padding.finish()};
}

/// Each face is transposed. All eight of what become its even rows take an eighth of the bound.
Sweep normsOfTransposedColumns(int first, int lines) {
  constexpr int kEighth = -3;
  SweepBuilder builder({{2, kAcross[2]}, {4, kDown[1]}}, std::nullopt);
  Lanes sum = sumOfLanes(sumAt(builder, first, {0, kAcross[1], kDown[4], kDown[4] + kAcross[1]}));
  Lanes bound = boundOnRoot(sum, kRightMargin) * llvm::bit_cast<float>(bitsOfPower(kEighth));
  if (lines < kLines) {
    Lanes half = builder.add(LaneOpcode::Column, {})[0] & kLines / 2;
    bound = unlessPadding(bound, addIntegers(builder.add(LaneOpcode::Row, {})[0], half), lines);
  }
  builder.store(first, bound);
  builder.store(first + kAcross[1], builder.constant(0));
  return builder.finish();
}

/// The first row takes the bound.
SmallVector<Sweep, 2> normsOfColumns(int first, int lines) {
  Levels allColumns{{2, kAcross[2]}, {2, kAcross[1]}};
  SweepBuilder groups(allColumns, std::nullopt);
  groups.store(first, sumAt(groups, first, kDown));
  for (int down : ArrayRef(kDown).slice(1, 3))
    groups.store(first + down, groups.constant(0));

  // A transpose gives each of the remaining four rows a vector of its own, and another undoes that.
  SweepBuilder rows({}, std::nullopt);
  auto transpose = [&](ArrayRef<Lanes> inputs) { return rows.add(LaneOpcode::Transpose, inputs, {}, 4); };
  auto parts = transpose(llvm::map_to_vector(kAcross, [&](int across) { return rows.load(first + across); }));
  Lanes zero = rows.constant(0), bound = boundOnRoot(parts[0] + parts[1] + parts[2] + parts[3], kRightMargin);
  for (auto [across, value] : llvm::zip(kAcross, transpose({bound, zero, zero, zero})))
    rows.store(first + across, value);
  if (lines == kLines)
    return {groups.finish(), rows.finish()};
  SweepBuilder padding(allColumns, std::nullopt);
  padding.store(first, unlessPadding(padding.load(first), padding.add(LaneOpcode::Column, {})[0], lines));
  return {groups.finish(), rows.finish(), padding.finish()};
}

} // namespace

SmallVector<Sweep, 2> selectNorms(tensix::NormOp op) {
  int first = op.getSlots().front() * kSlotRows, lines = static_cast<int>(op.getLines());
  if (op.getSide() == tensix::Side::Left)
    return normsOfRows(op.getSlots(), lines, static_cast<int>(op.getFilled()));
  if (op.getSide() == tensix::Side::Right)
    return normsOfColumns(first, lines);
  return {normsOfTransposedColumns(first, lines)};
}

} // namespace tilewright::vector
