#include "passes/rewrite/Normalization.h"

#include "tilewright/tt/Builders.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/Scalar.h"

#include <cmath>

using namespace mlir;

namespace tilewright::tt {
namespace {

Value resultOf(GenericOp map) { return map.getBody().front().getTerminator()->getOperand(0); }

/// `x`, if `value` is `x` with 0 for NaN, as attention has it for rows that are wholly masked.
Value behindNanGuard(Value value) {
  auto choice = value.getDefiningOp<arith::SelectOp>();
  Operation *test = choice ? choice.getCondition().getDefiningOp() : nullptr;
  auto comparison = dyn_cast_if_present<arith::CmpFOp>(test);
  bool findsNan =
      comparison ? llvm::is_contained({arith::CmpFPredicate::UNO, arith::CmpFPredicate::UNE}, comparison.getPredicate())
                 : isa_and_present<math::IsNaNOp>(test);
  return findsNan && matchPattern(choice.getTrueValue(), m_AnyZeroFloat()) &&
                 llvm::all_of(test->getOperands(), [&](Value operand) { return operand == choice.getFalseValue(); })
             ? choice.getFalseValue()
             : nullptr;
}

/// Whether `scaling` multiplies exponentials by something that comes from their sum.
bool normalizes(GenericOp scaling, Value product) {
  auto multiplication = product.getDefiningOp<arith::MulFOp>();
  if (!multiplication || !llvm::equal(multiplication->getOperands(), scaling.getBody().getArguments()))
    return false;
  Value powers = Access::of(scaling.getInputs()[0]).source;
  auto exponential = powers.getDefiningOp<GenericOp>();
  auto sum = Access::of(scaling.getInputs()[1]).source.getDefiningOp<GenericOp>();
  return exponential && !exponential.isReduction() && resultOf(exponential).getDefiningOp<math::ExpOp>() && sum &&
         sum.isReduction() && sum.getInputs().size() == 1 && Access::of(sum.getInputs()[0]).source == powers &&
         isa<arith::AddFOp>(sum.getCombiner().front().front());
}

} // namespace

bool deferNormalization(GenericOp product) {
  if (!product.isSumOfProducts() || !product.getEpilogue().empty() || !product.getInputs()[0].hasOneUse())
    return false;
  Access read = Access::of(product.getInputs()[0]);
  auto scaling = read.source.getDefiningOp<GenericOp>();
  if (!scaling || !read.isPlain() || scaling.isReduction() || !scaling->hasOneUse() || scaling.getNumResults() != 1)
    return false;
  Value guarded = behindNanGuard(resultOf(scaling));
  if (!normalizes(scaling, guarded ? guarded : resultOf(scaling)))
    return false;
  auto behind = [&](unsigned input) { return Access::of(scaling.getInputs()[input]).reindexed(read.map, read.shape); };
  Access scale = behind(1);
  ArrayRef<int64_t> shape = product.getParallelShape();
  if (!scale.isPlain() || formatOf(behind(0).source) != formatOf(read.source) ||
      llvm::product_of(shape) >= llvm::product_of(scaling.getDomain()) ||
      llvm::any_of(llvm::seq<unsigned>(shape.size(), read.shape.size()),
                   [&](unsigned reduced) { return scale.dependsOn(reduced); }))
    return false;

  OpBuilder builder(product);
  Location location = product.getLoc();
  SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), builder.getContext());
  index.resize(read.shape.size(), builder.getAffineConstantExpr(0));
  Value scales =
      scale.reindexed(AffineMap::get(shape.size(), 0, index, builder.getContext()), shape).build(builder, location);
  auto epilogue = [&](OpBuilder &inner, ValueRange values) {
    Scalar total(inner, values[0]), share(inner, values[1]), result = total * share;
    // A row has a NaN just where its sum is none, or is 0 or infinite.
    return SmallVector<Value>{(guarded ? ((share > 0) & (share < INFINITY)).select(result, 0) : result).value()};
  };
  product->replaceAllUsesWith(rebuildGeneric(builder, product,
                                             {behind(0).build(builder, location), product.getInputs()[1]},
                                             copyOf(product.getBody()), scales, epilogue));
  return true;
}

} // namespace tilewright::tt
