#include "lib/stablehlo/Operators.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

unsigned widthOf(Tensor x) { return x.element().getIntOrFloatBitWidth(); }

Type integerType(Node &node, unsigned width, bool isUnsigned) {
  return isUnsigned ? node.builder().getIntegerType(width, /*isSigned=*/false) : node.builder().getIntegerType(width);
}

/// StableHLO spells out each broadcast. Without those, the composites have the forms that later passes know.
Tensor map(Node &node, function_ref<Tensor(ArrayRef<Tensor>)> formula) {
  SmallVector<Tensor> x = node.inputs();
  LiveShape shape = x.back().liveShape();
  if (!shape.known() || llvm::any_of(x, [&](Tensor each) { return each.liveShape() != shape; }))
    return formula(x);
  for (Tensor &each : x)
    each = compact(node, each);
  return formula(x).broadcast(shape);
}

Tensor direct(Node &node, StringRef function, StringRef onBooleans = "") {
  return map(node, [&](ArrayRef<Tensor> x) {
    return node.make("elementwise", x,
                     {{"function", widthOf(x[0]) == 1 && !onBooleans.empty() ? onBooleans : function}});
  });
}

/// JAX joins the start of a reduction to its result once more.
Tensor extreme(Node &node, StringRef kind) {
  return map(node, [&](ArrayRef<Tensor> x) {
    return x[0].rank() == 0 && x[0].element() == x[1].element() && isNeutral(node, kind, x[0])
               ? x[1]
               : x[0].apply(kind, {x[1]});
  });
}

Tensor select(Node &node) {
  return map(node, [&](ArrayRef<Tensor> x) {
    std::optional<double> known = numberOf(node, x[0]);
    bool areAlike =
        node.input(1).liveShape() == node.input(2).liveShape() && node.input(0).rank() <= node.input(1).rank();
    return known && areAlike ? x[*known != 0 ? 1 : 2] : x[0].select(x[1], x[2]);
  });
}

Tensor shiftRight(Node &node, bool isLogical) {
  return map(node, [&](ArrayRef<Tensor> x) {
    Type type = integerType(node, widthOf(x[0]), isLogical);
    return (x[0].cast(type) >> x[1].cast(type)).cast(x[0].element());
  });
}

Tensor compare(Node &node) {
  std::string relation = node.choice("comparison_direction", {"EQ", "NE", "GE", "GT", "LE", "LT"}).lower();
  bool isTotal = node.choice("compare_type", {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}) == "TOTALORDER";
  node.require(node.has("comparison_direction"), "the comparison has no direction");
  auto key = [&](Tensor x) { return widthOf(x) == 1 ? x.asWords() : isTotal && x.isFloat() ? totalKey(node, x) : x; };
  return map(node, [&](ArrayRef<Tensor> x) { return key(x[0]).apply(relation, {key(x[1])}); });
}

/// As in XLA, a float that an integer cannot hold saturates, and NaN gives 0.
Tensor convert(Node &node) {
  Type type = declaredType(node).getElementType();
  return map(node, [&](ArrayRef<Tensor> x) {
    if (!x[0].isFloat() || !type.isInteger() || type.isInteger(1) || x[0].element().isF64())
      return x[0].cast(type);
    return x[0].apply("isnan").select(x[0].like(0), x[0].apply("trunc")).saturate(type);
  });
}

/// The wider type's pieces lie along a last axis, the lowest first.
Tensor bitcast(Node &node) {
  Tensor x = node.input(0);
  Type type = declaredType(node).getElementType();
  unsigned from = widthOf(x), to = type.getIntOrFloatBitWidth(), narrow = std::min(from, to), wide = std::max(from, to);
  if (from == to || narrow == 1)
    return x.bitcast(type);
  Type word = integerType(node, wide, true);
  Tensor shifts = node.iota(wide / narrow).cast(word) * narrow, bits = x.bitcast(integerType(node, from, true));
  if (from > to)
    return (bits.unsqueeze(-1) >> shifts).cast(integerType(node, to, true)).bitcast(type);
  return (bits.cast(word) << shifts).reduce("sum", -1, false).bitcast(type);
}

Tensor reducePrecision(Node &node) {
  constexpr int64_t kExponentBits = 8, kMantissaBits = 23;
  int64_t exponent = node.integer("exponent_bits"), mantissa = node.integer("mantissa_bits");
  if (!node.require(exponent >= 1 && mantissa >= 0 && node.input(0).isFloat() && widthOf(node.input(0)) <= 32,
                    "the operand must hold floats of at most 32 bits, and the format needs an exponent"))
    return {};
  Tensor x = node.input(0).widened(), rounded = x;
  if (mantissa < kMantissaBits) {
    int64_t dropped = kMantissaBits - mantissa;
    Tensor bits = x.bitcast(node.builder().getI32Type());
    bits = (bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) & -(1 << dropped);
    rounded = bits.bitcast(x.element());
  }
  if (exponent < kExponentBits) {
    int bias = (1 << (exponent - 1)) - 1;
    Tensor size = rounded.apply("abs");
    rounded = (size >= std::ldexp(1, bias + 1))
                  .select(rounded * INFINITY, (size < std::ldexp(1, 1 - bias)).select(rounded * 0, rounded));
  }
  return x.apply("isnan").select(x, rounded).cast(node.input(0).element());
}

Tensor isFinite(Tensor x) { return (x.apply("isnan") | x.apply("isinf")).apply("not"); }

#define UNARY(name, function) {name, 1, RESULT(direct(node, function))}
#define BINARY(name, ...) {name, 2, RESULT(direct(node, __VA_ARGS__))}
const Translation kElementwiseOperators[] = {
    UNARY("abs", "abs"),
    UNARY("cbrt", "cbrt"),
    UNARY("ceil", "ceil"),
    UNARY("cosine", "cos"),
    UNARY("count_leading_zeros", "clz"),
    UNARY("exponential", "exp"),
    UNARY("exponential_minus_one", "expm1"),
    UNARY("floor", "floor"),
    UNARY("log", "log"),
    UNARY("log_plus_one", "log1p"),
    UNARY("logistic", "sigmoid"),
    UNARY("negate", "neg"),
    UNARY("not", "not"),
    UNARY("popcnt", "popcount"),
    UNARY("round_nearest_afz", "round_away"),
    UNARY("round_nearest_even", "round"),
    UNARY("rsqrt", "rsqrt"),
    UNARY("sign", "sign"),
    UNARY("sine", "sin"),
    UNARY("sqrt", "sqrt"),
    UNARY("tan", "tan"),
    UNARY("tanh", "tanh"),
    UNARY("chlo.acos", "acos"),
    UNARY("chlo.acosh", "acosh"),
    UNARY("chlo.asin", "asin"),
    UNARY("chlo.asinh", "asinh"),
    UNARY("chlo.atan", "atan"),
    UNARY("chlo.atanh", "atanh"),
    UNARY("chlo.cosh", "cosh"),
    UNARY("chlo.erf", "erf"),
    UNARY("chlo.erf_inv", "erf_inv"),
    UNARY("chlo.erfc", "erfc"),
    UNARY("chlo.is_inf", "isinf"),
    UNARY("chlo.sinh", "sinh"),
    UNARY("chlo.tan", "tan"),
    BINARY("add", "add", "or"),
    BINARY("and", "and"),
    BINARY("atan2", "atan2"),
    BINARY("divide", "div"),
    BINARY("multiply", "mul", "and"),
    BINARY("or", "or"),
    BINARY("power", "pow"),
    BINARY("remainder", "rem"),
    BINARY("shift_left", "shl"),
    BINARY("subtract", "sub"),
    BINARY("xor", "xor"),
    {"bitcast_convert", 1, RESULT(bitcast(node))},
    {"chlo.square", 1, RESULT(node.input(0) * node.input(0))},
    {"clamp", 3, RESULT(map(node, [](ArrayRef<Tensor> x) { return x[1].clamp(x[0], x[2]); }))},
    {"compare", 2, RESULT(compare(node))},
    {"convert", 1, RESULT(convert(node))},
    {"is_finite", 1, RESULT(isFinite(node.input(0)))},
    {"maximum", 2, RESULT(extreme(node, "max"))},
    {"minimum", 2, RESULT(extreme(node, "min"))},
    {"reduce_precision", 1, RESULT(reducePrecision(node))},
    {"select", 3, RESULT(select(node))},
    {"shift_right_arithmetic", 2, RESULT(shiftRight(node, false))},
    {"shift_right_logical", 2, RESULT(shiftRight(node, true))},
};

} // namespace

Tensor totalKey(Node &node, Tensor x) {
  Tensor bits = x.bitcast(integerType(node, widthOf(x), false));
  return (bits < 0).select(bits.apply("xor", {neutralFor("min", bits)}), bits);
}

ArrayRef<Translation> elementwiseOperators() { return kElementwiseOperators; }

} // namespace tilewright::importer::hlo
