#include "lib/onnx/CarriedTypes.h"
#include "lib/onnx/Layers.h"
#include "lib/onnx/Quantization.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// A function of `tt.elementwise` on all the inputs.
Tensor direct(Node &node, StringRef function) {
  return node.make("elementwise", node.inputs(), {{"function", function}});
}

/// The second input, shaped for NumPy's broadcasting. Before opset 7, an attribute said at which axis it starts.
Tensor second(Node &node) {
  Tensor x = node.input(0), y = node.input(1);
  if (node.opset() >= 7)
    return y;
  int64_t axis = node.integer("axis", x.rank() - y.rank());
  if (!node.flag("broadcast") || y.size() == 1)
    return y;
  return y.reshapeAxes(y.rank(), y.rank(), Shape(std::max<int64_t>(x.rank() - x.checkedAxis(axis) - y.rank(), 0), 1));
}

Tensor chain(Node &node, StringRef function) {
  Tensor result = node.input(0);
  for (Tensor next : node.inputs(1))
    result = result.apply(function, {next});
  return result;
}

/// A formula of the first input that is rounded only once.
Tensor activation(Node &node, Tensor (*formula)(Node &, Tensor)) {
  return formula(node, node.input(0).widened()).cast(node.input(0).element());
}

/// The activation that has the operator's name.
Tensor ownActivation(Node &node, Tensor x) { return Activation::named(node, node.data().operatorName).apply(node, x); }
Tensor gelu(Node &node, Tensor x) {
  return x.apply(node.choice("approximate", {"none", "tanh"}) == "tanh" ? "gelu_tanh" : "gelu");
}

Tensor selu(Node &node, Tensor x) {
  bool isFirst = node.opset() < 6;
  return Activation::named(node, "Elu").formula(x, node.real("alpha", isFirst ? 1.6732F : 1.67326319F), 0) *
         node.real("gamma", isFirst ? 1.0507F : 1.05070102F);
}

/// The second input times `gate`.
Tensor gatedUnit(Node &node, Tensor gate) {
  node.require(node.input(0).liveShape() == node.input(1).liveShape(), "both inputs must have one shape");
  return (gate * node.input(1).widened()).cast(node.input(0).element());
}

Tensor shrink(Node &node, Tensor x) {
  double bias = node.real("bias", 0), limit = node.real("lambd", 0.5F);
  // An f32 would lose the low bits of a large integer.
  Tensor real = x.asReals(), exact = bias == std::trunc(bias) && std::abs(bias) < 0x1p31 ? x : real;
  return (real < -limit).select(exact + bias, (real > limit).select(exact - bias, 0));
}

Tensor mean(Node &node) {
  Tensor sum = node.input(0).widened();
  for (Tensor next : node.inputs(1))
    sum = sum + next.widened();
  return (sum / node.inputs().size()).cast(node.input(0).element());
}

Tensor prelu(Node &node) {
  Tensor x = node.input(0), slope = node.input(1);
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 1)
    slope = slope.along(1, x.rank());
  return (x < 0).select(x * slope, x);
}

Tensor clip(Node &node) {
  Tensor x = node.input(0);
  // As attributes, both bounds have finite defaults.
  if (node.opset() < 11)
    return x.clamp(node.real("min", -FLT_MAX), node.real("max", FLT_MAX));
  if (node.hasInput(1))
    x = x.apply("max", {node.input(1)});
  return node.hasInput(2) ? x.apply("min", {node.input(2)}) : x;
}

/// Exact wherever the exponent is whole.
Tensor powerOfInteger(Tensor base, Tensor exponent) {
  if (exponent.element() == base.element())
    return base.apply("pow", {exponent});
  // Further out only -1, 0 and 1 have a power that fits, and for them the sign and the parity decide.
  constexpr double kFar = 64;
  Tensor real = exponent.asReals().widened(), parity = exponent.apply("rem", {2}).asWords();
  Tensor near = real.clamp(-kFar, kFar).asWords() + (real.apply("abs") > kFar).select(parity, 0);
  Tensor exact = base.apply("pow", {near.cast(base.element())});
  if (!exponent.isFloat())
    return exact;
  return (real == real.apply("floor"))
      .select(exact, base.cast(real.element()).apply("pow", {real}).cast(base.element()));
}

Tensor power(Node &node) {
  Tensor base = node.input(0), exponent = second(node);
  if (!base.isFloat())
    return powerOfInteger(base, exponent);
  if (exponent.element() == base.element())
    return base.apply("pow", {exponent});
  Tensor result = base.widened().apply("pow", {exponent.cast(base.widened().element())});
  bool isSmall = node.isConstantInput(1) && exponent.size() == 1 &&
                 llvm::all_of(node.constantNumbers(1), [](double number) { return std::abs(number) < 0x1p24; });
  // A large integer loses its parity as a float.
  if (!exponent.isFloat() && !isSmall)
    result = ((base < 0) & ((exponent & 1) != 0)).select(result.apply("abs").apply("neg"), result);
  return result.cast(base.element());
}

Tensor isInfinite(Node &node) {
  bool negative = node.flag("detect_negative", true), positive = node.flag("detect_positive", true);
  if (negative && positive)
    return direct(node, "isinf");
  return node.input(0) == (negative ? -INFINITY : positive ? INFINITY : NAN);
}

Tensor convert(Node &node, Type element) {
  // It concerns only float8e8m0, to which nothing is converted.
  node.ignore({"round_mode"});
  bool saturates = node.flag("saturate", true);
  // Dynamic quantization wants its integer sums only as floats, for which there is the matrix unit.
  if (Tensor product = element.isF32() ? productInFloats(node, node.input(0)) : Tensor())
    return product;
  return isLowBit(element) ? castToLowBit(node, node.input(0), element, saturates) : node.input(0).cast(element);
}

#define UNARY(name, function) {name, 1, 1, TRANSLATION(direct(node, function))}
#define BINARY(name, function) {name, 2, 2, TRANSLATION(node.input(0).apply(function, {second(node)}))}
#define ACTIVATION(name, ...)                                                                                          \
  {name, 1, 1, TRANSLATION(activation(node, [](Node &node, Tensor x) { return __VA_ARGS__; }))}
const Operator kElementwiseOperators[] = {
    UNARY("Abs", "abs"),
    UNARY("Acos", "acos"),
    UNARY("Acosh", "acosh"),
    UNARY("Asin", "asin"),
    UNARY("Asinh", "asinh"),
    UNARY("Atan", "atan"),
    UNARY("Atanh", "atanh"),
    UNARY("BitwiseNot", "not"),
    UNARY("Ceil", "ceil"),
    UNARY("Cos", "cos"),
    UNARY("Cosh", "cosh"),
    UNARY("Erf", "erf"),
    UNARY("Exp", "exp"),
    UNARY("Expm1", "expm1"),
    UNARY("Floor", "floor"),
    UNARY("IsNaN", "isnan"),
    UNARY("Log", "log"),
    UNARY("Log1p", "log1p"),
    UNARY("Neg", "neg"),
    UNARY("Not", "not"),
    UNARY("Reciprocal", "reciprocal"),
    UNARY("Relu", "relu"),
    UNARY("Round", "round"),
    UNARY("Sigmoid", "sigmoid"),
    UNARY("Sign", "sign"),
    UNARY("Sin", "sin"),
    UNARY("Sinh", "sinh"),
    UNARY("Softplus", "softplus"),
    UNARY("Sqrt", "sqrt"),
    UNARY("Tan", "tan"),
    UNARY("Tanh", "tanh"),
    BINARY("Add", "add"),
    BINARY("And", "and"),
    BINARY("BitShift", node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? "shl" : "shr"),
    BINARY("BitwiseAnd", "and"),
    BINARY("BitwiseOr", "or"),
    BINARY("BitwiseXor", "xor"),
    BINARY("Div", "div"),
    BINARY("Equal", "eq"),
    BINARY("Greater", "gt"),
    BINARY("GreaterOrEqual", "ge"),
    BINARY("Less", "lt"),
    BINARY("LessOrEqual", "le"),
    BINARY("Mod", node.flag("fmod") ? "rem" : "mod"),
    BINARY("Mul", "mul"),
    BINARY("Or", "or"),
    BINARY("Sub", "sub"),
    BINARY("Xor", "xor"),
    ACTIVATION("Celu", ownActivation(node, x)),
    ACTIVATION("Elu", ownActivation(node, x)),
    ACTIVATION("HardSigmoid", ownActivation(node, x)),
    ACTIVATION("HardSwish", ownActivation(node, x)),
    ACTIVATION("LeakyRelu", ownActivation(node, x)),
    ACTIVATION("Mish", x.apply("mish")),
    ACTIVATION("Selu", selu(node, x)),
    ACTIVATION("Shrink", shrink(node, x)),
    ACTIVATION("Softsign", ownActivation(node, x)),
    ACTIVATION("Swish", ownActivation(node, x)),
    ACTIVATION("ThresholdedRelu", ownActivation(node, x)),
    {"BitCast", 1, 1, TRANSLATION(node.input(0).bitcast(node.elementType("to")))},
    {"Cast", 1, 1, TRANSLATION(convert(node, node.elementType("to")))},
    {"CastLike", 2, 2, TRANSLATION(convert(node, node.input(1).element()))},
    {"Clip", 1, 3, clip},
    {"GeGLU", 2, 2, TRANSLATION(gatedUnit(node, gelu(node, node.input(0).widened())))},
    {"Gelu", 1, 1, TRANSLATION(gelu(node, node.input(0)))},
    {"Identity", 1, 1, TRANSLATION(Tensor(node, node.anyInput(0)))},
    {"IsInf", 1, 1, isInfinite},
    {"Max", 1, Operator::kAny, TRANSLATION(chain(node, "max"))},
    {"Mean", 1, Operator::kAny, mean},
    {"Min", 1, Operator::kAny, TRANSLATION(chain(node, "min"))},
    {"Pow", 2, 2, power},
    {"PRelu", 2, 2, prelu},
    {"Sum", 1, Operator::kAny, TRANSLATION(chain(node, "add"))},
    {"SwiGLU", 2, 2,
     TRANSLATION(gatedUnit(node, Activation::named(node, "Swish").apply(node, node.input(0).widened())))},
    {"Where", 3, 3, TRANSLATION(direct(node, "select"))},
};

} // namespace

ArrayRef<Operator> elementwiseOperators() { return kElementwiseOperators; }

} // namespace tilewright::importer
