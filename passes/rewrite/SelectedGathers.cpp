#include "passes/rewrite/SelectedGathers.h"

#include "passes/front/Decompose.h"
#include "tilewright/tt/Precision.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

int64_t cyclesByReader(const Access &access, const Estimates &estimates) {
  // Elements that share their index can be laid side by side, and read as a run.
  int64_t alike = 1, elements = llvm::product_of(access.shape);
  for (auto [dimension, extent] : llvm::enumerate(access.shape))
    alike *= access.indices.front().dependsOn(dimension) ? 1 : extent;
  int64_t reads = llvm::divideCeilSigned(elements, std::min(alike, kTileSide));
  return std::max(reads / estimates.chip.workers(), std::min(reads, kTileSide)) * estimates.latency / 2;
}

double cyclesBySelection(const Access &access, const Estimates &estimates) {
  constexpr int64_t kInstructions = 8, kRegions = 3;
  double steps = static_cast<double>(llvm::product_of(access.shape)) * static_cast<double>(access.bounds.front()) /
                 static_cast<double>(kTileElements * estimates.chip.workers());
  return std::ceil(steps) * static_cast<double>(kInstructions * kTileSide + 2 * estimates.tileMove) +
         static_cast<double>(kRegions * estimates.region);
}

/// Whether a bad index is among `indices`, of which the call then fails. Only the worst is looked at by a reader.
Value hasFault(OpBuilder &builder, Location location, Value indices, int64_t bound) {
  Emitter emit(builder, location, /*isUnsigned=*/true);
  Value worst = emit.reduce(indices, [&](Scalars x) { return x[0] + bound; },
                            {"max", shapeOf(indices).size(), [&](Scalars x) { return x[0] - bound; }});
  return emit.map({}, checkedIndices(emit, worst, bound), [&](Scalars x) { return x[0] >= bound; });
}

} // namespace

void selectGather(ViewOp view, Choices &choices) {
  Access whole = Access::of(view);
  if (whole.indices.size() != 1 || !whole.guard.empty() || view->use_empty() || whole.source.getDefiningOp<ViewOp>())
    return;
  auto [access, expansion] = withoutRepeats(whole);
  Location location = whole.gatherLocation;
  auto byReader = static_cast<double>(cyclesByReader(access, choices.estimates));
  double bySelection = cyclesBySelection(access, choices.estimates);
  // A check of indices gathers from an iota, whose elements are their positions.
  bool isCheck = access.source.getDefiningOp<IotaOp>() && !access.source.getDefiningOp<IotaOp>().getSteps() &&
                 isa<AffineSymbolExpr>(access.map.getResult(0));
  if (isCheck)
    bySelection = static_cast<double>(3 * choices.estimates.region);
  if (bySelection > kLargestMisestimate * byReader || llvm::product_of(access.shape) == 1 ||
      !choices.decide("gather by selection", view.getLoc(), bySelection < byReader))
    return;

  OpBuilder builder(view);
  Emitter emit(builder, location);
  int64_t bound = access.bounds.front();
  Value indices = withoutRepeats(access.indices.front()).first.build(builder, location);
  // The fault is never seen, but what depends on it cannot be left out.
  Value places = emit.map(shapeOf(indices), {indices, hasFault(builder, location, indices, bound)},
                          [&](Scalars x) { return (x[1] | (x[0] < 0)).select(x[0] + bound, x[0]); });
  Value selected = emit.broadcast(places, access.shape);
  if (!isCheck) {
    size_t rank = access.shape.size();
    Shape domain = extendedBy(access.shape, bound);
    AffineMap map = access.map.replaceDimsAndSymbols({}, builder.getAffineDimExpr(rank), rank + 1, 0);
    Type element = elementTypeOf(view), word = builder.getIntegerType(element.getIntOrFloatBitWidth());
    auto body = [&](OpBuilder &inner, ValueRange arguments) -> SmallVector<Value> {
      SmallVector<Scalar> x = emit.scalars(inner, arguments);
      return {(x[1] == x[2]).select(x[0].bitcast(word), 0).value()};
    };
    auto combiner = [](OpBuilder &inner, ValueRange arguments) -> SmallVector<Value> {
      return {(Scalar(inner, arguments[0]) | Scalar(inner, arguments[1])).value()};
    };
    auto epilogue = [&](OpBuilder &inner, ValueRange arguments) -> SmallVector<Value> {
      return {Scalar(inner, arguments[0]).bitcast(element).value()};
    };
    Attribute none = builder.getZeroAttr(word);
    selected = buildGeneric(builder, location, domain,
                            {buildView(builder, location, access.source, map, domain),
                             emit.spread(selected, domain, rank), emit.coordinates(domain, rank)},
                            body, {1, none, combiner, {}, epilogue})
                   .getResult(0);
    holdLike(selected, access.source);
  }
  view.replaceAllUsesWith(buildView(builder, location, selected, expansion, whole.shape));
  view.erase();
}

} // namespace tilewright::tt
