// Quantized tensors: an integer q stands for (q - zero point) * scale.

#include "lib/onnx/Node.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor asReal(Node &node, Tensor x) { return x.cast(node.builder().getF32Type()); }
Tensor asWord(Node &node, Tensor x) { return x.cast(node.builder().getI32Type()); }
Tensor divide(Tensor x, Tensor divisor) { return x.apply("div_rounded", {divisor}); }
Type byteType(Node &node) { return node.builder().getIntegerType(8, /*isSigned=*/false); }

/// Input `i`, a scale or zero point. A single one becomes a scalar, and a vector lies along `axis` of `x`.
Tensor parameter(Node &node, size_t i, Tensor x, int64_t axis) {
  Tensor values = node.input(i);
  if (values.size() == 1)
    return values.reshape({});
  return values.rank() == 1 ? values.along(axis, x.rank()) : values;
}

/// The same for the first input, by the node's own axis and block size.
Tensor blockParameter(Node &node, size_t i) {
  Tensor x = node.input(0), values = node.input(i);
  int64_t axis = node.integer("axis", 1), block = node.integer("block_size", 0);
  if (block == 0 || values.size() == 1)
    return parameter(node, i, x, axis);
  axis = x.checkedAxis(axis);
  int64_t extent = x.extent(axis);
  if (!node.require(block > 0 && values.rank() == x.rank() &&
                        values.extent(axis) == llvm::divideCeilSigned(extent, block),
                    "scales and zero points need one entry for each block"))
    return values;
  return values.gather(node.iota(extent) / std::min(block, extent), axis).broadcast(x.shape());
}

/// The nearest integer of `type` to `steps` above the zero point.
Tensor quantize(Node &node, Tensor steps, Tensor zero, Type type) {
  node.require(type.isInteger(8) || type.isInteger(16), "quantized integers must have 8 or 16 bits");
  double count = type.isInteger(8) ? 0x1p8 : 0x1p16, lowest = type.isUnsignedInteger() ? 0 : -count / 2;
  steps = asReal(node, steps).apply("round");
  return (zero ? steps + asReal(node, zero) : steps).clamp(lowest, lowest + count - 1).cast(type);
}

Tensor quantizeLinear(Node &node) {
  // It concerns only 8-bit floats.
  node.ignore({"saturate"});
  Tensor scale = blockParameter(node, 1), zero = node.hasInput(2) ? blockParameter(node, 2) : Tensor();
  Type precision = node.elementType("precision", scale.isFloat() ? scale.element() : node.builder().getF32Type());
  return quantize(node, divide(node.input(0).cast(precision), scale.cast(precision)), zero,
                  node.elementType("output_dtype", zero ? zero.element() : byteType(node)));
}

Tensor dequantizeLinear(Node &node) {
  Tensor steps = asWord(node, node.input(0)), scale = blockParameter(node, 1);
  node.require(!node.input(0).isFloat(), "quantized tensors must hold integers");
  if (node.hasInput(2))
    steps = steps - asWord(node, blockParameter(node, 2));
  return (asReal(node, steps) * asReal(node, scale)).cast(node.elementType("output_dtype", scale.element()));
}

Tensor quantizeDynamically(Node &node) {
  Tensor x = node.input(0);
  auto extreme = [&](StringRef kind) { return x.reduce(kind, axesFrom(0, x.rank()), false).apply(kind, {0}); };
  Tensor lowest = extreme("min"), range = extreme("max") - lowest;
  Tensor scale = (range == 0).select(x.like(1), divide(range, x.like(255)));
  Tensor zero = quantize(node, divide(lowest.apply("neg"), scale), {}, byteType(node));
  node.setOutput(1, scale);
  node.setOutput(2, zero);
  return quantize(node, divide(x, scale), zero, byteType(node));
}

/// Input `i` as i32, less the zero point in input `zero`.
Tensor centred(Node &node, size_t i, size_t zero, int64_t axis) {
  Tensor x = asWord(node, node.input(i));
  return node.hasInput(zero) ? x - asWord(node, parameter(node, zero, x, axis)) : x;
}

/// For the QLinear operators, which agree on the places of their scales and zero points.
Tensor requantize(Node &node, Tensor sums, int64_t leftAxis, int64_t rightAxis) {
  auto scale = [&](size_t i, int64_t axis) { return asReal(node, parameter(node, i, sums, axis)); };
  Tensor steps = asReal(node, sums) * divide(scale(1, leftAxis) * scale(4, rightAxis), scale(6, leftAxis));
  return quantize(node, steps, parameter(node, 7, sums, leftAxis), node.input(7).element());
}

Tensor convolveLinear(Node &node) {
  SmallVector<Tensor> operands{centred(node, 0, 2, 1), centred(node, 3, 5, 0)};
  operands.append(node.inputs(8));
  return requantize(node, convolve(node, operands), 1, 1);
}

Tensor multiplyLinear(Node &node) {
  // The product of a vector lacks an axis, which the scales count.
  bool isRow = node.input(0).rank() == 1, isColumn = node.input(3).rank() == 1;
  Tensor left = centred(node, 0, 2, -2), right = centred(node, 3, 5, -1);
  Tensor sums = (isRow ? left.unsqueeze(0) : left).matmul(isColumn ? right.unsqueeze(1) : right);
  return requantize(node, sums, -2, -1).reshape(isRow || isColumn ? left.matmul(right).shape() : sums.shape());
}

const Operator kOperators[] = {
    {"ConvInteger", 2, 4, TRANSLATION(convolve(node, {centred(node, 0, 2, 1), centred(node, 1, 3, 0)}))},
    {"DequantizeLinear", 2, 3, dequantizeLinear},
    {"DynamicQuantizeLinear", 1, 1, quantizeDynamically},
    {"MatMulInteger", 2, 4, TRANSLATION(centred(node, 0, 2, -2).matmul(centred(node, 1, 3, -1)))},
    {"QLinearConv", 8, 9, convolveLinear},
    {"QLinearMatMul", 8, 8, multiplyLinear},
    {"QuantizeLinear", 2, 3, quantizeLinear},
};

} // namespace

ArrayRef<Operator> quantizedOperators() { return kOperators; }

} // namespace tilewright::importer
