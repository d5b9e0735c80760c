#include "passes/rewrite/SharedOperands.h"

#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

Shape splitShape(ArrayRef<int64_t> shape, unsigned dimension, int64_t members) {
  Shape split(shape);
  split[dimension] /= members;
  split.insert(split.begin() + dimension + 1, members);
  return split;
}

Access splitAccess(const Access &access, unsigned dimension, int64_t members) {
  Shape split = splitShape(access.shape, dimension, members);
  return access.reindexed(reshapeMap(split, access.shape, access.map.getContext()), split);
}

/// How many neighbours along `dimension` read the same elements.
int64_t membersOf(const Access &read, unsigned dimension) {
  int64_t members = 1, extent = read.shape[dimension];
  for (AffineExpr coordinate : read.map.getResults())
    coordinate.walk([&](AffineExpr part) {
      if (part.getKind() != AffineExprKind::FloorDiv || !part.isFunctionOfDim(dimension))
        return;
      int64_t divisor = cast<AffineConstantExpr>(cast<AffineBinaryOpExpr>(part).getRHS()).getValue();
      if (divisor > members && extent % divisor == 0 && !splitAccess(read, dimension, divisor).dependsOn(dimension + 1))
        members = divisor;
    });
  return members;
}

void split(GenericOp product, unsigned dimension, int64_t members) {
  OpBuilder builder(product);
  Location location = product.getLoc();
  for (OpOperand &operand : product->getOpOperands())
    replaceOperand(operand, splitAccess(Access::of(operand.get()), dimension, members));
  Shape before(product.getParallelShape());
  product.setDomain(splitShape(product.getDomain(), dimension, members));
  AffineMap toSplit = reshapeMap(before, product.getParallelShape(), product.getContext());
  builder.setInsertionPointAfter(product);
  for (Value result : product.getResults()) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    result.setType(typeOf(result).clone(product.getParallelShape()));
    Value joined = buildView(builder, location, result, toSplit, before);
    for (OpOperand *use : uses)
      use->set(joined);
  }
}

} // namespace

void splitSharingBatches(GenericOp generic, Choices &choices) {
  if (!generic.getOperandFormat() || generic.getReduced() != 1)
    return;
  for (Value input : generic.getInputs()) {
    Access read = Access::of(input);
    int64_t rows = 1;
    for (auto [dimension, extent] : llvm::enumerate(generic.getParallelShape()))
      rows *= read.dependsOn(dimension) ? 1 : extent;
    if (rows % kTileSide == 0 || isConstant(read.source))
      continue;
    for (unsigned dimension : llvm::seq(generic.getParallelShape().size()))
      if (int64_t members = membersOf(read, dimension);
          members > 1 &&
          choices.decide("batches that share an operand as rows", generic.getLoc(), 2 * rows <= kTileSide))
        return split(generic, dimension, members);
  }
}

} // namespace tilewright::tt
