// Bounds on the norms of a product's rows and columns, laid out so that `tensix.offset` multiplies them.
//
// A left tile has the bound in the even columns of its left half and 1 in the odd ones, and the negatives of both in
// its right half. So the even rows of a right tile multiply the bound, and its odd rows are added as they are.

#include "codegen/vector/Norms.h"

#include "codegen/vector/Lanes.h"

using namespace mlir;

namespace tilewright::vector {
namespace {

constexpr int kLines = 32, kFractionBits = 23, kMostNormExponent = 60;
constexpr uint32_t kLargestBound = 0x7F7E0000;
constexpr int bitsOfPower(int exponent) { return (127 + exponent) << kFractionBits; }

/// At least `1 + margin / 2` times the norm whose `squares` these are; but 0 where all have underflowed, and
/// `ifHuge` where the offsets could overflow.
Lanes boundOnRoot(Lanes squares, float margin, Operand ifHuge) {
  // Each of a segment's 4,096 squares may have been flushed from just below 2^-126.
  constexpr float kFlushed = 0x1p-114F;
  // Halving the bits joins the roots of even powers of two by lines, which lie above the curve.
  Lanes root =
      addIntegers((squares + kFlushed) >> 1, bitsOfPower(0) / 2 + static_cast<int>(margin * (1 << kFractionBits)));
  Condition isInRange = isNegative(addIntegers(magnitude(squares), -bitsOfPower(2 * kMostNormExponent)));
  return choose(isZero(squares), 0, choose(isInRange, root, ifHuge));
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

/// A huge line keeps its accuracy without an offset. Padding needs none, and the largest makes an erratum least likely.
Lanes boundOfHuge(Lanes line, int lines) {
  return lines == kLines ? line.builder->constant(0) : choose(isNegative(addIntegers(line, -lines)), 0, kLargestBound);
}

Sweep normsOfRows(ArrayRef<int32_t> slots, int lines, int filled) {
  constexpr int kLastLaneColumn = 14;
  SweepBuilder builder({{2, kDown[4]}, {4, kDown[1]}}, std::nullopt);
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
  Lanes bound = boundOnRoot(sumOfLanes(*sum), kLeftMargin, boundOfHuge(builder.add(LaneOpcode::Row, {})[0], lines));
  // The last of the seven bits is set, so that no offset is a power of two. With an exponent of 0 it is still zero.
  constexpr uint32_t kLastBit = 1 << 17;
  bound = (bound & ~(kLastBit - 1)) | kLastBit;
  Lanes one = builder.constant(kOneBits), minusOne = builder.constant(kOneBits | kSignBit);
  for (auto [across, value] : llvm::zip(kAcross, std::array{bound, one, -bound, minusOne}))
    builder.store(slots.front() * kSlotRows + across, value);
  return builder.finish();
}

/// Each face is transposed. All eight of what become its even rows take an eighth of the bound.
Sweep normsOfTransposedColumns(int first, int lines) {
  constexpr float kEighth = 0.125F;
  SweepBuilder builder({{2, kAcross[2]}, {4, kDown[1]}}, std::nullopt);
  Lanes sum = sumOfLanes(sumAt(builder, first, {0, kAcross[1], kDown[4], kDown[4] + kAcross[1]}));
  Lanes line = addIntegers(builder.add(LaneOpcode::Row, {})[0], builder.add(LaneOpcode::Column, {})[0] & kLines / 2);
  builder.store(first, boundOnRoot(sum, kRightMargin, boundOfHuge(line, lines)) * kEighth);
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
  Lanes zero = rows.constant(0), bound = boundOnRoot(parts[0] + parts[1] + parts[2] + parts[3], kRightMargin,
                                                     lines == kLines ? 0 : kLargestBound);
  for (auto [across, value] : llvm::zip(kAcross, transpose({bound, zero, zero, zero})))
    rows.store(first + across, value);
  if (lines == kLines)
    return {groups.finish(), rows.finish()};
  // Beside a transpose, no register is left for the column.
  SweepBuilder padding(allColumns, std::nullopt);
  bound = padding.load(first);
  padding.store(
      first, choose(isZero(bound ^ kLargestBound), boundOfHuge(padding.add(LaneOpcode::Column, {})[0], lines), bound));
  return {groups.finish(), rows.finish(), padding.finish()};
}

} // namespace

SmallVector<Sweep, 2> selectNorms(tensix::NormOp op) {
  int first = op.getSlots().front() * kSlotRows, lines = static_cast<int>(op.getLines());
  if (op.getSide() == tensix::Side::Left)
    return {normsOfRows(op.getSlots(), lines, static_cast<int>(op.getFilled()))};
  if (op.getSide() == tensix::Side::Right)
    return normsOfColumns(first, lines);
  return {normsOfTransposedColumns(first, lines)};
}

} // namespace tilewright::vector
