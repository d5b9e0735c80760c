#include "passes/rewrite/SelectingProducts.h"

#include "passes/front/Emitter.h"
#include "passes/rewrite/Domains.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The matrix grows with the square of the axis, and so does the work.
constexpr int64_t kMostMatrixElements = 1 << 21;

/// Where each step of one dimension of a view lies along an axis of the source that nothing else moves.
struct Pattern {
  unsigned dimension;
  SmallVector<int64_t> places;
  bool isLookedUp;
};

std::optional<Pattern> patternAlong(const Access &access, unsigned axis) {
  AffineExpr coordinate = access.map.getResult(axis);
  bool isLookedUp = !access.indices.empty() && coordinate.isFunctionOfSymbol(0);
  auto moving = llvm::filter_to_vector(llvm::seq<unsigned>(access.shape.size()), [&](unsigned dimension) {
    return coordinate.isFunctionOfDim(dimension) || (isLookedUp && access.indices[0].dependsOn(dimension));
  });
  if (moving.size() != 1 || (!isLookedUp && coefficientOf(coordinate, moving[0]) == 1))
    return std::nullopt;
  Pattern pattern{moving[0], {}, isLookedUp};
  bool movesIndices = !access.indices.empty() && access.indices[0].dependsOn(pattern.dimension);
  auto follows = [&](AffineExpr each) {
    return each.isFunctionOfDim(pattern.dimension) || (movesIndices && each.isFunctionOfSymbol(0));
  };
  int64_t from = shapeOf(access.source)[axis], to = access.shape[pattern.dimension];
  if (llvm::count_if(access.map.getResults(), follows) != 1 || isLookedUp != movesIndices || from < 2 ||
      from * to > kMostMatrixElements)
    return std::nullopt;
  std::optional<ConstantData> indices;
  if (isLookedUp && !(indices = ConstantData::of(withoutRepeats(access.indices[0]).first)))
    return std::nullopt;
  Shape point(access.shape.size(), 0), symbols(access.indices.size(), 0);
  for (int64_t &step = point[pattern.dimension]; step < to; ++step) {
    if (indices) {
      // A bad index must still fail the call.
      int64_t index = llvm::SignExtend64(indices->bitsAt(step), indices->type().getElementTypeBitWidth());
      if (index < -access.bounds[0] || index >= access.bounds[0])
        return std::nullopt;
      symbols[0] = llvm::mod(index, access.bounds[0]);
    }
    pattern.places.push_back(evaluate(coordinate, point, symbols));
  }
  return pattern;
}

/// `source` with the elements at `places` along `axis`.
Value buildSelection(const Emitter &emit, Value source, unsigned axis, ArrayRef<int64_t> places) {
  Shape domain(shapeOf(source));
  int64_t from = std::exchange(domain[axis], std::ssize(places));
  std::vector<float> ones(from * places.size());
  for (auto [column, place] : llvm::enumerate(places))
    ones[place * places.size() + column] = 1;
  Value matrix = emit.constant(
      DenseElementsAttr::get(RankedTensorType::get({from, domain[axis]}, elementTypeOf(source)), ArrayRef(ones)));
  domain.push_back(from);
  Index index = emit.dimensions(domain.size());
  AffineExpr term = index.pop_back_val(), place = std::exchange(index[axis], term);
  Value selected = emit.reduce({emit.view(source, domain, index), emit.view(matrix, domain, {term, place})},
                               [](Scalars x) { return x[0] * x[1]; }, {"sum", 1});
  auto product = selected.getDefiningOp<GenericOp>();
  product.setOperandFormat(Format::BF16);
  product.setSelects(true);
  holdLike(selected, source);
  return selected;
}

} // namespace

void selectByProduct(ViewOp view, Choices &choices) {
  Access access = Access::of(view);
  // A product reads the strides of its windows by other means.
  auto isProduct = [](OpOperand *read) { return cast<GenericOp>(read->getOwner()).isSumOfProducts(); };
  if (view->use_empty() || !access.guard.empty() || access.indices.size() > 1 || !isRounded(access.source) ||
      isConstant(access.source) || access.source.getDefiningOp<ViewOp>() || typeOf(view).getNumElements() == 0 ||
      llvm::any_of(readersOf(view), isProduct))
    return;
  OpBuilder builder(view);
  Value source = access.source;
  for (unsigned axis : llvm::reverse(llvm::seq(access.map.getNumResults()))) {
    std::optional<Pattern> pattern = patternAlong(access, axis);
    if (!pattern)
      continue;
    const Estimates &estimates = choices.estimates;
    bool isLikely = pattern->isLookedUp &&
                    tilesAlong(shapeOf(source)[axis]) * estimates.matrixProduct < estimates.cyclesOf(ReadKind::Runs);
    if (!choices.decide("selecting product", view.getLoc(), isLikely))
      continue;
    access.source = buildSelection(Emitter(builder, view.getLoc()), access.source, axis, pattern->places);
    SmallVector<AffineExpr> index(access.map.getResults());
    index[axis] = builder.getAffineDimExpr(pattern->dimension);
    if (pattern->isLookedUp) {
      access.indices.clear();
      access.bounds.clear();
    }
    access.map = AffineMap::get(access.shape.size(), access.indices.size(), index, builder.getContext());
  }
  if (access.source == source)
    return;
  Value selected = access.build(builder, view.getLoc());
  // The product has stored what a copy of the view would.
  for (Operation *user : llvm::to_vector(view->getUsers()))
    if (auto copy = dyn_cast<GenericOp>(user);
        copy && access.isIdentity() && !copy.isReduction() && copy->getNumOperands() == 1 &&
        copy.getNumResults() == 1 && isRounded(copy.getResult(0)) && isa<YieldOp>(copy.getBody().front().front())) {
      copy.getResult(0).replaceAllUsesWith(selected);
      copy.erase();
    }
  view.replaceAllUsesWith(selected);
  view.erase();
}

} // namespace tilewright::tt
