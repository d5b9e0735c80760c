// A random number is a hash of a key and of its element's coordinates, so each core draws its own and none has state.

#include "lib/onnx/Layers.h"
#include "lib/onnx/Loops.h"

#include "llvm/Support/xxhash.h"

#include <bit>
#include <numbers>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// The finaliser of MurmurHash3: each bit of a word changes half of the result's.
Tensor mixed(Tensor x) {
  x = x.apply("xor", {x >> 16}) * 0x85EBCA6B;
  x = x.apply("xor", {x >> 13}) * 0xC2B2AE35;
  return x.apply("xor", {x >> 16});
}

/// An f32 in [0, 1) for each element. Each call draws anew, as does each step of a loop.
Tensor uniform(Node &node, const LiveShape &shape) {
  constexpr uint32_t kGoldenRatio = 0x9E3779B9;
  Draws &draws = node.draws();
  Type word = node.builder().getIntegerType(32, /*isSigned=*/false);
  std::optional<float> seed = !node.has("seed")                       ? std::nullopt
                              : node.data().operatorName == "Dropout" ? std::optional<float>(node.integer("seed"))
                                                                      : node.real("seed");
  if (!seed && !draws.seed)
    draws.unseeded.insert(node.data().name);
  uint32_t own = seed ? std::bit_cast<uint32_t>(*seed) : llvm::xxh3_64bits(node.data().name);
  Tensor key = mixed(node.constant({}, word, own));
  auto add = [&](Tensor number) { key = mixed(key + mixed(number.cast(word) + kGoldenRatio)); };
  add(node.scalar(draws.counts[node.data().name]++));
  if (draws.seed)
    add({node, draws.seed});
  llvm::for_each(stepsAround(node), add);
  for (auto [axis, extent] : llvm::enumerate(shape))
    add(node.iota(extent).along(axis, shape.size()));
  return (key >> 8).asWords().asReals() * 0x1p-24;
}

/// By the method of Box and Muller.
Tensor normal(Node &node, const LiveShape &shape) {
  Tensor share = uniform(node, shape), radius = ((share.like(1) - share).apply("log") * -2).apply("sqrt");
  return radius * ((uniform(node, shape) - 0.5) * (2 * std::numbers::pi)).apply("cos");
}

Tensor draw(Node &node, bool isNormal) {
  bool isLike = node.hasInput(0);
  Shape given = isLike ? Shape() : node.integers("shape");
  Type type = node.elementType("dtype", isLike ? node.input(0).element() : node.builder().getF32Type());
  if (!node.checkShape(given) || !node.require(isa<FloatType>(type), "dtype must be a type of floats"))
    return {};
  LiveShape shape = isLike ? node.input(0).liveShape() : given;
  if (isNormal)
    return (normal(node, shape).scaled(node.real("scale", 1)) + node.real("mean", 0)).cast(type);
  float low = node.real("low", 0), high = node.real("high", 1);
  // Rounding to the type must not reach `high`.
  APFloat highest(high);
  highest.next(/*nextDown=*/true);
  bool isInexact = false;
  highest.convert(cast<FloatType>(type).getFloatSemantics(), APFloat::rmTowardNegative, &isInexact);
  Tensor drawn = uniform(node, shape).scaled(high - low) + low;
  return (low < high ? drawn.apply("min", {drawn.like(highest.convertToDouble())}) : drawn).cast(type);
}

Tensor bernoulli(Node &node) {
  Tensor chances = node.input(0);
  return (uniform(node, chances.liveShape()) < chances.cast(node.builder().getF32Type()))
      .cast(node.elementType("dtype", chances.element()));
}

/// The class whose logit is largest once Gumbel's noise is added has just its probability.
Tensor multinomial(Node &node) {
  Tensor logits = node.input(0).cast(node.builder().getF32Type());
  int64_t samples = node.integer("sample_size", 1);
  if (!node.require(logits.rank() == 2, "the input must be [batch, classes]") || !node.checkShape(samples))
    return {};
  Tensor share = uniform(node, {logits.liveExtent(0), samples, logits.liveExtent(1)}).apply("max", {0x1p-25});
  Tensor scores = logits.unsqueeze(1) - share.apply("log").apply("neg").apply("log");
  return node.make("argmax", scores, {{"axis", int64_t{2}}})
      .cast(node.elementType("dtype", node.builder().getI32Type()));
}

Tensor dropout(Node &node) {
  node.ignore({"ratio", "seed", "is_test"});
  Tensor x = node.input(0);
  Type mask = node.opset() < 10 ? x.element() : node.builder().getI1Type();
  if (!node.hasInput(2) || (node.fold(node.input(2)) && node.constantInteger(2) == 0)) {
    node.setOutput(1, node.constant({}, mask, 1).broadcast(x.liveShape()));
    return x;
  }
  Tensor half = node.constant({}, node.builder().getF32Type(), 0.5);
  Tensor ratio =
      node.input(2).reshape({}).select(node.hasInput(1) ? node.input(1).reshape({}).cast(half.element()) : half, 0);
  Tensor stays = uniform(node, x.liveShape()) >= ratio, scale = (ratio.like(1) - ratio).apply("reciprocal");
  node.setOutput(1, stays);
  return stays.select(x.widened() * scale.cast(x.widened().element()), 0).cast(x.element());
}

const Operator kRandomOperators[] = {
    {"Bernoulli", 1, 1, bernoulli},
    {"Dropout", 1, 3, dropout},
    {"Multinomial", 1, 1, multinomial},
    {"RandomNormal", 0, 0, TRANSLATION(draw(node, true))},
    {"RandomNormalLike", 1, 1, TRANSLATION(draw(node, true))},
    {"RandomUniform", 0, 0, TRANSLATION(draw(node, false))},
    {"RandomUniformLike", 1, 1, TRANSLATION(draw(node, false))},
};

} // namespace

ArrayRef<Operator> randomOperators() { return kRandomOperators; }

} // namespace tilewright::importer
