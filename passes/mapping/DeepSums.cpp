#include "passes/mapping/DeepSums.h"

#include "passes/mapping/Costs.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Of the result, or 0 if this is no product of matrices.
int64_t resultTilesOf(GenericOp generic) {
  Access left = Access::of(generic.getInputs()[0]), right = Access::of(generic.getInputs()[1]);
  int64_t batches = 1, rows = 1, columns = 1;
  for (auto [dimension, extent] : llvm::enumerate(generic.getParallelShape()))
    (!left.dependsOn(dimension) ? columns : right.dependsOn(dimension) ? batches : rows) *= extent;
  return rows * columns == 1 ? 0 : batches * tilesAlong(rows) * tilesAlong(columns);
}

int64_t bestPartsOf(GenericOp generic) {
  int64_t results = resultTilesOf(generic), steps = llvm::product_of(generic.getReducedShape()) / kTileSide;
  bool slides = generic.getReduced() > 1;
  int64_t divisible = slides ? generic.getReducedShape().front() : steps;
  bool onMatrixUnit = generic.getFactorFormat().has_value();
  // With few results, each product unpacks both its tiles.
  int64_t productCycles = onMatrixUnit ? (slides ? 6 : 2) * kMatrixProductCycles : kVectorProductCycles;
  int64_t best = 1, bestCycles = steps * productCycles;
  for (int64_t parts = 2; results > 0 && parts * results <= workersOf(generic); ++parts)
    if (int64_t cycles = steps / parts * productCycles + kStageCycles + parts * 3 * kTileMoveCycles;
        divisible % parts == 0 && cycles < bestCycles)
      std::tie(best, bestCycles) = std::pair(parts, cycles);
  return best;
}

/// As a convolution does that has its channels last. In any other, a cut could part the channels of a tile.
bool sumsWholeTilesLast(GenericOp product) {
  Access image = Access::of(product.getInputs()[0]);
  return image.map.getNumResults() > 0 &&
         simplify(image.map.getResults().back() % kTileSide, {image.shape, image.bounds}) ==
             getAffineDimExpr(image.shape.size() - 1, product.getContext());
}

/// Cuts the outermost reduced dimension into `parts`: each a stretch of it, or every so many elements.
void split(GenericOp generic, int64_t parts, bool interleaves) {
  OpBuilder builder(generic);
  MLIRContext *context = builder.getContext();
  Location location = generic.getLoc();
  Shape domain(generic.getDomain());
  size_t cut = generic.getParallelShape().size() + 1;
  domain[cut - 1] /= parts;
  domain.insert(domain.begin(), parts);
  SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), context);
  index[cut] = interleaves ? index[cut] * parts + index.front() : index[cut] + index.front() * domain[cut];
  AffineMap toWhole = AffineMap::get(domain.size(), 0, ArrayRef(index).drop_front(), context);
  auto inputs = llvm::map_to_vector(generic.getInputs(), [&](Value input) {
    return Access::of(input).reindexed(toWhole, domain).build(builder, location);
  });
  GenericOp partial = buildGeneric(
      builder, location, domain, inputs, copyOf(generic.getBody()),
      {static_cast<int64_t>(generic.getReduced()), generic.getIdentities()->getValue(), copyOf(generic.getCombiner())});
  multiplyLike(partial, generic);

  Shape summed(generic.getParallelShape());
  summed.push_back(parts);
  index = dimensionsUpTo(summed.size(), context);
  std::rotate(index.begin(), index.end() - 1, index.end());
  AffineMap partLast = AffineMap::get(summed.size(), 0, index, context);
  auto terms = llvm::map_to_vector(
      partial.getResults(), [&](Value result) { return buildView(builder, location, result, partLast, summed); });
  auto unchanged = [](OpBuilder &, ValueRange values) { return llvm::to_vector(values); };
  auto epilogue = copyOf(generic.getEpilogue());
  GenericOp total =
      buildGeneric(builder, location, summed, terms, unchanged,
                   {1, generic.getIdentities()->getValue(), copyOf(generic.getCombiner()), generic.getEpilogueInputs(),
                    generic.getEpilogue().empty() ? nullptr : ScalarBuilder(epilogue)});
  roundLike(total, generic);
  generic->replaceAllUsesWith(total);
  generic.erase();
}

/// A result takes one row or column of each tile, so a few leave the tiles nearly empty.
void splitNarrowReduction(GenericOp generic) {
  // Cutting a line into rows may move its elements, so that needs more of them to pay.
  constexpr int64_t kMostResults = 8, kFewestTerms = 16 * kTileElements, kShortestLine = 128 * kTileElements;
  ArrayRef<int64_t> reduced = generic.getReducedShape();
  int64_t results = llvm::product_of(generic.getParallelShape()), terms = llvm::product_of(reduced);
  if (generic.getRanks() || results > kMostResults || terms < kFewestTerms)
    return;
  if (reduced.front() > 1 && terms / reduced.front() >= kTileSide)
    split(generic, reduced.front(), /*interleaves=*/false);
  else if (results == 1 && reduced.front() >= kShortestLine && reduced.front() % kTileSide == 0)
    split(generic, kTileSide, /*interleaves=*/true);
}

} // namespace

void splitDeepSum(GenericOp generic) {
  if (!generic.isSumOfProducts())
    return splitNarrowReduction(generic);
  if (generic.getDomain().back() % kTileSide != 0 || (generic.getReduced() > 1 && !sumsWholeTilesLast(generic)))
    return;
  if (int64_t parts = bestPartsOf(generic); parts > 1)
    split(generic, parts, /*interleaves=*/false);
}

} // namespace tilewright::tt
