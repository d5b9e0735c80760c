// Exporters spell out what their opset lacks. Left so, it would cost a division at every element, and GELU's negative
// tail would cancel.

#include "passes/front/Decompose.h"
#include "passes/front/Patterns.h"
#include "tilewright/tt/Mesh.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Whether a constant is `exact`, but for its rounding to f32.
bool isAbout(double number, double exact) { return std::abs(number - exact) <= 2e-7 * std::abs(exact); }

/// A constant times some tensors, in whatever order they were multiplied.
struct Product {
  /// Bounds the work on long chains; no pattern is deeper.
  static constexpr int kDeepest = 4;

  explicit Product(Value tensor) { multiplyBy(tensor, kDeepest); }

  void multiplyBy(Value tensor, int depth) {
    ValueRange product = operandsOf(tensor, "mul"), quotient = operandsOf(tensor, "div");
    ValueRange power = operandsOf(tensor, "pow");
    if (std::optional<double> number = numberOf(tensor)) {
      constant *= *number;
    } else if (depth > 0 && !product.empty()) {
      for (Value factor : product)
        multiplyBy(factor, depth - 1);
    } else if (depth > 0 && !quotient.empty() && numberOf(quotient[1])) {
      constant /= *numberOf(quotient[1]);
      multiplyBy(quotient[0], depth - 1);
    } else if (!power.empty() && (numberOf(power[1]) == 2.0 || numberOf(power[1]) == 3.0)) {
      factors.append(static_cast<size_t>(*numberOf(power[1])), power[0]);
    } else {
      factors.push_back(tensor);
    }
  }

  bool is(double scale, ArrayRef<Value> wanted) const {
    return isAbout(constant, scale) && wanted == ArrayRef(factors);
  }

  double constant = 1;
  SmallVector<Value> factors;
};

/// The other term of a sum, of which `isKnown` accepts one.
Value otherTerm(Value sum, function_ref<bool(Value)> isKnown) {
  ValueRange terms = operandsOf(sum, "add");
  for (auto [i, term] : llvm::enumerate(terms))
    if (isKnown(term))
      return terms[1 - i];
  return nullptr;
}

/// The GELU for which `gate` is twice the share of `x` that passes, or an empty name.
StringRef geluWithGate(Value gate, Value x) {
  Value curve = otherTerm(gate, [](Value term) { return numberOf(term) == 1.0; });
  if (Value argument = operandOf(curve, "erf"))
    return Product(argument).is(1 / std::numbers::sqrt2, x) ? "gelu" : "";
  Value argument = operandOf(curve, "tanh");
  if (!argument)
    return "";
  Product scaled(argument);
  if (scaled.factors.size() != 1 || !isAbout(scaled.constant, std::sqrt(2 / std::numbers::pi)))
    return "";
  Value cube = otherTerm(scaled.factors[0], [&](Value term) { return term == x; });
  return cube && Product(cube).is(0.044715, {x, x, x}) ? "gelu_tanh" : "";
}

Value recognizeGelu(OpBuilder &builder, ElementwiseOp op) {
  Product product(op);
  if (product.constant != 0.5 || product.factors.size() != 2)
    return nullptr;
  for (auto [i, x] : llvm::enumerate(product.factors))
    if (StringRef name = geluWithGate(product.factors[1 - i], x); !name.empty() && x.getType() == op.getType())
      return ElementwiseOp::create(builder, op.getLoc(), op.getType(), name, x);
  return nullptr;
}

/// The reduction that `tensor` is, if it is of this kind and keeps its axes.
ReduceOp reductionOf(Value tensor, StringRef kind) {
  auto op = tensor ? tensor.getDefiningOp<ReduceOp>() : nullptr;
  return op && op.getKind() == kind && op.getKeep() && !op.getAxes().empty() ? op : nullptr;
}

Shape sortedAxes(ReduceOp op) {
  Shape axes = llvm::map_to_vector(op.getAxes(), [&](int64_t axis) { return fromFront(axis, shapeOf(op).size()); });
  llvm::sort(axes);
  return axes;
}

/// exp(x - max(x)) / sum(exp(x - max(x))).
Value recognizeSoftmax(OpBuilder &builder, ElementwiseOp op, Value powers, Value divisor) {
  ReduceOp sum = reductionOf(divisor, "sum");
  ValueRange shifted = operandsOf(operandOf(powers, "exp"), "sub");
  ReduceOp largest = shifted.empty() ? nullptr : reductionOf(shifted[1], "max");
  if (!sum || !largest || sum.getInput() != powers || largest.getInput() != shifted[0] || sum.getAxes().size() != 1 ||
      sortedAxes(sum) != sortedAxes(largest) || shifted[0].getType() != op.getType())
    return nullptr;
  return SoftmaxOp::create(builder, op.getLoc(), op.getType(), shifted[0], sum.getAxes()[0]);
}

/// What `tensor` is, before its mean over `axes` was subtracted; or null.
Value uncentred(Value tensor, ArrayRef<int64_t> axes) {
  ValueRange difference = operandsOf(tensor, "sub");
  ReduceOp mean = difference.empty() ? nullptr : reductionOf(difference[1], "mean");
  return mean && mean.getInput() == difference[0] && ArrayRef(sortedAxes(mean)) == axes ? difference[0] : nullptr;
}

/// x / sqrt(mean(x * x) + epsilon). A layer norm is this, of an input that has been centred.
Value recognizeNorm(OpBuilder &builder, ElementwiseOp op, Value x, Value radicand) {
  std::optional<double> epsilon;
  Value variance = otherTerm(radicand, [&](Value term) { return (epsilon = numberOf(term)).has_value(); });
  ReduceOp mean = reductionOf(variance, "mean");
  if (!mean || x.getType() != op.getType() || mean.getInput().getType() != x.getType() || elementTypeOf(x).isF64())
    return nullptr;
  ValueRange square = operandsOf(mean.getInput(), "mul"), power = operandsOf(mean.getInput(), "pow");
  bool isSquare = power.empty() ? llvm::count(square, x) == 2 : power[0] == x && numberOf(power[1]) == 2.0;
  Shape axes = sortedAxes(mean);
  if (!isSquare || axes.front() + axes.size() != shapeOf(x).size())
    return nullptr;
  Value one = Emitter(builder, op.getLoc()).splat({}, numberAttribute(elementTypeOf(x), 1));
  APFloat small(static_cast<float>(*epsilon));
  if (Value input = uncentred(x, axes))
    return LayerNormOp::create(builder, op.getLoc(), op.getType(), input, one, nullptr, axes.front(), small);
  return RmsNormOp::create(builder, op.getLoc(), op.getType(), x, one, nullptr, axes.front(), small);
}

/// What `tensor` is the reciprocal of, or null.
Value reciprocalOf(Value tensor) {
  ValueRange quotient = operandsOf(tensor, "div");
  return !quotient.empty() && numberOf(quotient[0]) == 1.0 ? quotient[1] : operandOf(tensor, "reciprocal");
}

/// sum(x) / n, for a sum of n floats.
Value recognizeMean(OpBuilder &builder, ElementwiseOp op, Value dividend, Value divisor) {
  ReduceOp sum = reductionOf(dividend, "sum");
  int64_t count = typeOf(op).getNumElements();
  if (!sum || sum.getType() != op.getType() || count == 0 ||
      numberOf(divisor) != typeOf(sum.getInput()).getNumElements() / count)
    return nullptr;
  return ReduceOp::create(builder, op.getLoc(), op.getType(), "mean", sum.getInput(), sum.getAxes(), /*keep=*/true);
}

Value recognize(OpBuilder &builder, ElementwiseOp op) {
  auto recognizeQuotient = [&](Value dividend, Value divisor) {
    Value softmax = recognizeSoftmax(builder, op, dividend, divisor);
    return softmax ? softmax : recognizeNorm(builder, op, dividend, operandOf(divisor, "sqrt"));
  };
  if (ValueRange quotient = operandsOf(op, "div"); !quotient.empty()) {
    Value mean = recognizeMean(builder, op, quotient[0], quotient[1]);
    return mean ? mean : recognizeQuotient(quotient[0], quotient[1]);
  }
  ValueRange factors = operandsOf(op, "mul");
  for (auto [i, factor] : llvm::enumerate(factors)) {
    if (Value composite = recognizeQuotient(factor, reciprocalOf(factors[1 - i])))
      return composite;
    if (Value norm = recognizeNorm(builder, op, factor, operandOf(factors[1 - i], "rsqrt")))
      return norm;
  }
  return factors.empty() ? nullptr : recognizeGelu(builder, op);
}

} // namespace

void recognizeComposites(Block &block) {
  for (ElementwiseOp op : block.getOps<ElementwiseOp>()) {
    OpBuilder builder(op);
    if (Value composite = recognize(builder, op))
      op.replaceAllUsesWith(composite);
  }
  for (GatherOp gather : block.getOps<GatherOp>()) {
    auto search = gather.getIndices().getDefiningOp<TopKOp>();
    size_t rank = shapeOf(gather).size();
    // On a mesh, the two searches might be cut differently.
    if (!search || meshOf(search).chips() > 1 || search.getValues() || !gather.getElements() ||
        search.getInput() != gather.getInput() ||
        fromFront(search.getAxis(), rank) != fromFront(gather.getAxis(), rank))
      continue;
    auto values = cast<TopKOp>(OpBuilder(gather).clone(*search));
    values.setValues(true);
    values.getResult().setType(gather.getType());
    gather.replaceAllUsesWith(values.getResult());
  }
}

} // namespace tilewright::tt
