#include "passes/rewrite/Domains.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {

void requireBelow(Access &access, AffineExpr index, int64_t end) {
  Extents extents{access.shape};
  if (rangeOf(simplify(index, extents), extents).highest < end)
    return;
  access.guard.push_back(simplify(end - 1 - index, extents));
  access.fill = access.fill ? access.fill : Builder(index.getContext()).getZeroAttr(elementTypeOf(access.source));
}

Range insideAlong(const Access &access, unsigned axis) {
  Range all{0, access.shape[axis] - 1}, inside = all;
  for (AffineExpr condition : access.guard) {
    int64_t slope = coefficientOf(condition, axis).value_or(0);
    AffineExpr rest = simplify(condition - getAffineDimExpr(axis, condition.getContext()) * slope, {access.shape});
    if (auto offset = dyn_cast<AffineConstantExpr>(rest); offset && slope > 0)
      inside.lowest = std::max(inside.lowest, divideCeilSigned(-offset.getValue(), slope));
    else if (offset && slope < 0)
      inside.highest = std::min(inside.highest, llvm::divideFloorSigned(offset.getValue(), -slope));
  }
  return inside.lowest <= inside.highest ? inside : all;
}

std::vector<Access> operandsOver(GenericOp generic, ArrayRef<int64_t> domain, ArrayRef<AffineExpr> index) {
  std::vector<Access> operands;
  for (OpOperand &operand : generic->getOpOperands()) {
    size_t dropped = operand.getOperandNumber() < generic.getInputs().size() ? 0 : generic.getReduced();
    AffineMap map = AffineMap::get(domain.size() - dropped, 0, index.drop_back(dropped), generic.getContext());
    operands.push_back(Access::of(operand.get()).reindexed(map, domain.drop_back(dropped)));
  }
  return operands;
}

GenericOp cloneOver(GenericOp model, ArrayRef<int64_t> domain, ArrayRef<Access> operands) {
  OpBuilder builder(model);
  auto views = llvm::map_to_vector(operands, [&](const Access &each) { return each.build(builder, model.getLoc()); });
  auto made = cast<GenericOp>(builder.clone(*model));
  made->setOperands(views);
  made.setDomain(domain);
  for (Value result : made.getResults())
    result.setType(typeOf(result).clone(made.getParallelShape()));
  return made;
}

void eraseWithViews(Operation *op) {
  SetVector<Value> operands(op->operand_begin(), op->operand_end());
  op->erase();
  SmallVector<Operation *> dead;
  for (Value operand : operands)
    if (operand.getDefiningOp<ViewOp>() && operand.use_empty())
      dead.push_back(operand.getDefiningOp());
  llvm::for_each(dead, eraseWithViews);
}

void replaceByViews(GenericOp generic, GenericOp made, ArrayRef<AffineExpr> index) {
  OpBuilder builder(generic);
  AffineMap map = AffineMap::get(generic.getParallelShape().size(), 0, index, generic.getContext());
  for (auto [before, after] : llvm::zip_equal(generic.getResults(), made.getResults()))
    before.replaceAllUsesWith(buildView(builder, generic.getLoc(), after, map, shapeOf(before)));
  eraseWithViews(generic);
}

GenericOp splitIntoPlanes(GenericOp generic, Strides strides, unsigned place) {
  Shape domain(generic.getDomain());
  llvm::erase_if(strides, [&](auto each) { return domain[each.first] % each.second != 0; });
  if (strides.empty() || generic.getTopK())
    return generic;
  MLIRContext *context = generic.getContext();
  SmallVector<AffineExpr> index = dimensionsUpTo(domain.size() + strides.size(), context),
                          back = dimensionsUpTo(generic.getParallelShape().size(), context), remainders;
  index.erase(index.begin() + place, index.begin() + place + strides.size());
  for (auto [dimension, stride] : strides) {
    index[dimension] = index[dimension] * stride + getAffineDimExpr(place + remainders.size(), context);
    remainders.push_back(back[dimension] % stride);
    back[dimension] = back[dimension].floorDiv(stride);
    domain[dimension] /= stride;
  }
  domain.insert(domain.begin() + place, llvm::make_second_range(strides).begin(),
                llvm::make_second_range(strides).end());
  back.insert(back.begin() + place, remainders.begin(), remainders.end());
  GenericOp made = cloneOver(generic, domain, operandsOver(generic, domain, index));
  replaceByViews(generic, made, back);
  return made;
}

} // namespace tilewright::tt
