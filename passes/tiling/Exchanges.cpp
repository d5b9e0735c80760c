#include "passes/tiling/Exchanges.h"

#include "passes/cost/Timeline.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The same elements, read from a copy that has the parts along its first dimension.
Access stackParts(OpBuilder &builder, Location location, const Access &access, unsigned dimension, int64_t chips) {
  MLIRContext *context = builder.getContext();
  Shape part = access.shape;
  int64_t extent = part[dimension] /= chips;
  Shape stacked = llvm::filter_to_vector(part, [](int64_t each) { return each != 1; });
  stacked.insert(stacked.begin(), stacked.size() < 2 ? 2 - stacked.size() : 0, 1);

  SmallVector<AffineExpr> all = dimensionsUpTo(stacked.size() + 1, context);
  SmallVector<AffineExpr> read = delinearize(linearize(ArrayRef(all).drop_front(), stacked, context), part);
  read[dimension] = read[dimension] + all[0] * extent;

  SmallVector<AffineExpr> index = dimensionsUpTo(part.size(), context);
  AffineExpr rank = index[dimension].floorDiv(extent);
  index[dimension] = index[dimension] % extent;
  SmallVector<AffineExpr> back = delinearize(linearize(index, part, context), stacked);
  back.insert(back.begin(), rank);

  stacked.insert(stacked.begin(), chips);
  Value copy =
      buildTiledCopy(builder, location, access.reindexed(AffineMap::get(stacked.size(), 0, read, context), stacked));
  return {copy, access.shape, AffineMap::get(part.size(), 0, back, context)};
}

bool gathersElements(Value operand) {
  return llvm::any_of(Access::of(operand).indices, [](const Access &index) {
    return !index.shape.empty() && index.dependsOn(index.shape.size() - 1);
  });
}

/// A gather of single elements leaves its tiles mostly empty, and so does a product with few rows in each batch. A copy
/// can fill them.
bool isWorthCompacting(ExchangeOp exchange, Value source, const Estimates &estimates) {
  auto product = source.getDefiningOp<GenericOp>();
  if (product && llvm::any_of(product.getInputs(), gathersElements))
    return true;
  if (!product || !product.isSumOfProducts())
    return false;
  int64_t fewest = INT64_MAX, fewestOfProduct = INT64_MAX;
  for (const Geometry &geometry : geometriesOf(product)) {
    int64_t cycles = transferCycles(exchange, {Shape(geometry.resultShape()), formatOf(source)}, estimates);
    fewest = std::min(fewest, cycles);
    fewestOfProduct = geometry.tiling == Tiling::Contract ? std::min(fewestOfProduct, cycles) : fewestOfProduct;
  }
  return fewestOfProduct != INT64_MAX && fewestOfProduct > fewest + estimates.region;
}

/// Each chip's block lies as `block` does, behind a new first dimension.
Arrangement forEachChip(Arrangement block, int64_t chips) {
  block.shape.insert(block.shape.begin(), chips);
  block.toPhysical = block.toPhysical.shiftDims(1).insertResult(getAffineDimExpr(0, block.toPhysical.getContext()), 0);
  return block;
}

int64_t chipsOf(ExchangeOp exchange) { return meshOf(exchange).size(axesOf(exchange.getAlong())); }

} // namespace

int64_t transferCycles(ExchangeOp exchange, const Arrangement &source, const Estimates &estimates) {
  Mesh mesh = meshOf(exchange);
  MeshAxes axes = axesOf(exchange.getAlong());
  return estimates.transferCycles(mesh, exchange.getRoute(), axes,
                                  sched::blockBytesOf(mesh, exchange.getRoute(), axes, source.shape, source.format));
}

SmallVector<ExchangeOp> exchangesOf(Value tensor) {
  SmallVector<ExchangeOp> exchanges;
  for (OpOperand &use : tensor.getUses()) {
    if (auto exchange = dyn_cast<ExchangeOp>(use.getOwner()))
      exchanges.push_back(exchange);
    else if (auto view = dyn_cast<ViewOp>(use.getOwner()); view && use.getOperandNumber() == 0)
      exchanges.append(exchangesOf(view));
  }
  return exchanges;
}

std::optional<Arrangement> arrangementAfter(ExchangeOp exchange, const Arrangement &source) {
  if (exchange.getRoute() == Route::Scatter)
    return std::nullopt;
  Access access = Access::of(exchange.getInput());
  Arrangement block{source.shape, source.format, access.rebased(access.source, source.toPhysical).map};
  return exchange.getRoute() == Route::Gather ? forEachChip(block, chipsOf(exchange)) : block;
}

void storeExchanged(func::FuncOp function, const Estimates &estimates) {
  for (ExchangeOp exchange : function.getOps<ExchangeOp>()) {
    Access access = Access::of(exchange.getInput());
    bool isStored = isa<BlockArgument>(access.source) || isComputed(access.source);
    if (isStored && access.isPlain() && typeOf(access.source).getNumElements() <= llvm::product_of(access.shape) &&
        !isWorthCompacting(exchange, access.source, estimates))
      continue;
    OpBuilder builder(exchange);
    for (int copies = gathersElements(exchange.getInput()) ? 2 : 1; copies > 0; --copies)
      exchange.getInputMutable().assign(buildCopy(builder, exchange.getLoc(), exchange.getInput()));
  }
}

Arrangement layOutExchange(OpBuilder &builder, ExchangeOp exchange, Access access) {
  int64_t chips = chipsOf(exchange);
  unsigned dimension = 0;
  if (exchange.getRoute() == Route::Scatter) {
    if (std::optional<unsigned> inPlace = followTileCut(access, exchange.getDimension(), chips))
      dimension = *inPlace;
    else
      access = stackParts(builder, exchange.getLoc(), access, exchange.getDimension(), chips);
  }
  Arrangement arrangement{Shape(shapeOf(access.source)), tilesOf(access.source).getFormat(), access.map};
  if (exchange.getRoute() == Route::Scatter)
    arrangement.shape[dimension] /= chips;
  if (exchange.getRoute() != Route::Permute)
    arrangement = forEachChip(arrangement, chips);
  arrangement.tensor =
      ExchangeOp::create(builder, exchange.getLoc(),
                         RankedTensorType::get(arrangement.shape, elementTypeOf(access.source), tilesOf(access.source)),
                         access.source, exchange.getRoute(), exchange.getAlong(), dimension, exchange.getTargetsAttr());
  return arrangement;
}

} // namespace tilewright::tt
