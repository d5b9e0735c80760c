// Reductions, scans and normalisations.

#include "lib/onnx/Layers.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// One of ONNX's ReduceX nodes, with its axes.
struct Reducer {
  explicit Reducer(Node &node) : node(node), axes(node.list("axes", 1).value_or(Shape())) {
    if (!node.flag("noop_with_empty_axes") && axes.empty())
      axes = axesFrom(0, node.input(0).rank());
  }

  Tensor operator()(StringRef kind, Tensor terms) const {
    return terms.reduce(kind, axes, node.flag("keepdims", true));
  }

  Node &node;
  Shape axes;
};

/// Integers in 64 bits, for a sum that may overflow where the result does not.
Tensor withHeadroom(Node &node, Tensor x) {
  if (x.isFloat() || x.element().isInteger(1))
    return x;
  return x.cast(x.element().isUnsignedInteger() ? node.builder().getIntegerType(64, false)
                                                : node.builder().getI64Type());
}

/// ONNX leaves the mean of nothing undefined, and ONNX Runtime gives 0.
Tensor meanOrZero(const Reducer &reduce, Tensor x) {
  x = withHeadroom(reduce.node, x);
  Extent count = 1;
  for (int64_t axis : reduce.axes)
    count = count * x.liveExtent(axis);
  return count.lowest() > 0 ? reduce("mean", x) : reduce("sum", x) / count.atLeast(1);
}

Tensor euclideanNorm(const Reducer &reduce, Tensor x) {
  x = withHeadroom(reduce.node, x);
  Tensor sum = reduce("sum", x * x), root = sum.asReals().apply("sqrt");
  if (x.isFloat())
    return root;
  // A step of Newton's method gives the bits that an f32 lacks, and overshoots by one at most.
  root = root.cast(x.element()).apply("max", {1});
  root = (root + sum / root) >> 1;
  return root - (root * root > sum).cast(x.element());
}

Tensor reduction(Node &node, Tensor (*formula)(const Reducer &, Tensor)) {
  return formula(Reducer(node), node.input(0).widened()).cast(node.input(0).element());
}

Tensor logSumExp(const Reducer &reduce, Tensor x) {
  x = x.asReals();
  // An infinite shift would turn an infinite answer into NaN.
  Tensor shift = x.reduce("max", reduce.axes).clamp(-FLT_MAX, FLT_MAX);
  Tensor sum = reduce("sum", (x - shift).apply("exp"));
  return sum.apply("log") + shift.reshape(sum.liveShape());
}

Tensor search(Node &node, StringRef name) {
  int64_t axis = node.integer("axis", 0);
  Tensor index = node.make(name, node.input(0), {{"axis", axis}, {"last", node.flag("select_last_index")}});
  return node.flag("keepdims", true) ? index.unsqueeze(axis) : index;
}

Tensor softmax(Node &node, bool log) {
  return alongAxis(node, node.input(0), node.opset(), [&](Tensor x, int64_t axis) { return x.softmax(axis, log); });
}

Tensor hardmax(Node &node) {
  return alongAxis(node, node.input(0), node.opset(), [&](Tensor x, int64_t axis) {
    Tensor winner = node.make("argmax", x, {{"axis", axis}}).cast(node.builder().getI32Type()).unsqueeze(axis);
    return (winner == node.iota(x.liveExtent(axis)).along(axis, x.rank())).cast(x.element());
  });
}

Tensor scan(Node &node, StringRef function, double identity) {
  Tensor x = node.input(0).widened();
  int64_t axis = x.checkedAxis(node.constantInteger(1)), direction = node.flag("reverse") ? -1 : 1;
  if (node.flag("exclusive"))
    x = x.padAxis(axis, direction, -direction, identity);
  return prefixes(x, axis, direction, identity, [&](Tensor a, Tensor b) { return a.apply(function, {b}); })
      .cast(node.input(0).element());
}

Tensor logAddExp(Tensor a, Tensor b) {
  // Equal infinities have no difference.
  Tensor gap = (a == b).select(a.like(0), (a - b).apply("abs"));
  return a.apply("max", {b}) + gap.apply("neg").apply("exp").apply("log1p");
}

Tensor logCumSumExp(Node &node) {
  Tensor x = node.input(0);
  return prefixes(x.widened(), x.checkedAxis(node.integer("axis", 0)), 1, -INFINITY, logAddExp).cast(x.element());
}

float epsilonOf(Node &node) {
  // Statistics are always kept in f32.
  node.ignore({"stash_type"});
  return node.real("epsilon", 1e-5F);
}

Tensor layerNorm(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.checkedAxis(node.integer("axis", -1));
  if (node.wantsOutput(1) || node.wantsOutput(2)) {
    Tensor mean = x.widened().reduce("mean", axesFrom(axis, x.rank())), centred = x.widened() - mean;
    Tensor variance = (centred * centred).reduce("mean", axesFrom(axis, x.rank()));
    Type stashed = node.elementType("stash_type", node.builder().getF32Type());
    node.setOutput(1, mean.cast(stashed));
    node.setOutput(2, (variance + epsilonOf(node)).apply("rsqrt").cast(stashed));
  }
  return node.make("layer_norm", node.inputs(), {{"axis", axis}, {"epsilon", epsilonOf(node)}});
}

/// Input `i`, shaped to broadcast along the channels of the first.
Tensor perChannel(Node &node, size_t i) {
  Tensor x = node.input(0), values = node.input(i).cast(x.widened().element());
  return x.rank() == 1 ? values : values.along(1, x.rank());
}

Tensor groupNorm(Node &node, int64_t groups, bool scalesGroups) {
  Tensor x = node.input(0).widened();
  if (!node.require(x.rank() > 1 && groups > 0 && x.extent(1) % groups == 0, "the groups must divide the channels"))
    return {};
  LiveShape grouped = x.liveShape();
  grouped[1] = x.extent(1) / groups;
  grouped.insert(grouped.begin() + 1, groups);
  SmallVector<Tensor> operands{x.reshape(grouped), x.like(1)};
  if (scalesGroups)
    operands = {operands[0], perChannel(node, 1).unsqueeze(1), perChannel(node, 2).unsqueeze(1)};
  Tensor normal =
      node.make("layer_norm", operands, {{"axis", int64_t{2}}, {"epsilon", epsilonOf(node)}}).reshape(x.liveShape());
  return (scalesGroups ? normal : normal * perChannel(node, 1) + perChannel(node, 2)).cast(node.input(0).element());
}

Tensor batchNorm(Node &node) {
  // In older opsets, it is the further outputs that ask for training.
  node.ignore({"momentum", "is_test"});
  node.require(!node.flag("training_mode"), "training is not supported; export the model for inference");
  Tensor x = node.input(0).widened();
  auto input = [&](size_t i) {
    return node.flag("spatial", true) || node.input(i).rank() == 1 ? perChannel(node, i)
                                                                   : node.input(i).cast(x.element());
  };
  Tensor scale = input(1) / (input(4) + epsilonOf(node)).apply("sqrt");
  return ((x - input(3)) * scale + input(2)).cast(node.input(0).element());
}

Tensor lpNormalization(Node &node) {
  Tensor x = node.input(0).widened();
  int64_t order = node.integer("p", 2), axis = node.integer("axis", -1);
  node.require(order == 1 || order == 2, "p must be 1 or 2");
  Tensor norm = order == 1 ? x.apply("abs").reduce("sum", axis) : (x * x).reduce("sum", axis).apply("sqrt");
  return (x / (norm == 0).select(x.like(1), norm)).cast(node.input(0).element());
}

Tensor meanVarianceNormalization(Node &node) {
  Shape axes = node.integers("axes", Shape{0, 2, 3});
  if (axes.empty())
    axes = axesFrom(0, node.input(0).rank());
  Tensor x = node.input(0).widened(), centred = x - x.reduce("mean", axes);
  return (centred / ((centred * centred).reduce("mean", axes).apply("sqrt") + node.real("epsilon", 1e-9F)))
      .cast(node.input(0).element());
}

Tensor localResponseNormalization(Node &node) {
  Tensor x = node.input(0).widened();
  int64_t size = node.integer("size"), channels = x.extent(x.checkedAxis(1));
  if (!node.require(size > 0, "size must be positive"))
    return {};
  Tensor squares = (x * x).reshape({x.liveExtent(0), 1, channels, x.liveShape().product(2)});
  Tensor sums = node.make(
      "pool", squares,
      {{"kind", StringRef("sum")}, {"window", Shape{size, 1}}, {"pads", Shape{(size - 1) / 2, 0, size / 2, 0}}});
  Tensor base = sums.reshape(x.liveShape()) * (node.real("alpha", 1e-4F) / size) + node.real("bias", 1);
  return (x * base.apply("pow", {-node.real("beta", 0.75F)})).cast(node.input(0).element());
}

#define REDUCTION(name, ...)                                                                                           \
  {name, 1, 2, TRANSLATION(reduction(node, [](const Reducer &reduce, Tensor x) { return __VA_ARGS__; }))}
const Operator kReductionOperators[] = {
    REDUCTION("ReduceL1", reduce("sum", x.apply("abs"))),
    REDUCTION("ReduceL2", euclideanNorm(reduce, x)),
    REDUCTION("ReduceLogSum", reduce("sum", x.asReals()).apply("log")),
    REDUCTION("ReduceLogSumExp", logSumExp(reduce, x)),
    REDUCTION("ReduceMax", reduce("max", x)),
    REDUCTION("ReduceMean", meanOrZero(reduce, x)),
    REDUCTION("ReduceMin", reduce("min", x)),
    REDUCTION("ReduceProd", reduce("prod", x)),
    REDUCTION("ReduceSum", reduce("sum", x)),
    REDUCTION("ReduceSumSquare", reduce("sum", x *x)),
    {"ArgMax", 1, 1, TRANSLATION(search(node, "argmax"))},
    {"ArgMin", 1, 1, TRANSLATION(search(node, "argmin"))},
    {"BatchNormalization", 5, 5, batchNorm},
    {"CumProd", 2, 2, TRANSLATION(scan(node, "mul", 1))},
    {"CumSum", 2, 2, TRANSLATION(scan(node, "add", 0))},
    {"GroupNormalization", 3, 3, TRANSLATION(groupNorm(node, node.integer("num_groups"), node.opset() < 21))},
    {"Hardmax", 1, 1, hardmax},
    {"InstanceNormalization", 3, 3, TRANSLATION(groupNorm(node, node.input(0).extent(1), true))},
    {"LayerNormalization", 2, 3, layerNorm},
    {"LogCumSumExp", 1, 1, logCumSumExp},
    {"LogSoftmax", 1, 1, TRANSLATION(softmax(node, true))},
    {"LpNormalization", 1, 1, lpNormalization},
    {"LRN", 1, 1, localResponseNormalization},
    {"MeanVarianceNormalization", 1, 1, meanVarianceNormalization},
    {"RMSNormalization", 2, 2, rmsNorm},
    {"Softmax", 1, 1, TRANSLATION(softmax(node, false))},
};

} // namespace

/// Each round doubles how far the partial results reach.
Tensor prefixes(Tensor x, int64_t axis, int64_t direction, double identity,
                function_ref<Tensor(Tensor, Tensor)> combine) {
  for (int64_t distance = 1; distance < x.liveExtent(axis).highest(); distance *= 2)
    x = combine(x, x.padAxis(axis, distance * direction, -distance * direction, identity));
  return x;
}

Tensor alongAxis(Node &node, Tensor x, int64_t opset, function_ref<Tensor(Tensor, int64_t)> formula) {
  int64_t axis = x.checkedAxis(node.integer("axis", opset < 13 ? 1 : -1));
  if (opset >= 13)
    return formula(x, axis);
  LiveShape from = x.liveShape();
  return formula(x.reshapeAxes(axis, x.rank(), from.product(axis)), axis).reshape(from);
}

Tensor rmsNorm(Node &node) {
  Tensor x = node.input(0), scale = node.input(1);
  // The input need not fit the scale's type until it is normalised.
  if (x.element() != scale.element())
    x = x.widened();
  return node
      .make("rms_norm", {x, scale.cast(x.element())},
            {{"axis", node.integer("axis", -1)}, {"epsilon", epsilonOf(node)}})
      .cast(scale.element());
}

ArrayRef<Operator> reductionOperators() { return kReductionOperators; }

} // namespace tilewright::importer
