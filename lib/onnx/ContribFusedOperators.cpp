// The operators into which ONNX Runtime's optimiser fuses float layers.

#include "lib/onnx/Layers.h"
#include "lib/onnx/Quantization.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// The first input in f32, with input `i` added if it is there.
Tensor biased(Node &node, size_t i = 1) {
  Tensor x = node.input(0).widened();
  return node.hasInput(i) ? x + node.input(i).widened() : x;
}

Tensor narrowed(Node &node, Tensor x) { return x.cast(node.input(0).element()); }

Tensor quickGelu(Node &node) {
  return narrowed(node,
                  Activation::named(node, "Swish").formula(node.input(0).widened(), node.real("alpha", 1.702F), 0));
}

Tensor splitGelu(Node &node) {
  Tensor x = biased(node);
  std::vector<Tensor> halves = x.split(-1, {x.extent(-1) / 2, x.extent(-1) / 2});
  return narrowed(node, halves[0] * halves[1].apply("gelu"));
}

Tensor fusedMatMul(Node &node) {
  auto operand = [&](size_t i, StringRef letter) {
    Tensor x = node.input(i).widened();
    if (node.flag(("transBatch" + letter).str()))
      x = x.moveLast(0).swap(-2, -1);
    return node.flag(("trans" + letter).str()) && x.rank() > 1 ? x.swap(-2, -1) : x;
  };
  return narrowed(node, operand(0, "A").matmul(operand(1, "B")).scaled(node.real("alpha", 1)));
}

Tensor fusedGemm(Node &node) {
  return narrowed(node, Activation::named(node, node.text("activation")).apply(node, gemm(node), "activation_"));
}

Tensor fusedConv(Node &node) {
  SmallVector<Tensor> operands{node.input(0).widened(), node.input(1).widened()};
  if (node.hasInput(2))
    operands.push_back(node.input(2).widened());
  Tensor sums = convolve(node, operands);
  if (node.hasInput(3))
    sums = sums + node.input(3).widened();
  if (!node.has("activation"))
    return narrowed(node, sums);
  const Activation &activation = Activation::named(node, node.text("activation"));
  SmallVector<double> values = node.has("activation_params") ? node.reals("activation_params") : SmallVector<double>();
  node.require(values.size() >= activation.defaults.size(),
               activation.name + " needs " + Twine(activation.defaults.size()) + " activation_params");
  values.resize(2);
  return narrowed(node, activation.formula(sums, values[0], values[1]));
}

/// The norm `name` over the last axis of an f32 tensor.
Tensor normalise(Node &node, StringRef name, Tensor x, Tensor scale, Tensor bias) {
  SmallVector<Tensor> operands{x, scale.widened()};
  if (bias)
    operands.push_back(bias.widened());
  return node.make(name, operands, {{"axis", int64_t{-1}}, {"epsilon", node.real("epsilon", 1e-12F)}});
}

Tensor skipNorm(Node &node, bool centres) {
  Tensor sum = biased(node, centres ? 4 : 3) + node.input(1).widened();
  node.setOutput(3, narrowed(node, sum));
  return narrowed(node, normalise(node, centres ? "layer_norm" : "rms_norm", sum, node.input(2),
                                  centres ? node.optionalInput(3) : Tensor()));
}

/// `weights` gives the inputs 2 to 6 as floats: the tables of words, positions and segments, the scale and the bias.
Tensor embedNorm(Node &node, function_ref<Tensor(size_t)> weights, Tensor positions) {
  // It only guides the inference of shapes.
  node.ignore({"mask_index_type"});
  Tensor words = node.input(0);
  node.require(words.rank() == 2 && node.hasInput(1) == node.hasInput(4),
               "the words must be a matrix, and segments need their table");
  auto lookUp = [&](size_t table, Tensor indices) { return weights(table).gather(indices, 0).widened(); };
  Tensor sum = lookUp(2, words) + lookUp(3, positions ? positions : node.iota(words.liveExtent(1)));
  if (node.hasInput(1))
    sum = sum + lookUp(4, node.input(1));
  Tensor mask = node.hasInput(7) ? node.input(7) : words.like(0).broadcast(words.liveShape()), scale = weights(5);
  node.setOutput(1, (mask == 1).asWords().reduce("sum", 1, false));
  node.setOutput(2, sum.cast(scale.element()));
  return normalise(node, "layer_norm", sum, scale, weights(6)).cast(scale.element());
}

Tensor plainEmbedNorm(Node &node) {
  return embedNorm(node, [&](size_t i) { return node.input(i); }, node.optionalInput(8));
}

Tensor quantizedEmbedNorm(Node &node) {
  constexpr size_t kToScale = 6, kToZero = 11;
  return embedNorm(node,
                   [&](size_t i) {
                     return dequantize(node, node.input(i), node.input(i + kToScale).reshape({}),
                                       node.input(i + kToZero).reshape({}));
                   },
                   {});
}

const Operator kContribFusedOperators[] = {
    {"com.microsoft.BiasAdd", 3, 3, TRANSLATION(narrowed(node, biased(node) + node.input(2).widened()))},
    {"com.microsoft.BiasGelu", 2, 2, TRANSLATION(narrowed(node, biased(node).apply("gelu")))},
    {"com.microsoft.BiasSplitGelu", 2, 2, splitGelu},
    {"com.microsoft.EmbedLayerNormalization", 1, 9, plainEmbedNorm},
    {"com.microsoft.FastGelu", 1, 2, TRANSLATION(narrowed(node, biased(node).apply("gelu_tanh")))},
    {"com.microsoft.FusedConv", 2, 4, fusedConv},
    {"com.microsoft.FusedGemm", 2, 3, fusedGemm},
    {"com.microsoft.FusedMatMul", 2, 2, fusedMatMul},
    {"com.microsoft.Gelu", 1, 1, TRANSLATION(node.input(0).apply("gelu"))},
    {"com.microsoft.QEmbedLayerNormalization", 1, 18, quantizedEmbedNorm},
    {"com.microsoft.QuickGelu", 1, 1, quickGelu},
    {"com.microsoft.SkipLayerNormalization", 3, 5, TRANSLATION(skipNorm(node, true))},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, TRANSLATION(skipNorm(node, false))},
    {"SimplifiedLayerNormalization", 2, 2, rmsNorm},
};

} // namespace

ArrayRef<Operator> contribFusedOperators() { return kContribFusedOperators; }

} // namespace tilewright::importer
