#include "passes/rewrite/DeepSums.h"

#include "passes/rewrite/Windows.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/SharedWeights.h"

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

/// The likeliest few counts of parts, the likeliest first. 1 is among them.
SmallVector<int64_t> partsToTry(GenericOp generic, const Estimates &estimates) {
  constexpr size_t kMostTried = 3;
  int64_t results = resultTilesOf(generic), steps = tilesAlong(llvm::product_of(generic.getReducedShape()));
  bool slides = generic.getReduced() > 1;
  // With few results, each product unpacks both its tiles, and measures the left one.
  int64_t productCycles =
      !generic.getOperandFormat()
          ? estimates.vectorProduct
          : estimates.matrixProduct + estimates.cyclesOf(slides ? ReadKind::Transposed : ReadKind::Whole);
  SmallVector<std::pair<int64_t, int64_t>> priced;
  // More parts than fill the workers can still spread the products more evenly.
  int64_t workers = estimates.chip.workers();
  auto turnsFor = [&](int64_t parts) { return llvm::divideCeilSigned(parts * results, workers); };
  int64_t unsplit = turnsFor(1) * steps * productCycles;
  for (int64_t parts = 2; results > 0 && parts <= std::min(steps, workers); ++parts) {
    int64_t each = llvm::divideCeilSigned(steps, parts);
    int64_t cycles = turnsFor(parts) * each * productCycles + estimates.region +
                     turnsFor(1) * parts * 3 * estimates.tileMove +
                     (steps % parts == 0 || slides ? 0 : estimates.region);
    if ((slides ? generic.getReducedShape().front() % parts == 0 : (parts - 1) * each < steps) &&
        (turnsFor(parts) == 1 || cycles < unsplit))
      priced.emplace_back(cycles, parts);
  }
  llvm::sort(priced);
  priced.truncate(std::min(priced.size(), kMostTried - 1));
  priced.emplace_back(unsplit, 1);
  llvm::sort(priced);
  return llvm::to_vector(llvm::make_second_range(priced));
}

/// Lengthens a product's only sum to `length`, with zeros.
void lengthen(GenericOp product, int64_t length) {
  OpBuilder builder(product);
  Shape domain(product.getDomain());
  auto padded = [&](Access access, int64_t to) {
    if (int64_t end = std::exchange(access.shape.back(), to); end < to) {
      access.guard.push_back(end - 1 - builder.getAffineDimExpr(access.shape.size() - 1));
      access.fill = builder.getZeroAttr(elementTypeOf(access.source));
    }
    return access;
  };
  for (OpOperand &operand : product.getInputsMutable()) {
    Access access = Access::of(operand.get());
    // Only whole tiles of zeros are cheap to read.
    if (domain.back() % kTileSide != 0 && !isConstant(access.source)) {
      auto [distinct, expansion] = withoutRepeats(access);
      access.shape.back() = tilesAlong(domain.back()) * kTileSide;
      Value copy =
          buildCopy(builder, product.getLoc(), padded(distinct, access.shape.back()).build(builder, product.getLoc()));
      access = {copy, access.shape, expansion};
    }
    operand.set(padded(access, length).build(builder, product.getLoc()));
  }
  domain.back() = length;
  product.setDomain(domain);
}

bool canBeLengthened(GenericOp product) {
  return product.getReduced() == 1 && llvm::all_of(product.getInputs(), [](Value input) {
           Access access = Access::of(input);
           return access.isPlain() && access.dependsOn(access.shape.size() - 1);
         });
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
void splitNarrowReduction(GenericOp generic, Choices &choices) {
  ArrayRef<int64_t> reduced = generic.getReducedShape();
  int64_t results = llvm::product_of(generic.getParallelShape()), terms = llvm::product_of(reduced);
  if (generic.getTopK() || 2 * results > kTileSide || terms <= kTileElements)
    return;
  bool hasLines = reduced.front() > 1 && terms / reduced.front() >= kTileSide;
  if (!hasLines && reduced.front() % kTileSide != 0)
    return;
  const Estimates &estimates = choices.estimates;
  int64_t whole = tilesAlong(terms) / estimates.chip.workers() * 2 * estimates.tileMove;
  // Cutting a line into rows may move its elements.
  if (choices.decide("reduction in two steps", generic.getLoc(),
                     hasLines ? 2 * whole > estimates.region : results == 1 && whole > 4 * estimates.region))
    split(generic, hasLines ? reduced.front() : kTileSide, /*interleaves=*/!hasLines);
}

} // namespace

void splitDeepSum(GenericOp generic, Choices &choices) {
  if (!generic.isSumOfProducts())
    return splitNarrowReduction(generic, choices);
  if (generic.getSelects() || llvm::any_of(generic.getInputs(), isStoredOnce))
    return;
  int64_t length = generic.getDomain().back();
  if (!canBeLengthened(generic) &&
      (length % kTileSide != 0 || (generic.getReduced() > 1 && !sumsWholeTilesLast(generic))))
    return;
  SmallVector<int64_t> counts = partsToTry(generic, choices.estimates);
  auto isEven = [&](int64_t parts) {
    return generic.getReduced() > 1 || parts == 1 || length % (parts * kTileSide) == 0;
  };
  llvm::erase_if(counts, [&](int64_t parts) { return !isEven(parts) && !canBeLengthened(generic); });
  std::vector<std::string> names;
  for (int64_t count : counts)
    names.push_back(std::to_string(count));
  int64_t parts = counts[choices.choose("parts of a sum", generic.getLoc(), names)];
  // A product's own reader clears padding slowly, and cannot clear that of a transposed tile.
  bool isRagged = length % kTileSide != 0 && generic.getOperandFormat();
  if (!isEven(parts) ||
      (parts == 1 && isRagged && choices.decide("sum padded to whole tiles", generic.getLoc(), false)))
    lengthen(generic, static_cast<int64_t>(llvm::alignTo(length, parts * kTileSide)));
  if (parts > 1)
    split(generic, parts, /*interleaves=*/false);
}

} // namespace tilewright::tt
