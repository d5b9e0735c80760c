#include "passes/mapping/Windows.h"

#include "passes/mapping/TileAccess.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The same elements, read from a copy in which the dimensions that source coordinate `axis` depends on replace that
/// axis. Null if something else depends on them too.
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

/// A reshape that cuts rows shorter takes the quotient of a dimension for the source's row, and the remainder towards
/// its column. As two dimensions, these come apart.
Value throughSplitCopy(OpBuilder &builder, Location location, const Access &access) {
  std::optional<std::pair<unsigned, int64_t>> cut;
  access.map.getResults().back().walk([&](AffineExpr part) {
    auto remainder = dyn_cast<AffineBinaryOpExpr>(part);
    if (part.getKind() == AffineExprKind::Mod && isa<AffineDimExpr>(remainder.getLHS()))
      cut = {cast<AffineDimExpr>(remainder.getLHS()).getPosition(),
             cast<AffineConstantExpr>(remainder.getRHS()).getValue()};
  });
  if (!cut || access.shape[cut->first] % cut->second != 0)
    return nullptr;
  Shape split = access.shape;
  split[cut->first] /= cut->second;
  split.insert(split.begin() + cut->first + 1, cut->second);
  MLIRContext *context = builder.getContext();
  Value stored = throughCopy(builder, location, access.reindexed(reshapeMap(split, access.shape, context), split),
                             access.map.getNumResults() - 1);
  if (!stored)
    return nullptr;
  Value joined =
      Access::of(stored).reindexed(reshapeMap(access.shape, split, context), access.shape).build(builder, location);
  if (auto view = stored.getDefiningOp<ViewOp>(); view && view->use_empty())
    view.erase();
  return joined;
}

/// Lengthens the sum's dimension `channel` to whole tiles, where a copy of `image` has zeros.
void padChannels(GenericOp product, OpOperand &image, unsigned channel, unsigned axis) {
  OpBuilder builder(product);
  Location location = product.getLoc();
  Shape domain(product.getDomain());
  int64_t channels = std::exchange(domain[channel], llvm::alignTo(domain[channel], kTileSide));
  auto guard = [&](Access &access, unsigned dimension) {
    access.guard.push_back(channels - 1 - builder.getAffineDimExpr(dimension));
    access.fill = builder.getF32FloatAttr(0);
  };
  for (OpOperand &factor : product.getInputsMutable()) {
    Access access = Access::of(factor.get());
    access.shape = domain;
    if (&factor == &image) {
      Access padded = Access::identity(access.source);
      padded.shape[axis] = domain[channel];
      guard(padded, axis);
      access.source = buildCopy(builder, location, padded.build(builder, location));
    } else {
      guard(access, channel);
    }
    factor.set(access.build(builder, location));
  }
  product.setDomain(domain);
}

/// Does so for a convolution with known weights, whose channels fill most of a tile at least.
bool padsChannels(GenericOp generic) {
  constexpr int64_t kFewestChannels = 20;
  unsigned channel = generic.getParallelShape().size();
  ArrayRef<int64_t> reduced = generic.getReducedShape();
  if (reduced.size() < 2 || reduced.front() < kFewestChannels || llvm::product_of(reduced.drop_front()) < 2 ||
      llvm::product_of(reduced.drop_front()) > reduced.front())
    return false;
  Access image = Access::of(generic.getInputs()[0]), weights = Access::of(generic.getInputs()[1]);
  AffineExpr counter = getAffineDimExpr(channel, generic.getContext());
  auto moves = [&](AffineExpr expression) { return expression.isFunctionOfDim(channel); };
  auto isFilledWithZero = [](const Access &access) {
    return access.indices.empty() && (access.guard.empty() || bitsOf(access.fill) == 0);
  };
  ArrayRef<AffineExpr> index = image.map.getResults();
  unsigned axis = llvm::find(index, counter) - index.begin();
  if (!isConstant(weights.source) || isConstant(image.source) || !isFilledWithZero(image) ||
      !isFilledWithZero(weights) || axis == index.size() || llvm::count_if(index, moves) != 1 ||
      llvm::any_of(image.guard, moves) || shapeOf(image.source)[axis] != reduced.front())
    return false;
  padChannels(generic, generic->getOpOperand(0), channel, axis);
  return true;
}

} // namespace

bool slidesOverBatches(func::FuncOp function) {
  constexpr int64_t kBatchUnit = 8, kFewestProducts = 3;
  auto slides = [](GenericOp generic) {
    // A convolution's parallel dimensions are images, filters and two positions at least.
    return generic.isSumOfProducts() && generic.getParallelShape().size() >= 4 &&
           generic.getDomain().front() % kBatchUnit == 0 &&
           llvm::count_if(generic.getReducedShape(), [](int64_t extent) { return extent > 1; }) >= 3;
  };
  return llvm::count_if(function.getOps<GenericOp>(), slides) >= kFewestProducts;
}

GenericOp storeView(OpOperand &operand) {
  constexpr int64_t kFewestElements = 512, kLargestGrowth = 16;
  Access access = Access::of(operand.get());
  ArrayRef<int64_t> source = shapeOf(access.source);
  int64_t distinct = 1;
  for (auto [dimension, extent] : llvm::enumerate(access.shape))
    distinct *= access.dependsOn(dimension) ? extent : 1;
  if (access.isIdentity() || source.empty() || distinct < kFewestElements ||
      distinct > kLargestGrowth * typeOf(access.source).getNumElements())
    return nullptr;
  OpBuilder builder(operand.getOwner());
  Location location = operand.getOwner()->getLoc();
  AffineExpr last = access.map.getResults().back();
  bool movesLast = access.indices.empty() && !isa<AffineDimExpr, AffineConstantExpr>(last);
  Value stored = movesLast ? throughCopy(builder, location, access, source.size() - 1) : nullptr;
  if (!stored && movesLast)
    stored = throughSplitCopy(builder, location, access);
  if (!stored && distinct == llvm::product_of(access.shape))
    stored = buildCopy(builder, location, operand.get());
  if (!stored)
    return nullptr;
  operand.set(stored);
  return Access::of(stored).source.getDefiningOp<GenericOp>();
}

void storeNarrowWindows(GenericOp generic) {
  if (!generic.isSumOfProducts() || !elementTypeOf(generic.getInputs()[0]).isF32() ||
      llvm::any_of(generic.getReducedShape(), [](int64_t extent) { return extent % kFaceSide == 0; }) ||
      padsChannels(generic))
    return;
  ArrayRef<int64_t> domain = generic.getDomain();
  auto parallel = llvm::seq<unsigned>(generic.getParallelShape().size());
  auto reduced = llvm::seq<unsigned>(parallel.size(), domain.size());
  for (OpOperand &factor : generic.getInputsMutable()) {
    Access access = Access::of(factor.get());
    bool isReused = llvm::any_of(parallel, [&](unsigned each) { return domain[each] > 1 && !access.dependsOn(each); });
    if (!isReused || !access.indices.empty() || isConstant(access.source))
      continue;
    for (unsigned axis : llvm::reverse(llvm::seq(access.map.getNumResults()))) {
      auto moves = [&](unsigned dimension) { return coefficientOf(access.map.getResult(axis), dimension) != 0; };
      auto isLinear = [&](unsigned dimension) {
        return coefficientOf(access.map.getResult(axis), dimension).has_value();
      };
      // A heads-first reshape also mixes the two, but leaves a factor whose only sum runs along this axis.
      bool isOnlySum = llvm::none_of(reduced, [&](unsigned each) { return domain[each] > 1 && !moves(each); });
      if (isOnlySum || llvm::none_of(parallel, moves) || llvm::none_of(reduced, moves) ||
          !llvm::all_of(reduced, isLinear))
        continue;
      OpBuilder builder(generic);
      if (Value stored = throughCopy(builder, generic.getLoc(), access, axis)) {
        Operation *view = factor.get().getDefiningOp();
        factor.set(stored);
        if (view->use_empty())
          view->erase();
      }
      break;
    }
  }
}

} // namespace tilewright::tt
