#include "lib/onnx/CarriedTypes.h"

#include "tilewright/tt/Composites.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor carriedAs(Node &node, Tensor carrier, Type element) {
  if (node.hasFailed())
    return carrier;
  Value value = carrier.value();
  return {node, tt::CastOp::create(node.builder(), value.getLoc(), tt::typeOf(value).clone(element), value)};
}

Tensor roundToSmallFloat(Node &node, Tensor x, FloatType type, bool saturates) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  node.require(APFloat::semanticsHasZero(semantics),
               "nothing can be converted to float8e8m0; only its constants are read");
  double largest = APFloat::getLargest(semantics).convertToDouble();
  Type real = node.builder().getF32Type();
  x = x.cast(real);
  constexpr int kExponentField = 0x7F800000;
  Tensor binade = (x.bitcast(node.builder().getI32Type()) & kExponentField).bitcast(real);
  Tensor spacing =
      binade.clamp(std::ldexp(1, APFloat::semanticsMinExponent(semantics)), std::exp2(std::ilogb(largest))) *
      std::ldexp(1, 1 - static_cast<int>(APFloat::semanticsPrecision(semantics)));
  Tensor rounded = (x / spacing).apply("round") * spacing;
  if (saturates || !APFloat::semanticsHasNaN(semantics))
    return rounded.clamp(-largest, largest);
  return (rounded.apply("abs") > largest)
      .select(rounded * (APFloat::semanticsHasInf(semantics) ? INFINITY : NAN), rounded);
}

/// The one of f32 and i64 that holds all values of `x`.
Tensor comparable(Node &node, Tensor x) {
  bool fitsFloat = x.isFloat() || x.element().getIntOrFloatBitWidth() <= 16;
  return x.cast(fitsFloat ? Type(node.builder().getF32Type()) : node.builder().getI64Type());
}

/// A comparison of two f64 tensors, of which each has a carrier or is constant.
std::optional<Tensor> compareDoubles(Node &node, StringRef relation, ArrayRef<Tensor> operands) {
  Tensor left = carrierOf(node, operands[0]), right = carrierOf(node, operands[1]);
  if (left && right) {
    left = comparable(node, left), right = comparable(node, right);
    return left.element() == right.element() ? std::optional(left.apply(relation, {right})) : std::nullopt;
  }
  Tensor bound = left || right ? node.fold(operands[left ? 1 : 0]) : Tensor();
  if (!bound)
    return std::nullopt;
  auto holds = [&](Tensor x, Tensor y) { return left ? x.apply(relation, {y}) : y.apply(relation, {x}); };
  // No value of the carrier lies between the bound and its neighbour, so only the neighbour itself needs care.
  Tensor x = comparable(node, left ? left : right);
  Tensor neighbour = x.isFloat() ? (bound.apply("abs") < FLT_MIN).select(bound.like(0), bound).cast(x.element())
                                 : bound.saturate(x.element());
  Tensor atNeighbour = holds(node.fold(neighbour.cast(bound.element())), bound);
  Tensor result = (x == neighbour).select(atNeighbour, holds(x, neighbour));
  return x.isFloat() ? result : bound.apply("isnan").select(atNeighbour, result);
}

} // namespace

bool isLowBit(Type element) {
  unsigned width = element.getIntOrFloatBitWidth();
  return isa<FloatType>(element) ? width <= 8 : width > 1 && width < 8;
}

Type carrierTypeOf(Type lowBit) {
  Builder builder(lowBit.getContext());
  return isa<FloatType>(lowBit) ? Type(builder.getBF16Type()) : builder.getI8Type();
}

std::string unpackLowBits(Type lowBit, ArrayRef<char> packed, int64_t count) {
  unsigned width = lowBit.getIntOrFloatBitWidth(), size = carrierTypeOf(lowBit).getIntOrFloatBitWidth() / 8;
  SmallVector<uint16_t, 256> values;
  for (unsigned code : llvm::seq(1U << width)) {
    APInt bits(width, code);
    if (auto real = dyn_cast<FloatType>(lowBit)) {
      APFloat number(real.getFloatSemantics(), bits);
      values.push_back(std::bit_cast<uint32_t>(number.isNaN() ? NAN : number.convertToFloat()) >> 16);
    } else {
      values.push_back(lowBit.isUnsignedInteger() ? code : bits.getSExtValue());
    }
  }
  std::string bytes(count * size, 0);
  for (int64_t i = 0; i < count; ++i) {
    unsigned code = static_cast<uint8_t>(packed[i * width / 8]) >> (i * width % 8) & (values.size() - 1);
    std::memcpy(&bytes[i * size], &values[code], size);
  }
  return bytes;
}

Tensor carrierOf(Node &node, Tensor x) {
  auto cast = x ? x.value().getDefiningOp<tt::CastOp>() : nullptr;
  if (!cast || !(isLowBit(x.element()) || x.element().isF64()))
    return {};
  return {node, cast.getInput()};
}

Tensor castToLowBit(Node &node, Tensor x, Type lowBit, bool saturates) {
  if (auto real = dyn_cast<FloatType>(lowBit)) {
    x = roundToSmallFloat(node, x, real, saturates);
  } else {
    double count = 1 << lowBit.getIntOrFloatBitWidth(), lowest = lowBit.isUnsignedInteger() ? 0 : -count / 2;
    x = ((x.asWords() - lowest) & (count - 1)) + lowest;
  }
  return carriedAs(node, x.cast(carrierTypeOf(lowBit)), lowBit);
}

std::optional<Tensor> makeOnCarriers(Node &node, StringRef name, ArrayRef<Tensor> operands, ArrayRef<Setting> settings,
                                     Integers shape, Type element) {
  Tensor first = operands.empty() ? Tensor() : carrierOf(node, operands[0]);
  if (name == "cast" && isLowBit(element))
    return castToLowBit(node, operands[0], element, /*saturates=*/true);
  // An f64 rounds a 64-bit integer, which only another integer would show.
  if (name == "cast" && first &&
      !(first.element().isInteger(64) && element.getIntOrFloatBitWidth() > 1 && element.isInteger()))
    return first.cast(element);
  if (first &&
      llvm::is_contained({"broadcast", "concat", "gather", "gather_nd", "reshape", "slice", "transpose"}, name)) {
    SmallVector<Tensor> carriers(operands);
    MutableArrayRef<Tensor> moved = MutableArrayRef(carriers).take_front(name == "concat" ? carriers.size() : 1);
    if (llvm::all_of(moved, [&](Tensor &x) {
          return x.element() == operands[0].element() && (x = carrierOf(node, x)) && x.element() == first.element();
        }))
      return carriedAs(node, node.make(name, carriers, settings, shape), operands[0].element());
  }
  if (llvm::any_of(operands, [](Tensor x) { return isLowBit(x.element()); }) || (element && isLowBit(element)))
    return node.fail(node.data().operatorName +
                     " does not take floats of 8 bits or fewer, or integers of 4 or 2; cast or dequantize them first");
  if (name != "elementwise" || !llvm::all_of(operands, [](Tensor x) { return x.element().isF64(); }))
    return std::nullopt;
  auto function = std::get<StringRef>(settings.front().value);
  if (first && (function == "isnan" || function == "isinf"))
    return first.asReals().apply(function);
  if (operands.size() == 2 && llvm::is_contained({"eq", "ne", "lt", "le", "gt", "ge"}, function))
    return compareDoubles(node, function, operands);
  return std::nullopt;
}

} // namespace tilewright::importer
