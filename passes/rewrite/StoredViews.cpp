#include "passes/rewrite/StoredViews.h"

#include "tilewright/tt/Index.h"
#include "tilewright/tt/TileAccess.h"

#include <numeric>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The search over a copy's geometries grows with the fourth power of its rank.
constexpr size_t kMostDimensions = 8;

/// The source of `access`, with each axis but the last cut in two where a dimension strides along it.
Shape splitAtStrides(const Access &access) {
  Shape split;
  for (auto [axis, coordinate, extent] : llvm::enumerate(access.map.getResults(), shapeOf(access.source))) {
    int64_t stride = 1;
    for (unsigned dimension = 0; dimension < access.shape.size() && axis + 1 < access.map.getNumResults(); ++dimension)
      if (int64_t step = coefficientOf(coordinate, dimension).value_or(0);
          step > stride && step < extent && extent % step == 0)
        stride = step;
    split.append({extent / stride, stride});
  }
  llvm::erase(split, 1);
  return split;
}

/// A reshape moves columns, which only a transpose can do in bulk, and that needs some dimension to lie along the rows
/// before and along the columns after. Splitting both shapes where they agree brings such a dimension out. Where both
/// rows and columns interleave, as in a pixel shuffle, a further copy that `rejoins` the shape takes the second.
Value throughSplitCopies(OpBuilder &builder, Location location, const Access &access, bool rejoins) {
  MLIRContext *context = builder.getContext();
  auto [distinct, expansion] = withoutRepeats(access);
  Shape split;
  for (auto [dimension, extent] : llvm::enumerate(distinct.shape)) {
    int64_t period = periodOf(distinct, dimension);
    split.append({extent / period, period});
  }
  llvm::erase(split, 1);
  if (split.size() > kMostDimensions)
    split = distinct.shape;
  Access copied = distinct.reindexed(reshapeMap(split, distinct.shape, context), split);

  ArrayRef<int64_t> source = shapeOf(access.source);
  if (Shape strided = splitAtStrides(copied);
      std::ssize(strided) > std::ssize(source) - llvm::count(source, 1) && strided.size() <= kMostDimensions) {
    Value recut = buildView(builder, location, access.source, reshapeMap(strided, source, context), strided);
    copied = copied.rebased(buildCopy(builder, location, recut), reshapeMap(source, strided, context));
  }
  Value stored = buildView(builder, location, buildCopy(builder, location, copied.build(builder, location)),
                           reshapeMap(distinct.shape, split, context), distinct.shape);
  return buildView(builder, location, rejoins ? buildCopy(builder, location, stored) : stored, expansion, access.shape);
}

} // namespace

int64_t periodOf(const Access &access, unsigned dimension) {
  int64_t period = 1, extent = access.shape[dimension];
  for (AffineExpr coordinate : access.map.getResults())
    coordinate.walk([&](AffineExpr part) {
      if (part.getKind() != AffineExprKind::Mod && part.getKind() != AffineExprKind::FloorDiv)
        return;
      auto division = cast<AffineBinaryOpExpr>(part);
      int64_t divisor = cast<AffineConstantExpr>(division.getRHS()).getValue();
      int64_t step = coefficientOf(division.getLHS(), dimension).value_or(0);
      if (int64_t longer = std::lcm(period, divisor / std::gcd(step, divisor)); longer < extent && extent % longer == 0)
        period = longer;
    });
  return period;
}

void storeNestedViews(func::FuncOp function) {
  for (ViewOp view : llvm::to_vector(function.getOps<ViewOp>())) {
    if (llvm::none_of(view->getOperands(), [](Value operand) { return operand.getDefiningOp<ViewOp>(); }))
      continue;
    OpBuilder builder(view);
    Access access = Access::of(view);
    auto store = [&](Access &part) {
      if (!part.source.getDefiningOp<ViewOp>())
        return;
      auto [distinct, expansion] = withoutRepeats(Access::of(part.source));
      part = part.rebased(buildCopy(builder, view.getLoc(), distinct.build(builder, view.getLoc())), expansion);
    };
    store(access);
    llvm::for_each(access.indices, store);
    view.replaceAllUsesWith(access.build(builder, view.getLoc()));
    view.erase();
  }
}

void storeGather(ViewOp view, Choices &choices) {
  Access access = Access::of(view);
  int64_t readers = llvm::count_if(view->getUsers(), llvm::IsaPred<GenericOp>);
  if (access.indices.empty() || readers == 0 || !choices.decide("stored gather", view.getLoc(), readers > 1))
    return;
  OpBuilder builder(view);
  Location location = view.getLoc();
  auto [distinct, expansion] = withoutRepeats(access);
  Value copy = buildCopy(builder, location, distinct.build(builder, location));
  view.replaceAllUsesWith(buildView(builder, location, copy, expansion, access.shape));
  view.erase();
}

Value throughCopy(OpBuilder &builder, Location location, const Access &access, unsigned axis) {
  AffineExpr window = access.map.getResult(axis);
  auto isSliding = [&](unsigned dimension) { return window.isFunctionOfDim(dimension); };
  auto dimensions = llvm::seq<unsigned>(access.shape.size());
  auto involves = [&](AffineExpr expression, bool sliding) {
    return llvm::any_of(dimensions,
                        [&](unsigned each) { return isSliding(each) == sliding && expression.isFunctionOfDim(each); });
  };
  Access inner{access.source}, outer{nullptr, access.shape};
  SmallVector<AffineExpr> innerIndex, outerIndex, toInner(access.shape.size(), builder.getAffineConstantExpr(0));
  auto addDimension = [&](int64_t extent, AffineExpr coordinate) {
    inner.shape.push_back(extent);
    outerIndex.push_back(coordinate);
    return builder.getAffineDimExpr(inner.shape.size() - 1);
  };
  for (auto [position, coordinate, extent] : llvm::enumerate(access.map.getResults(), shapeOf(access.source))) {
    if (position == axis)
      continue;
    if (involves(coordinate, true))
      return nullptr;
    innerIndex.push_back(addDimension(extent, coordinate));
  }
  for (unsigned dimension : llvm::make_filter_range(dimensions, isSliding))
    toInner[dimension] = addDimension(access.shape[dimension], builder.getAffineDimExpr(dimension));
  innerIndex.insert(innerIndex.begin() + axis, window.replaceDims(toInner));
  for (AffineExpr condition : access.guard) {
    bool isInner = involves(condition, true);
    if (isInner && involves(condition, false))
      return nullptr;
    Access &guarded = isInner ? inner : outer;
    guarded.guard.push_back(isInner ? condition.replaceDims(toInner) : condition);
    guarded.fill = access.fill;
  }
  // The outer guard might be all that keeps the window inside its source.
  Range range = rangeOf(window, {access.shape});
  if (inner.guard.empty() && (range.lowest < 0 || range.highest >= shapeOf(access.source)[axis]))
    return nullptr;
  inner.map = AffineMap::get(inner.shape.size(), 0, innerIndex, builder.getContext());
  outer.map = AffineMap::get(outer.shape.size(), 0, outerIndex, builder.getContext());
  outer.source = buildCopy(builder, location, inner.build(builder, location));
  return outer.build(builder, location);
}

bool gathersAcrossBatches(const Access &access, Location location, Choices &choices) {
  ArrayRef<AffineExpr> coordinates = access.map.getResults();
  if (coordinates.size() < 3 || !isa<AffineSymbolExpr>(coordinates.back()))
    return false;
  auto varying = llvm::filter_to_vector(coordinates.drop_back(), std::not_fn(llvm::IsaPred<AffineConstantExpr>));
  int64_t batches = 1;
  for (auto [dimension, extent] : llvm::enumerate(access.shape)) {
    auto varies = [number = dimension](const Access &index) { return index.dependsOn(number); };
    if (extent == 1 || llvm::any_of(access.indices, varies))
      continue;
    if (varying.empty() || varying.back().isFunctionOfDim(dimension))
      return false;
    batches *= extent;
  }
  // Turning the source takes time too, and more if few batches leave its tiles hollow.
  const Estimates &estimates = choices.estimates;
  int64_t turning = estimates.region * estimates.chip.workers() + typeOf(access.source).getNumElements() /
                                                                      (kTileSide * std::min(batches, kTileSide)) *
                                                                      estimates.cyclesOf(ReadKind::Runs);
  return batches > 1 && choices.decide("gather across batches", location,
                                       turning < llvm::product_of(access.shape) *
                                                     estimates.cyclesOf(ReadKind::Elements) / kTileElements);
}

Value storeView(Value view, GenericOp reader, Choices &choices) {
  constexpr int64_t kLargestGrowth = 16;
  Access access = Access::of(view);
  ArrayRef<int64_t> source = shapeOf(access.source);
  int64_t distinct = llvm::product_of(withoutRepeats(access).first.shape);
  int64_t given = typeOf(access.source).getNumElements();
  for (const Access &index : access.indices)
    given = std::max(given, typeOf(index.source).getNumElements() * llvm::product_of(source.take_back()));
  if (access.isIdentity() || source.empty() || (reader.isReduction() && distinct > kLargestGrowth * given))
    return nullptr;
  const Estimates &estimates = choices.estimates;
  auto dimensions = llvm::seq<unsigned>(access.shape.size());
  auto interleaves = [&](unsigned each) { return periodOf(access, each) > 1; };
  // Each of the few copies that it takes costs a region.
  std::vector<std::string> options{"no", "yes"};
  if (llvm::count_if(dimensions, interleaves) > 1)
    options.emplace_back("twice");
  if (distinct * estimates.cyclesOf(ReadKind::Elements) / kTileElements > 4 * estimates.region)
    std::ranges::reverse(options);
  std::string answer = options[choices.choose("stored view", view.getLoc(), options)];
  if (answer == "no")
    return nullptr;
  OpBuilder builder(view.getDefiningOp());
  AffineExpr last = access.map.getResults().back();
  bool isReshaped = llvm::count_if(dimensions, [&](unsigned each) { return last.isFunctionOfDim(each); }) > 1 &&
                    llvm::any_of(dimensions, interleaves);
  bool slides = access.indices.empty() && !isa<AffineDimExpr, AffineConstantExpr>(last) && !isReshaped;
  Value stored = slides ? throughCopy(builder, view.getLoc(), access, source.size() - 1) : nullptr;
  return stored ? stored : throughSplitCopies(builder, view.getLoc(), access, answer == "twice");
}

} // namespace tilewright::tt
