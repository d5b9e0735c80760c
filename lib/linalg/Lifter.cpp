#include "lib/linalg/Lifter.h"

#include "passes/front/Folder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright::importer {
namespace {

Type withoutIndex(Type type) { return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type; }

/// The device's own division rounds towards zero.
Scalar roundedQuotient(Operation *op, Scalar dividend, Scalar divisor) {
  dividend = dividend.asUnsigned(isa<arith::CeilDivUIOp>(op));
  Scalar quotient = dividend / divisor, isInexact = quotient * divisor != dividend;
  if (isa<arith::CeilDivUIOp>(op))
    return isInexact.select(quotient + 1, quotient);
  Scalar isNegative = (dividend ^ divisor) < 0;
  return isa<arith::FloorDivSIOp>(op) ? (isInexact & isNegative).select(quotient - 1, quotient)
                                      : (isInexact & ~isNegative).select(quotient + 1, quotient);
}

/// A formula for an op of `math` that the vector unit lacks, or nothing.
std::optional<Scalar> formulaFor(Operation *op, Scalars operands) {
  if (!isa<math::MathDialect>(op->getDialect()) || isSupportedScalarOp(op))
    return std::nullopt;
  Type type = operands[0].type(), wide = isHalf(type) ? operands[0].builder().getF32Type() : type;
  auto x = llvm::map_to_vector(operands, [&](Scalar operand) { return operand.to(wide); });
  if (isa<math::Exp2Op>(op))
    return x[0].like(2).apply("math.powf", x[0]).to(type);
  if (isa<math::Log2Op, math::Log10Op>(op))
    return (x[0].apply("math.log") * (isa<math::Log2Op>(op) ? std::numbers::log2e : std::numbers::log10e)).to(type);
  if (isa<math::IsFiniteOp>(op))
    return x[0].abs() < INFINITY;
  const ElementwiseFunction *function =
      ElementwiseFunction::find(isa<math::FPowIOp, math::IPowIOp>(op) ? "pow"
                                : isa<math::RoundOp>(op)              ? "round_away"
                                : isa<math::CtPopOp>(op)              ? "popcount"
                                                                      : op->getName().stripDialect());
  return function && function->form == ElementwiseFunction::Plain ? std::optional(function->build(x).to(type))
                                                                  : std::nullopt;
}

} // namespace

Value Lifter::lift(Value scalar) {
  if (Value known = tensors_.lookup(scalar))
    return known;
  Value tensor;
  if (auto counter = counters_.find(scalar); counter != counters_.end())
    tensor = emit_.convert(emit_.coordinates(domain_, counter->second), withoutIndex(scalar.getType()));
  else if (auto result = dyn_cast<OpResult>(scalar))
    tensor = liftOp(result);
  else
    emitError(scalar.getLoc(), "a scalar argument is not supported; pass a tensor of rank 0");
  return tensors_[scalar] = tensor;
}

Value Lifter::liftOp(OpResult scalar) {
  Operation *op = scalar.getOwner();
  Type type = withoutIndex(scalar.getType());
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto integer = dyn_cast<IntegerAttr>(constant.getValue());
    return emit_.splat(domain_, integer ? IntegerAttr::get(type, integer.getValue()) : constant.getValue());
  }
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return gather(extract.getTensor(), extract.getIndices());
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect())) {
    op->emitOpError("is not supported on scalars; use arith and math ops, linalg.index and tensor.extract");
    return nullptr;
  }
  SmallVector<Value> inputs;
  for (Value operand : op->getOperands())
    if (!inputs.emplace_back(lift(operand)))
      return nullptr;
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return Emitter(emit_.builder(), emit_.location(), isa<arith::IndexCastUIOp>(op)).convert(inputs[0], type);
  return emit_.map(domain_, inputs, [&](Scalars x) {
    if (isa<arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
      return roundedQuotient(op, x[0], x[1]);
    if (std::optional<Scalar> result = formulaFor(op, x))
      return *result;
    Operation *copy = x[0].builder().clone(*op);
    copy->setOperands(llvm::map_to_vector(x, [](Scalar operand) { return operand.value(); }));
    for (Value result : copy->getResults())
      result.setType(withoutIndex(result.getType()));
    return Scalar(x[0].builder(), copy->getResult(scalar.getResultNumber()));
  });
}

Value Lifter::gather(Value source, ValueRange index) {
  Access access{source, domain_};
  Index coordinates;
  for (auto [scalar, extent] : llvm::zip_equal(index, shapeOf(source))) {
    APInt constant;
    if (auto counter = counters_.find(scalar); counter != counters_.end() && domain_[counter->second] <= extent) {
      coordinates.push_back(emit_.builder().getAffineDimExpr(counter->second));
    } else if (matchPattern(scalar, m_ConstantInt(&constant)) && constant.ult(extent)) {
      coordinates.push_back(emit_.builder().getAffineConstantExpr(constant.getSExtValue()));
    } else {
      // Without the cast, an index that is constant along a row stays a mere broadcast.
      auto cast = scalar.getDefiningOp<arith::IndexCastOp>();
      Value indices = lift(cast ? cast.getIn() : scalar);
      if (!indices)
        return nullptr;
      coordinates.push_back(emit_.builder().getAffineSymbolExpr(access.indices.size()));
      access.indices.push_back(Access::identity(indices));
      access.bounds.push_back(extent);
    }
  }
  access.map = emit_.mapOf(domain_.size(), coordinates, access.indices.size());
  return access.build(emit_.builder(), emit_.location());
}

} // namespace tilewright::importer
