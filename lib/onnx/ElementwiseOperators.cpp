#include "lib/onnx/Node.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// A function of `tt.elementwise` on all the inputs.
Tensor direct(Node &node, StringRef function) {
  return node.make("elementwise", node.inputs(), {{"function", function}});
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

Tensor leak(Tensor x, Tensor negative) { return (x < 0).select(negative, x); }
Tensor hardSigmoid(Tensor x, double slope, double offset) { return (x * slope + offset).clamp(0, 1); }

Tensor celu(Node &node, Tensor x) {
  double alpha = node.real("alpha", 1);
  return leak(x, (x / alpha).apply("expm1") * alpha);
}

Tensor selu(Node &node, Tensor x) {
  bool isFirst = node.opset() < 6;
  return leak(x, x.apply("expm1") * node.real("alpha", isFirst ? 1.6732F : 1.67326319F)) *
         node.real("gamma", isFirst ? 1.0507F : 1.05070102F);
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
  node.require(node.opset() >= 7, "PRelu needs opset 7 or later");
  return leak(node.input(0), node.input(0) * node.input(1));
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
  Tensor base = node.input(0), exponent = node.input(1);
  if (!base.isFloat())
    return powerOfInteger(base, exponent);
  if (exponent.element() == base.element())
    return base.apply("pow", {exponent});
  Tensor result = base.widened().apply("pow", {exponent.cast(base.widened().element())});
  bool isSmall = exponent.size() == 1 && node.isConstantInput(1) &&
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
  // Both concern only 8-bit floats.
  node.ignore({"saturate", "round_mode"});
  return node.input(0).cast(element);
}

Tensor dropout(Node &node) {
  node.ignore({"ratio", "seed", "is_test"});
  node.require(!node.hasInput(2) || node.constantInteger(2) == 0,
               "training is not supported; export the model for inference");
  Type mask = node.opset() < 10 ? node.input(0).element() : node.builder().getI1Type();
  node.setOutput(1, node.constant(node.input(0).shape(), mask, 1));
  return node.input(0);
}

#define UNARY(name, function) {name, 1, 1, TRANSLATION(direct(node, function))}
#define BINARY(name, function) {name, 2, 2, TRANSLATION(direct(node, function))}
#define ACTIVATION(name, ...)                                                                                          \
  {name, 1, 1, TRANSLATION(activation(node, [](Node &node, Tensor x) { return __VA_ARGS__; }))}
const Operator kOperators[] = {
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
    UNARY("Floor", "floor"),
    UNARY("Gelu", node.choice("approximate", {"none", "tanh"}) == "tanh" ? "gelu_tanh" : "gelu"),
    UNARY("IsNaN", "isnan"),
    UNARY("Log", "log"),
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
    ACTIVATION("Celu", celu(node, x)),
    ACTIVATION("Elu", leak(x, x.apply("expm1") * node.real("alpha", 1))),
    ACTIVATION("HardSigmoid", hardSigmoid(x, node.real("alpha", 0.2F), node.real("beta", 0.5F))),
    ACTIVATION("HardSwish", (x + 3).clamp(0, 6) * (1.0 / 6) * x),
    ACTIVATION("LeakyRelu", leak(x, x *node.real("alpha", 0.01F))),
    ACTIVATION("Mish", x.apply("mish")),
    ACTIVATION("Selu", selu(node, x)),
    ACTIVATION("Shrink", shrink(node, x)),
    ACTIVATION("Softsign", x / (x.apply("abs") + 1)),
    ACTIVATION("Swish", x.apply("gated", {x * node.real("alpha", 1)})),
    ACTIVATION("ThresholdedRelu", (x > node.real("alpha", 1)).select(x, 0)),
    {"BitCast", 1, 1, TRANSLATION(node.make("bitcast", node.input(0), {}, {}, node.elementType("to")))},
    {"Cast", 1, 1, TRANSLATION(convert(node, node.elementType("to")))},
    {"CastLike", 2, 2, TRANSLATION(convert(node, node.input(1).element()))},
    {"Clip", 1, 3, clip},
    {"Dropout", 1, 3, dropout},
    {"Identity", 1, 1, TRANSLATION(node.input(0))},
    {"IsInf", 1, 1, isInfinite},
    {"Max", 1, Operator::kAny, TRANSLATION(chain(node, "max"))},
    {"Mean", 1, Operator::kAny, mean},
    {"Min", 1, Operator::kAny, TRANSLATION(chain(node, "min"))},
    {"Pow", 2, 2, power},
    {"PRelu", 2, 2, prelu},
    {"Sum", 1, Operator::kAny, TRANSLATION(chain(node, "add"))},
    {"Where", 3, 3, TRANSLATION(direct(node, "select"))},
};

} // namespace

ArrayRef<Operator> elementwiseOperators() { return kOperators; }

} // namespace tilewright::importer
