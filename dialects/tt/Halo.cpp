#include "tilewright/tt/Halo.h"

#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"

#include <map>
#include <set>

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

/// For each divisor, the factor of a dimension's quotient by it, in a sum of such terms.
using Staircase = std::map<int64_t, int64_t>;

void addTo(Staircase &sum, const Staircase &terms, int64_t factor) {
  for (auto [divisor, weight] : terms)
    if ((sum[divisor] += weight * factor) == 0)
      sum.erase(divisor);
}

/// Of an expression of `dimension` alone, which is 0 where that is.
std::optional<Staircase> staircaseOfTerm(AffineExpr term) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(term);
  if (!binary)
    return isa<AffineDimExpr>(term) ? std::optional(Staircase{{1, 1}}) : std::nullopt;
  std::optional<Staircase> left = staircaseOfTerm(binary.getLHS());
  if (!left)
    return std::nullopt;
  if (term.getKind() == AffineExprKind::Add) {
    std::optional<Staircase> right = staircaseOfTerm(binary.getRHS());
    if (right)
      addTo(*right, *left, 1);
    return right;
  }
  int64_t constant = cast<AffineConstantExpr>(binary.getRHS()).getValue();
  Staircase result;
  if (term.getKind() == AffineExprKind::Mul) {
    addTo(result, *left, constant);
    return result;
  }
  bool hasRest = false;
  for (auto [divisor, weight] : *left) {
    if (weight % constant == 0)
      addTo(result, {{divisor, weight / constant}}, 1);
    else if (weight == 1 && !std::exchange(hasRest, true))
      addTo(result, {{divisor * constant, 1}}, 1);
    else
      return std::nullopt;
  }
  if (term.getKind() == AffineExprKind::FloorDiv)
    return result;
  addTo(*left, result, -constant);
  return left;
}

/// The part of a sum that changes along `dimension`, if no term mixes that with another.
std::optional<Staircase> staircaseOf(AffineExpr sum, unsigned dimension, ArrayRef<int64_t> shape) {
  if (!sum.isFunctionOfDim(dimension))
    return Staircase();
  auto binary = dyn_cast<AffineBinaryOpExpr>(sum);
  if (sum.getKind() == AffineExprKind::Add) {
    std::optional<Staircase> left = staircaseOf(binary.getLHS(), dimension, shape);
    std::optional<Staircase> right = left ? staircaseOf(binary.getRHS(), dimension, shape) : std::nullopt;
    if (right)
      addTo(*right, *left, 1);
    return right;
  }
  bool isMixed = llvm::any_of(llvm::seq<unsigned>(shape.size()),
                              [&](unsigned other) { return other != dimension && sum.isFunctionOfDim(other); });
  std::optional<Staircase> stairs = isMixed ? std::nullopt : staircaseOfTerm(sum);
  if (stairs)
    stairs->erase(stairs->lower_bound(shape[dimension]), stairs->end());
  return stairs;
}

int64_t valueAt(const Staircase &stairs, int64_t position) {
  return llvm::sum_of(llvm::map_range(stairs, [&](auto term) { return position / term.first * term.second; }));
}

/// Reads a Halo off a view's expressions.
class Analysis {
public:
  Analysis(const Access &access, TileAxes axes) : access_(access), axes_(axes) {}

  std::optional<Halo> run(ArrayRef<int64_t> source) {
    Shape filled(source.drop_back());
    filled.back() = static_cast<int64_t>(llvm::alignTo(filled.back(), kTileSide));
    ArrayRef<AffineExpr> index = access_.map.getResults();
    MLIRContext *context = access_.map.getContext();
    halo_.row = simplified(linearize(index.drop_back(), filled, context));
    halo_.column = index.back();
    AffineExpr first = halo_.column.replace(getAffineDimExpr(axes_.column, context), getAffineConstantExpr(0, context));
    bool isFound = !halo_.column.isFunctionOfDim(axes_.row) && simplified(first % kTileSide) == 0 &&
                   llvm::all_of(access_.guard, [&](AffineExpr condition) { return addBound(condition); }) &&
                   findJumps() && findSweeps();
    return isFound && !isIrregular_ ? std::optional(halo_) : std::nullopt;
  }

private:
  AffineExpr simplified(AffineExpr expression) const { return simplify(expression, {access_.shape}); }

  Staircase stairsAlong(unsigned dimension, AffineExpr expression) {
    std::optional<Staircase> stairs = expression ? staircaseOf(expression, dimension, access_.shape) : Staircase();
    isIrregular_ |= !stairs;
    return stairs.value_or(Staircase());
  }

  /// Each axis may have a lower and an upper bound. Where one is missing, it lies far away.
  bool addBound(AffineExpr condition) {
    constexpr int32_t kFar = kEndless / 2;
    Staircase stairs = stairsAlong(axes_.row, condition);
    bool isUpper = !stairs.empty() && stairs.begin()->second < 0;
    auto [place, size] =
        stairs.contains(1) ? std::tie(halo_.x, halo_.window.width) : std::tie(halo_.y, halo_.window.lines);
    if (!place) {
      place = isUpper ? simplified(kFar - 1 - condition) : condition;
      size = kFar;
      return true;
    }
    auto sum = dyn_cast<AffineConstantExpr>(simplified(place + condition));
    auto gap = dyn_cast<AffineConstantExpr>(simplified(place - condition));
    if (sum) {
      size = static_cast<int32_t>(std::min<int64_t>(size, sum.getValue() + 1));
    } else if (gap && gap.getValue() > 0) {
      place = condition;
      size -= static_cast<int32_t>(std::min<int64_t>(size, gap.getValue()));
    }
    return (sum || gap) && size > 0;
  }

  bool findJumps() {
    Window &window = halo_.window;
    Staircase rows = stairsAlong(axes_.row, halo_.row), x = stairsAlong(axes_.row, halo_.x),
              y = stairsAlong(axes_.row, halo_.y);
    Staircase jumps = rows;
    for (int64_t period : llvm::concat<const int64_t>(llvm::make_first_range(x), llvm::make_first_range(y)))
      jumps.try_emplace(period);
    jumps.erase(1);
    int64_t stride = valueAt(rows, 1), shorter = 1, step = stride;
    if (stride < 1 || stride > kMostStripRows || jumps.size() > std::size(window.jumps))
      return false;
    window.stride = static_cast<int32_t>(stride);
    for (auto [jump, found] : llvm::zip(window.jumps, jumps)) {
      auto [period, skipped] = found;
      if (period % std::exchange(shorter, period) != 0 || period >= kEndless || (step += skipped) < 0 ||
          step > kMostStripRows)
        return false;
      jump = {static_cast<int32_t>(period), static_cast<int32_t>(skipped)};
    }
    auto counting = [](int64_t unit, int64_t period, int64_t by) {
      Staircase stairs;
      addTo(stairs, period == kEndless ? Staircase{{unit, 1}} : Staircase{{unit, 1}, {period, -period / unit}}, by);
      return stairs;
    };
    window.lineStride = static_cast<int32_t>(valueAt(y, window.jumps[0].period));
    return (!halo_.x || x == counting(1, window.jumps[0].period, stride)) &&
           y == counting(window.jumps[0].period, window.jumps[1].period, window.lineStride);
  }

  bool findSweeps() {
    auto all = llvm::map_to_vector(std::array{halo_.row, halo_.column, halo_.x, halo_.y},
                                   [&](AffineExpr expression) { return stairsAlong(axes_.column, expression); });
    auto sweepAt = [&](int64_t period) {
      return Halo::Sweep{0, valueAt(all[0], period), valueAt(all[1], period), valueAt(all[2], period),
                         valueAt(all[3], period)};
    };
    if (Halo::Sweep lane = sweepAt(1); lane.rows != 0 || lane.columns != 1 || lane.x != 0 || lane.y != 0)
      return false;
    Staircase starts{{kTileSide, 0}, {llvm::alignTo(access_.shape[axes_.column], kTileSide), 0}};
    for (const Staircase &stairs : all)
      starts.insert(stairs.begin(), stairs.end());
    starts.erase(1);
    auto periods = llvm::to_vector(llvm::make_first_range(starts));
    for (auto [period, next] : llvm::zip(periods, llvm::drop_begin(periods))) {
      Halo::Sweep sweep = sweepAt(period);
      if (period % kTileSide != 0 || next % period != 0 || sweep.rows < 0 || sweep.columns < 0 ||
          sweep.columns % kTileSide != 0)
        return false;
      sweep.count = next / period;
      sweep.columns /= kTileSide;
      halo_.sweeps.push_back(sweep);
    }
    if (halo_.sweeps.empty())
      halo_.sweeps.push_back({.count = 1});
    return true;
  }

  const Access &access_;
  TileAxes axes_;
  Halo halo_;
  bool isIrregular_ = false;
};

/// Columns may be regular only within stretches of some length, as those of one plane are. No patch then crosses one.
std::optional<Halo> findWithinStretches(const Access &access, ArrayRef<int64_t> source, TileAxes axes) {
  int64_t columns = access.shape[axes.column];
  std::set<int64_t, std::greater<>> lengths;
  for (AffineExpr coordinate : access.map.getResults())
    coordinate.walk([&](AffineExpr part) {
      if (part.getKind() == AffineExprKind::FloorDiv && part.isFunctionOfDim(axes.column))
        lengths.insert(cast<AffineConstantExpr>(cast<AffineBinaryOpExpr>(part).getRHS()).getValue());
    });
  for (int64_t length : lengths) {
    if (length % kTileSide != 0 || columns % length != 0)
      continue;
    Shape shape = access.shape;
    shape[axes.column] = length;
    shape.push_back(columns / length);
    SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), access.map.getContext()), back = index;
    AffineExpr column = index[axes.column], stretch = index.pop_back_val();
    index[axes.column] = stretch * length + column;
    Access split = access.reindexed(AffineMap::get(shape.size(), 0, index, column.getContext()), shape);
    std::optional<Halo> halo = Analysis(split, axes).run(source);
    if (!halo)
      continue;
    back[axes.column] = column % length;
    back.back() = column.floorDiv(length);
    for (AffineExpr *place : {&halo->row, &halo->column, &halo->x, &halo->y})
      *place = *place ? simplify(place->replaceDims(back), {access.shape}) : *place;
    return halo;
  }
  return std::nullopt;
}

} // namespace

std::optional<Halo> Halo::find(const Access &access, ArrayRef<int64_t> source, Format format, TileAxes axes,
                               bool isMultiplied) {
  bool hasOtherFill = !access.guard.empty() && bitsOf(access.fill) != 0;
  if (format != Format::BF16 || !access.indices.empty() || access.shape[axes.row] < kTileSide ||
      llvm::is_contained(source.take_back(2), 1) ||
      (isMultiplied && (access.shape[axes.column] % kTileSide != 0 || hasOtherFill)))
    return std::nullopt;
  std::optional<Halo> halo = Analysis(access, axes).run(source);
  return halo || !isMultiplied ? halo : findWithinStretches(access, source, axes);
}

std::optional<Halo> Halo::find(GenericOp generic) {
  bool isMultiplied = generic.getTiling() == Tiling::Contract;
  if (generic.getInputs().empty() || (isMultiplied && !usesMatrixUnit(generic)))
    return std::nullopt;
  OpOperand &operand = generic->getOpOperand(0);
  Access access = Access::of(operand.get());
  if (access.isIdentity() || !tilesOf(access.source) || tileAccessOf(operand).kind != ReadKind::Runs)
    return std::nullopt;
  return find(access, shapeOf(access.source), tilesOf(access.source).getFormat(), roleOf(operand).axes, isMultiplied);
}

std::optional<Halo> Halo::of(OpOperand &operand) {
  auto generic = cast<GenericOp>(operand.getOwner());
  std::optional<uint64_t> steps = operand.getOperandNumber() == 0 ? generic.getPatches() : std::nullopt;
  std::optional<Halo> halo = steps ? find(generic) : std::nullopt;
  return halo ? halo->sharedAmongSteps(generic.getDomain(), *steps) : std::nullopt;
}

std::optional<Halo> Halo::sharedAmongSteps(ArrayRef<int64_t> domain, unsigned count) const {
  Halo shared = *this;
  shared.steps = count;
  for (unsigned step = domain.size() - count; step < domain.size(); ++step) {
    int64_t rows = coefficientOf(row, step).value_or(-1);
    if (rows < 0 || column.isFunctionOfDim(step))
      return std::nullopt;
    shared.stepReach += rows * (domain[step] - 1);
  }
  return shared;
}

int64_t Halo::depthUpTo(int64_t most) const {
  int64_t depth = 1;
  for (const Sweep &sweep : ArrayRef(sweeps).take_front(kMostSweeps)) {
    int64_t capacity = sweep.x == 0 || &sweep == sweeps.begin() ? sweep.count : 1;
    int64_t count = std::clamp<int64_t>(most / depth, 1, capacity);
    while (sweep.count % count != 0)
      --count;
    depth *= count;
    if (count < sweep.count)
      break;
  }
  return depth;
}

Halo::Patch Halo::patchFor(int64_t height, int64_t depth) const {
  Patch patch{.reach = stepReach};
  for (Sweep sweep : ArrayRef(sweeps).take_front(kMostSweeps)) {
    sweep.count = std::min(sweep.count, depth);
    depth /= sweep.count;
    patch.sweeps.push_back(sweep);
    patch.reach += (sweep.count - 1) * sweep.rows;
    patch.columns += (sweep.count - 1) * sweep.columns;
  }
  // The first row may lie anywhere in its face.
  patch.faces = divideCeilSigned(window.rowsUnder(height * kTileSide) + patch.reach + kFaceSide - 1, kFaceSide);
  // The static check allows for the most jumps in every window, even in the last.
  int64_t spareRows = 0;
  for (const Window::Jump &jump : window.jumps)
    spareRows += std::max(jump.rows, 0);
  patch.bytes = 2 * patch.columns * patch.stripBytes() + spareRows * kStripRowBytes;
  return patch;
}

} // namespace tilewright::tt
