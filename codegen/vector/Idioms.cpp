#include "codegen/vector/Idioms.h"

#include <numbers>

using namespace mlir;

namespace tilewright::vector {
namespace {

std::optional<double> constantOf(Value value) {
  APFloat constant(0.0);
  return matchPattern(value, m_ConstantFloat(&constant)) ? std::optional(constant.convertToDouble()) : std::nullopt;
}

/// A constant times some factors.
struct Product {
  double scale = 1;
  SmallVector<Value, 2> factors;

  explicit Product(Value root) { add(root, /*depth=*/0); }

  bool is(double constant, size_t count) const { return std::abs(scale - constant) < 1e-6 && factors.size() == count; }

private:
  void add(Value value, int depth) {
    Operation *op = depth == 0 || (depth == 1 && value.hasOneUse()) ? value.getDefiningOp() : nullptr;
    if (std::optional<double> constant = constantOf(value)) {
      scale *= *constant;
    } else if (isa_and_nonnull<arith::MulFOp>(op)) {
      for (Value operand : op->getOperands())
        add(operand, depth + 1);
    } else if (isa_and_nonnull<arith::DivFOp>(op) && constantOf(op->getOperand(1))) {
      scale /= *constantOf(op->getOperand(1));
      add(op->getOperand(0), depth + 1);
    } else {
      factors.push_back(value);
    }
  }
};

/// The `erf` or `erfc` in `gate`, if that is twice the normal distribution function of `x`; or null.
Operation *functionOfGate(Value gate, Value x) {
  auto takes = [&](Operation *function, double sign) {
    Product argument(function->getOperand(0));
    return argument.is(sign / std::numbers::sqrt2, 1) && argument.factors[0] == x;
  };
  if (auto tail = gate.getDefiningOp<math::ErfcOp>())
    return takes(tail, -1) ? tail : nullptr;
  if (auto sum = gate.getDefiningOp<arith::AddFOp>())
    for (int side : {0, 1})
      if (auto erf = sum->getOperand(side).getDefiningOp<math::ErfOp>();
          erf && constantOf(sum->getOperand(1 - side)) == 1.0 && takes(erf, 1))
        return erf;
  return nullptr;
}

} // namespace

std::optional<Gelu> matchGelu(Operation *op) {
  if (!isa<arith::MulFOp, arith::DivFOp>(op))
    return {};
  if (Product product(op->getResult(0)); product.is(0.5, 2))
    for (int side : {0, 1})
      if (Operation *function = functionOfGate(product.factors[1 - side], product.factors[side]))
        return Gelu{product.factors[side], function};
  return {};
}

std::optional<std::pair<Value, float>> matchDecay(Operation *op) {
  if (!isa<math::ExpOp>(op))
    return std::nullopt;
  constexpr double kExtreme = 0x1p20;
  auto negation = op->getOperand(0).getDefiningOp<arith::NegFOp>();
  Product argument(negation ? negation.getOperand() : op->getOperand(0));
  double rate = negation ? argument.scale : -argument.scale;
  if (argument.factors.size() != 1 || !argument.factors[0].getDefiningOp<math::AbsFOp>() || rate < 1 / kExtreme ||
      rate > kExtreme)
    return std::nullopt;
  return std::pair(argument.factors[0], static_cast<float>(rate));
}

bool isGreaterBySignAndMagnitude(Operation *op) {
  auto choice = dyn_cast<arith::SelectOp>(op);
  auto test = choice ? choice.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!test || test.getPredicate() != arith::CmpIPredicate::slt || !matchPattern(test.getRhs(), m_Zero()))
    return false;
  auto both = test.getLhs().getDefiningOp<arith::AndIOp>();
  auto takesBoth = [&](Operation *other) { return other && llvm::equal(other->getOperands(), both->getOperands()); };
  return both && takesBoth(choice.getTrueValue().getDefiningOp<arith::MinSIOp>()) &&
         takesBoth(choice.getFalseValue().getDefiningOp<arith::MaxSIOp>());
}

} // namespace tilewright::vector
