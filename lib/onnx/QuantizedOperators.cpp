// ONNX's own operators on quantized tensors.

#include "lib/onnx/Layers.h"
#include "lib/onnx/Quantization.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor dynamicQuantizeLinear(Node &node) {
  auto [codes, scale, zero] = quantizeDynamically(node, node.input(0));
  node.setOutput(1, scale);
  node.setOutput(2, zero);
  return codes;
}

/// Input `i`, less the zero point in input `zero`.
Tensor centred(Node &node, size_t i, size_t zero, int64_t axis) {
  return centred(node, node.input(i), parameter(node, zero, node.input(i), axis));
}

/// For the QLinear operators, which agree on the places of their scales and zero points.
Tensor requantize(Node &node, Tensor sums, int64_t leftAxis, int64_t rightAxis) {
  auto scale = [&](size_t i, int64_t axis) { return parameter(node, i, sums, axis).widened(); };
  Tensor steps = sums.asReals() * divide(scale(1, leftAxis) * scale(4, rightAxis), scale(6, leftAxis));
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
  return requantize(node, sums, -2, -1).reshape(isRow || isColumn ? left.matmul(right).liveShape() : sums.liveShape());
}

const Operator kQuantizedOperators[] = {
    {"ConvInteger", 2, 4, TRANSLATION(convolve(node, {centred(node, 0, 2, 1), centred(node, 1, 3, 0)}))},
    {"DequantizeLinear", 2, 3, dequantizeLinear},
    {"DynamicQuantizeLinear", 1, 1, dynamicQuantizeLinear},
    {"MatMulInteger", 2, 4, TRANSLATION(centred(node, 0, 2, -2).matmul(centred(node, 1, 3, -1)))},
    {"QLinearConv", 8, 9, convolveLinear},
    {"QLinearMatMul", 8, 8, multiplyLinear},
    {"QuantizeLinear", 2, 3, quantizeLinear},
};

} // namespace

ArrayRef<Operator> quantizedOperators() { return kQuantizedOperators; }

} // namespace tilewright::importer
