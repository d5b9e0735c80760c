#include "passes/mapping/Exchanges.h"

#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The dimension of the source along which the parts of a scatter lie, if they are whole tiles.
std::optional<unsigned> scatteredDimensionOf(const Access &access, unsigned dimension, int64_t chips) {
  ArrayRef<int64_t> source = shapeOf(access.source);
  std::optional<Cut> cut = followCut(access, dimension, chips, access.shape[dimension] / chips);
  if (!cut || !cut->dimension || cut->extent * chips != source[*cut->dimension] ||
      (*cut->dimension + 2 >= source.size() && cut->extent % kTileSide != 0))
    return std::nullopt;
  return cut->dimension;
}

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

} // namespace

void storeExchanged(func::FuncOp function) {
  for (ExchangeOp exchange : function.getOps<ExchangeOp>()) {
    Access access = Access::of(exchange.getInput());
    bool isStored = isa<BlockArgument>(access.source) || isComputed(access.source);
    if (isStored && access.isPlain() && typeOf(access.source).getNumElements() <= llvm::product_of(access.shape))
      continue;
    OpBuilder builder(exchange);
    exchange.getInputMutable().assign(buildCopy(builder, exchange.getLoc(), exchange.getInput()));
  }
}

Placement layOutExchange(OpBuilder &builder, ExchangeOp exchange, Access access) {
  MLIRContext *context = builder.getContext();
  int64_t chips = meshOf(exchange).size(axesOf(exchange.getAlong()));
  unsigned dimension = 0;
  if (exchange.getRoute() == Route::Scatter) {
    if (std::optional<unsigned> inPlace = scatteredDimensionOf(access, exchange.getDimension(), chips))
      dimension = *inPlace;
    else
      access = stackParts(builder, exchange.getLoc(), access, exchange.getDimension(), chips);
  }
  Placement placement{Shape(shapeOf(access.source)), tilesOf(access.source).getFormat(), access.map};
  if (exchange.getRoute() == Route::Scatter)
    placement.shape[dimension] /= chips;
  if (exchange.getRoute() != Route::Permute) {
    placement.shape.insert(placement.shape.begin(), chips);
    placement.toPhysical = access.map.shiftDims(1).insertResult(getAffineDimExpr(0, context), 0);
  }
  placement.tensor =
      ExchangeOp::create(builder, exchange.getLoc(),
                         RankedTensorType::get(placement.shape, elementTypeOf(access.source), tilesOf(access.source)),
                         access.source, exchange.getRoute(), exchange.getAlong(), dimension, exchange.getTargetsAttr());
  return placement;
}

bool travelsFinished(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    if (!isa<ViewOp, ExchangeOp>(user))
      return false;
    auto reduces = [](OpOperand *read) {
      auto reader = cast<GenericOp>(read->getOwner());
      return reader.isReduction() && !reader.isSumOfProducts();
    };
    return travelsFinished(user->getResult(0)) ||
           (isa<ExchangeOp>(user) && !llvm::all_of(readersOf(user->getResult(0)), reduces));
  });
}

} // namespace tilewright::tt
