#include "lib/onnx/Quantization.h"

#include "lib/onnx/CarriedTypes.h"
#include "lib/onnx/Padded.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor asSingles(Node &node, Tensor x) { return x.cast(node.builder().getF32Type()); }

/// A scale or zero point of the first input, by the node's own axis and block size.
Tensor blockParameter(Node &node, size_t i) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 1), block = node.integer("block_size", 0);
  if (block == 0 || !node.hasInput(i) || node.input(i).size() == 1)
    return parameter(node, i, x, axis);
  node.require(node.input(i).rank() == x.rank(), "scales and zero points of blocks need the input's rank");
  return spreadOverBlocks(node, node.input(i), axis, block, x.extent(axis)).broadcast(x.liveShape());
}

/// Whether an i32 tensor holds bytes, or differences of bytes.
bool holdsBytes(Value words, bool mayBeDifference = true) {
  if (auto cast = words.getDefiningOp<tt::CastOp>())
    return tt::elementTypeOf(cast.getInput()).isInteger(8);
  if (auto op = words.getDefiningOp<tt::ElementwiseOp>())
    return mayBeDifference && op.getFunction() == "sub" && holdsBytes(op.getInputs()[0], false) &&
           holdsBytes(op.getInputs()[1], false);
  std::optional<tt::ConstantData> data = tt::ConstantData::of(words);
  return data && llvm::all_of(llvm::seq(data->type().getNumElements()),
                              [&](int64_t i) { return llvm::isInt<9>(llvm::SignExtend64<32>(data->bitsAt(i))); });
}

} // namespace

Tensor parameter(Node &node, size_t i, Tensor x, int64_t axis) {
  Tensor values = node.optionalInput(i);
  if (!values)
    return values;
  return values.size() == 1 ? values.reshape({}) : values.rank() == 1 ? values.along(axis, x.rank()) : values;
}

Tensor inWideType(Node &node, Tensor values) { return values.isFloat() ? asSingles(node, values) : values.asWords(); }

Tensor spreadOverBlocks(Node &node, Tensor values, int64_t axis, int64_t block, int64_t extent) {
  if (!node.require(block > 0 && values.extent(axis) == llvm::divideCeilSigned(extent, block),
                    "scales and zero points need one entry for each block"))
    return values;
  return inWideType(node, values).repeatEach(axis, std::min(block, extent)).slice(axis, 0, extent);
}

Tensor centred(Node &node, Tensor codes, Tensor zero) {
  codes = zero && zero.isFloat() ? asSingles(node, codes) : inWideType(node, codes);
  return zero ? codes - zero.cast(codes.element()) : codes;
}

Tensor dequantize(Node &node, Tensor codes, Tensor scale, Tensor zero) {
  return centred(node, codes, zero).asReals() * asSingles(node, scale);
}

Tensor quantize(Node &node, Tensor steps, Tensor zero, Type type, bool saturates) {
  unsigned bits = type.getIntOrFloatBitWidth();
  if (!node.require(isLowBit(type) || type.isInteger(8) || type.isInteger(16),
                    "quantized integers must have 2 to 16 bits, and floats at most 8"))
    return steps;
  auto shifted = [&](Tensor x) { return zero ? x + asSingles(node, zero) : x; };
  steps = asSingles(node, steps);
  if (isa<FloatType>(type))
    return castToLowBit(node, shifted(steps), type, saturates);
  double count = 1 << bits, lowest = type.isUnsignedInteger() ? 0 : -count / 2;
  return shifted(steps.apply("round")).clamp(lowest, lowest + count - 1).cast(type);
}

Quantized quantizeDynamically(Node &node, Tensor x) {
  auto extreme = [&](StringRef kind) { return x.reduce(kind, axesFrom(0, x.rank()), false).apply(kind, {0}); };
  Tensor lowest = extreme("min"), range = extreme("max") - lowest;
  Tensor scale = (range == 0).select(x.like(1), divide(range, x.like(255)));
  Tensor zero = quantize(node, divide(lowest.apply("neg"), scale), {}, byteType(node));
  return {quantize(node, divide(x, scale), zero, byteType(node)), scale, zero};
}

Tensor multiplyCodes(Node &node, const Quantized &left, const Quantized &right) {
  node.require(left.scale.size() == 1 && left.zero.size() == 1, "the first factor takes one scale and one zero point");
  // Even a bf16 holds the difference of two bytes, and floats can use the matrix unit.
  auto steps = [&](const Quantized &x) { return centred(node, x.codes, x.zero).asReals(); };
  return steps(left).matmul(steps(right)) * (left.scale.widened().reshape({}) * right.scale.widened());
}

Tensor productInFloats(Node &node, Tensor sums) {
  Padded padded(node, sums);
  sums = padded.data;
  Operation *op = sums ? sums.value().getDefiningOp() : nullptr;
  if (!isa_and_present<tt::MatmulOp, tt::ConvOp>(op) || !sums.element().isSignlessInteger(32) ||
      !llvm::all_of(op->getOperands(), [](Value factor) { return holdsBytes(factor); }))
    return {};
  auto factors =
      llvm::map_to_vector(op->getOperands(), [&](Value factor) { return Tensor(node, factor).asReals().value(); });
  if (node.hasFailed())
    return {};
  Operation *product = node.builder().clone(*op);
  product->setOperands(factors);
  product->getResult(0).setType(tt::typeOf(sums.value()).clone(node.builder().getF32Type()));
  padded.data = {node, product->getResult(0)};
  return padded.marked();
}

Tensor quantizeLinear(Node &node) {
  Tensor scale = blockParameter(node, 1), zero = blockParameter(node, 2);
  Type own = node.input(1).element();
  bool hasOwnPrecision = isa<FloatType>(own) && !isLowBit(own);
  Type precision = node.elementType("precision", hasOwnPrecision ? own : node.builder().getF32Type());
  return quantize(node, divide(node.input(0).cast(precision), scale.cast(precision)), zero,
                  node.elementType("output_dtype", zero ? node.input(2).element() : byteType(node)),
                  node.flag("saturate", true));
}

Tensor dequantizeLinear(Node &node) {
  Tensor codes = node.input(0), scale = blockParameter(node, 1);
  node.require(!codes.isFloat() || isLowBit(codes.element()),
               "quantized tensors must hold integers, or floats of at most 8 bits");
  return dequantize(node, codes, scale, blockParameter(node, 2))
      .cast(node.elementType("output_dtype", node.input(1).element()));
}

} // namespace tilewright::importer
