// ONNX Runtime's operators on quantized tensors.

#include "lib/onnx/Layers.h"
#include "lib/onnx/Quantization.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Input `i`, with one scale and one zero point in the two after it.
Tensor dequantized(Node &node, size_t i) {
  node.require(node.input(i + 1).size() == 1, "each tensor takes one scale");
  return dequantize(node, node.input(i), parameter(node, i + 1, node.input(i), 0),
                    parameter(node, i + 2, node.input(i), 0));
}

/// By the scale in input `i` and the zero point after it.
Tensor quantized(Node &node, Tensor x, size_t i, Type type) {
  node.require(node.input(i).size() == 1, "the result takes one scale");
  return quantize(node, divide(x, parameter(node, i, x, 0)), parameter(node, i + 1, x, 0), type);
}

Tensor unary(Node &node, Tensor (*formula)(Node &, Tensor)) {
  return quantized(node, formula(node, dequantized(node, 0)), 3, node.input(0).element());
}

Tensor binary(Node &node, StringRef function) {
  return quantized(node, dequantized(node, 0).apply(function, {dequantized(node, 3)}), 6, node.input(0).element());
}

Tensor pooled(Node &node, Tensor x, bool isGlobal) {
  bool hasChannelsLast = node.flag("channels_last");
  x = hasChannelsLast ? x.moveLastTo(1) : x;
  x = isGlobal ? x.reduce("mean", axesFrom(2, x.rank())) : pool(node, "mean", x);
  return hasChannelsLast ? x.moveLast(1) : x;
}

Tensor softmax(Node &node, Tensor x) {
  node.require(node.has("axis") || node.integer("opset") >= 13, "QLinearSoftmax needs an axis");
  return alongAxis(node, x, node.integer("opset"), [](Tensor y, int64_t axis) { return y.softmax(axis); });
}

Tensor concat(Node &node) {
  SmallVector<Tensor> pieces;
  for (size_t i = 2; i < node.data().inputs.size(); i += 3)
    pieces.push_back(quantized(node, dequantized(node, i), 0, node.input(1).element()));
  return node.concat(pieces, node.integer("axis"));
}

Tensor where(Node &node) {
  return quantized(node, node.input(0).select(dequantized(node, 1), dequantized(node, 4)), 7, node.input(1).element());
}

Tensor quantizedGemm(Node &node) {
  auto matrix = [&](size_t i, StringRef transposes) {
    node.require(node.input(i).rank() == 2, "QGemm multiplies two matrices");
    Tensor x = node.flag(transposes) ? node.input(i).swap(0, 1) : node.input(i);
    return centred(node, x, parameter(node, i + 2, x, 1));
  };
  node.require(node.input(1).size() == 1 && node.optionalInput(2).size() == 1,
               "the first matrix takes one scale and one zero point");
  Tensor sums = matrix(0, "transA").matmul(matrix(3, "transB"));
  if (node.hasInput(6))
    sums = sums + node.input(6).broadcast(sums.liveShape());
  Tensor scale = parameter(node, 1, sums, 1).scaled(node.real("alpha", 1)) * parameter(node, 4, sums, 1);
  if (!node.hasInput(7))
    return sums.asReals() * scale;
  return quantize(node, sums.asReals() * divide(scale, parameter(node, 7, sums, 1)), parameter(node, 8, sums, 1),
                  node.input(8).element());
}

Tensor withBias(Node &node, Tensor sums, size_t i, Type type) {
  return (node.hasInput(i) ? sums + node.input(i).widened() : sums).cast(type);
}

Tensor multiplyDynamically(Node &node) {
  return withBias(node,
                  multiplyCodes(node, quantizeDynamically(node, node.input(0)),
                                {node.input(1), node.input(2), node.optionalInput(3)}),
                  4, node.input(0).element());
}

Tensor multiplyToFloats(Node &node) {
  Tensor sums = multiplyCodes(node, {node.input(0), node.input(2), node.optionalInput(4)},
                              {node.input(1), node.input(3), node.optionalInput(5)});
  return withBias(node, sums, 6, node.input(2).element());
}

Tensor multiplyByFewBits(Node &node) {
  // It allows a coarser product, and demands none.
  node.ignore({"accuracy_level"});
  int64_t depth = node.integer("K"), columns = node.integer("N"), bits = node.integer("bits", 4),
          block = node.integer("block_size");
  node.require(!node.flag("weight_prepacked"), "weights that are laid out for a GPU are not supported");
  node.require(llvm::is_contained({2, 4, 8}, bits) && block > 0 && block <= INT32_MAX && block % 8 == 0,
               "bits must be 2, 4 or 8, and block_size a multiple of 8");
  if (!node.checkShape({depth, columns}))
    return {};
  int64_t blocks = llvm::divideCeilSigned(depth, block);
  auto rows = [&](size_t i, int64_t width) { return node.input(i).reshape({columns, width}); };
  auto spread = [&](Tensor values) {
    return node.hasInput(4) ? inWideType(node, values).gather(node.input(4).slice(0, 0, depth), 1)
                            : spreadOverBlocks(node, values, 1, block, depth);
  };
  Tensor codes = unpackFields(node, rows(1, blocks * block * bits / 8), bits).slice(1, 0, depth);
  Tensor zero =
      !node.hasInput(3) ? codes.like(1 << (bits - 1))
      : node.input(3).isFloat()
          ? spread(rows(3, blocks))
          : spread(unpackFields(node, rows(3, llvm::divideCeilSigned(blocks * bits, 8)), bits).slice(1, 0, blocks));
  Tensor weights = dequantize(node, codes, spread(rows(2, blocks)), zero);
  return withBias(node, node.input(0).widened().matmul(weights.swap(0, 1)), 5, node.input(0).element());
}

Tensor gatherFromBlocks(Node &node) {
  Tensor codes = node.input(0), indices = node.input(1), scales = node.input(2), zero = node.optionalInput(3);
  int64_t axis = codes.checkedAxis(node.integer("quantize_axis", 1)),
          picked = codes.checkedAxis(node.integer("gather_axis", 0));
  int64_t bits = node.integer("bits", 4), block = node.integer("block_size", 128);
  bool isPacked = codes.element() == byteType(node);
  if (isPacked)
    codes = unpackFields(node, codes, bits);
  if (!node.require(scales.rank() == codes.rank(), "the scales need the data's rank"))
    return {};
  int64_t extent = codes.extent(axis), count = codes.extent(picked);
  auto spread = [&](Tensor values) { return spreadOverBlocks(node, values, axis, block ? block : extent, extent); };
  if (zero)
    zero = spread(isPacked ? unpackFields(node, zero, bits).slice(-1, 0, scales.extent(-1)) : zero);
  else if (isPacked)
    zero = codes.like(1 << (bits - 1));
  Tensor table = dequantize(node, codes, spread(scales), zero).cast(scales.element());
  if (node.hasFailed())
    return {};
  // An index out of range gives zeros.
  Tensor inside = indices.clamp(-count, count - 1);
  Tensor isInside =
      (inside == indices).reshapeAxes(indices.rank(), indices.rank(), Shape(table.rank() - 1 - picked, 1));
  return isInside.select(table.gather(inside, picked), 0);
}

#define UNARY(name, ...) {name, 2, 5, TRANSLATION(unary(node, [](Node &node, Tensor x) { return __VA_ARGS__; }))}

const Operator kContribQuantizedOperators[] = {
    UNARY("com.microsoft.QLinearAveragePool", pooled(node, x, false)),
    UNARY("com.microsoft.QLinearGlobalAveragePool", pooled(node, x, true)),
    UNARY("com.microsoft.QLinearLeakyRelu", Activation::named(node, "LeakyRelu").apply(node, x)),
    UNARY("com.microsoft.QLinearSigmoid", x.apply("sigmoid")),
    UNARY("com.microsoft.QLinearSoftmax", softmax(node, x)),
    {"com.microsoft.DequantizeLinear", 2, 3, dequantizeLinear},
    {"com.microsoft.DynamicQuantizeMatMul", 3, 5, multiplyDynamically},
    {"com.microsoft.GatherBlockQuantized", 3, 4, gatherFromBlocks},
    {"com.microsoft.MatMulIntegerToFloat", 4, 7, multiplyToFloats},
    {"com.microsoft.MatMulNBits", 3, 6, multiplyByFewBits},
    {"com.microsoft.QGemm", 2, 9, quantizedGemm},
    {"com.microsoft.QLinearAdd", 2, 8, TRANSLATION(binary(node, "add"))},
    {"com.microsoft.QLinearConcat", 5, Operator::kAny, concat},
    {"com.microsoft.QLinearMul", 2, 8, TRANSLATION(binary(node, "mul"))},
    {"com.microsoft.QLinearWhere", 9, 9, where},
    {"com.microsoft.QuantizeLinear", 2, 3, quantizeLinear},
};

} // namespace

ArrayRef<Operator> contribQuantizedOperators() { return kContribQuantizedOperators; }

} // namespace tilewright::importer
