#include "passes/rewrite/ZeroColumns.h"

#include "passes/rewrite/Domains.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

bool givesZeroForZeros(Region &scalars) {
  DenseMap<Value, Attribute> known;
  for (Value argument : scalars.getArguments())
    known[argument] = Builder(scalars.getContext()).getZeroAttr(argument.getType());
  for (Operation &op : scalars.front().without_terminator()) {
    auto operands = llvm::map_to_vector(op.getOperands(), [&](Value operand) { return known.lookup(operand); });
    // Folding may change an op.
    OwningOpRef<Operation *> copy = op.clone();
    SmallVector<OpFoldResult> folded;
    if (failed((*copy)->fold(operands, folded)) || folded.size() != op.getNumResults())
      return false;
    for (auto [result, value] : llvm::zip_equal(op.getResults(), folded)) {
      Attribute constant = isa<Value>(value) ? known.lookup(cast<Value>(value)) : cast<Attribute>(value);
      known[result] = constant;
    }
  }
  auto result = dyn_cast_if_present<FloatAttr>(known.lookup(scalars.front().getTerminator()->getOperand(0)));
  return result && result.getValue().isZero();
}

/// Whether `product` gives zeros along `dimension` wherever its weights and its epilogue's inputs are zero.
bool followsWeights(GenericOp product, unsigned dimension) {
  auto isWeights = [&](Value operand) {
    Access access = Access::of(operand);
    return isConstant(access.source) && access.isPlain() && access.dependsOn(dimension);
  };
  return product.getOperandFormat() && !product.getSelects() && product.getNumResults() == 1 &&
         !Access::of(product.getInputs()[0]).dependsOn(dimension) &&
         llvm::all_of(product->getOperands().drop_front(), isWeights) &&
         (product.getEpilogue().empty() || givesZeroForZeros(product.getEpilogue()));
}

} // namespace

void padInProducer(GenericOp copy, Choices &choices) {
  OpOperand &operand = copy->getOpOperand(0);
  Access access = Access::of(operand.get());
  auto product = access.source.getDefiningOp<GenericOp>();
  AffineExpr column = getAffineDimExpr(access.shape.size() - 1, copy.getContext());
  unsigned axis = llvm::find(access.map.getResults(), column) - access.map.getResults().begin();
  if (!product || axis == access.map.getNumResults() || access.guard.size() != 1)
    return;
  Shape domain(product.getDomain());
  int64_t filled = std::exchange(domain[axis], access.shape.back());
  if (access.guard[0] != simplify(filled - 1 - column, {access.shape}) || bitsOf(access.fill) != 0 ||
      !followsWeights(product, axis) || !choices.decide("zeros from the producer", copy.getLoc(), true))
    return;
  SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), copy.getContext());
  std::vector<Access> operands = operandsOver(product, domain, index);
  for (Access &weights : llvm::drop_begin(operands))
    requireBelow(weights, index[axis], filled);
  GenericOp made = cloneOver(product, domain, operands);
  replaceOperand(operand, {made.getResult(0), access.shape, access.map});
  replaceByViews(product, made, ArrayRef(index).drop_back(product.getReduced()));
}

} // namespace tilewright::tt
