#include "passes/rewrite/Windows.h"

#include "passes/rewrite/StoredViews.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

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
  for (OpOperand &operand : product.getInputsMutable()) {
    Access access = Access::of(operand.get());
    access.shape = domain;
    if (&operand == &image) {
      Access padded = Access::identity(access.source);
      padded.shape[axis] = domain[channel];
      guard(padded, axis);
      access.source = buildCopy(builder, location, padded.build(builder, location));
    } else {
      guard(access, channel);
    }
    operand.set(access.build(builder, location));
  }
  product.setDomain(domain);
}

/// Offers that to a convolution with known weights.
bool padsChannels(GenericOp generic, Choices &choices) {
  unsigned channel = generic.getParallelShape().size();
  ArrayRef<int64_t> reduced = generic.getReducedShape();
  if (reduced.size() < 2 || llvm::product_of(reduced.drop_front()) < 2 ||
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
      llvm::any_of(image.guard, moves) || shapeOf(image.source)[axis] != reduced.front() ||
      !choices.decide("channels padded to whole tiles", generic.getLoc(), reduced.front() > kFaceSide))
    return false;
  padChannels(generic, generic->getOpOperand(0), channel, axis);
  return true;
}

/// Whether a tall window skips elements along its innermost axis, at positions that fill half tiles. Its rows are then
/// read one by one, but from a copy only once.
bool stridesOverHalfRows(GenericOp generic) {
  ArrayRef<int64_t> reduced = generic.getReducedShape();
  if (generic.getParallelShape().empty())
    return false;
  unsigned position = generic.getParallelShape().size() - 1;
  return reduced.size() >= 3 && reduced.end()[-2] > 2 && generic.getDomain()[position] % kFaceSide == 0 &&
         llvm::any_of(Access::of(generic.getInputs()[0]).map.getResults(),
                      [&](AffineExpr coordinate) { return coefficientOf(coordinate, position).value_or(0) > 1; });
}

} // namespace

bool sumsWholeTilesLast(GenericOp product) {
  Access image = Access::of(product.getInputs()[0]);
  return image.map.getNumResults() > 0 &&
         simplify(image.map.getResults().back() % kTileSide, {image.shape, image.bounds}) ==
             getAffineDimExpr(image.shape.size() - 1, product.getContext());
}

void storeWindows(GenericOp generic, Choices &choices) {
  if (!generic.isSumOfProducts() || !elementTypeOf(generic.getInputs()[0]).isF32() ||
      (generic.getOperandFormat() && sumsWholeTilesLast(generic)))
    return;
  bool isWide = llvm::any_of(generic.getReducedShape(), [](int64_t extent) { return extent % kFaceSide == 0; }) ||
                padsChannels(generic, choices);
  bool isLikely = !isWide || stridesOverHalfRows(generic);
  ArrayRef<int64_t> domain = generic.getDomain();
  auto parallel = llvm::seq<unsigned>(generic.getParallelShape().size());
  auto reduced = llvm::seq<unsigned>(parallel.size(), domain.size());
  for (OpOperand &operand : generic.getInputsMutable()) {
    Access access = Access::of(operand.get());
    bool isReused = llvm::any_of(parallel, [&](unsigned each) { return domain[each] > 1 && !access.dependsOn(each); });
    if (!isReused || !access.indices.empty() || isConstant(access.source))
      continue;
    for (unsigned axis : llvm::reverse(llvm::seq(access.map.getNumResults()))) {
      auto moves = [&](unsigned dimension) { return coefficientOf(access.map.getResult(axis), dimension) != 0; };
      auto isLinear = [&](unsigned dimension) {
        return coefficientOf(access.map.getResult(axis), dimension).has_value();
      };
      // A heads-first reshape also mixes the two, but leaves an operand whose only sum runs along this axis.
      bool isOnlySum = llvm::none_of(reduced, [&](unsigned each) { return domain[each] > 1 && !moves(each); });
      if (isOnlySum || llvm::none_of(parallel, moves) || llvm::none_of(reduced, moves) ||
          !llvm::all_of(reduced, isLinear))
        continue;
      if (!choices.decide("stored windows", generic.getLoc(), isLikely))
        break;
      OpBuilder builder(generic);
      if (Value stored = throughCopy(builder, generic.getLoc(), access, axis)) {
        Operation *view = operand.get().getDefiningOp();
        operand.set(stored);
        if (view->use_empty())
          view->erase();
      }
      break;
    }
  }
}

} // namespace tilewright::tt
