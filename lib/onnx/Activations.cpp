#include "lib/onnx/Layers.h"

#include <cfloat>

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor leak(Tensor x, Tensor negative) { return (x < 0).select(negative, x); }

#define FORMULA(...) [](Tensor x, double alpha, double beta) { return __VA_ARGS__; }
ArrayRef<Activation> activations() {
  static const Activation kActivations[] = {
      {"Affine", {1, 0}, FORMULA(x * alpha + beta)},
      {"Celu", {1}, FORMULA(leak(x, (x / alpha).apply("expm1") * alpha))},
      {"Clip", {-FLT_MAX, FLT_MAX}, FORMULA(x.clamp(alpha, beta))},
      {"Elu", {1}, FORMULA(leak(x, x.apply("expm1") * alpha))},
      {"HardSigmoid", {0.2F, 0.5F}, FORMULA((x * alpha + beta).clamp(0, 1))},
      {"HardSwish", {}, FORMULA((x + 3).clamp(0, 6) * (1.0 / 6) * x)},
      {"LeakyRelu", {0.01F}, FORMULA(leak(x, x * alpha))},
      {"Relu", {}, FORMULA(x.apply("relu"))},
      {"ScaledTanh", {1, 1}, FORMULA((x * beta).apply("tanh") * alpha)},
      {"Sigmoid", {}, FORMULA(x.apply("sigmoid"))},
      {"Softplus", {}, FORMULA(x.apply("softplus"))},
      {"Softsign", {}, FORMULA(x / (x.apply("abs") + 1))},
      {"Swish", {1}, FORMULA(x.apply("gated", {x.scaled(alpha)}))},
      {"Tanh", {}, FORMULA(x.apply("tanh"))},
      {"ThresholdedRelu", {1}, FORMULA((x > alpha).select(x, 0))},
  };
  return kActivations;
}
#undef FORMULA

} // namespace

const Activation &Activation::named(Node &node, StringRef name) {
  for (const Activation &activation : activations())
    if (activation.name.equals_insensitive(name))
      return activation;
  node.fail("activation '" + name + "' is not supported; use one of " +
            llvm::join(llvm::map_range(activations(), [](const Activation &known) { return known.name; }), ", "));
  return activations().front();
}

Tensor Activation::apply(Node &node, Tensor x, StringRef prefix) const {
  auto parameter = [&](size_t i, StringRef name) {
    return i < defaults.size() ? node.real((prefix + name).str(), defaults[i]) : 0;
  };
  return formula(x, parameter(0, "alpha"), parameter(1, "beta"));
}

} // namespace tilewright::importer
