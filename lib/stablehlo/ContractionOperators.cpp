// Products, convolutions, and the linear algebra that takes a step for each row.

#include "lib/onnx/Layers.h"
#include "lib/onnx/Loops.h"
#include "lib/stablehlo/Operators.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

/// Multiplies both operands in a type that holds them and the result. `--precision` takes the place of their own.
Tensor inResultType(Node &node, function_ref<Tensor(Tensor, Tensor)> multiply) {
  node.ignore({"precision_config", "algorithm"});
  Type result = declaredType(node).getElementType(), type = result.isInteger(1) ? node.builder().getI32Type() : result;
  for (Tensor x : node.inputs())
    if (x.isFloat() && x.element() != type && !type.isF64())
      type = x.element().isF64() ? x.element() : node.builder().getF32Type();
  Tensor product = multiply(node.input(0).cast(type), node.input(1).cast(type));
  return node.hasFailed() ? product : product.cast(result);
}

/// An operand of a general product, with the roles of its axes.
struct Factor {
  Factor(Node &node, Tensor x, const std::string &side)
      : x(x), batch(axesOf(node, side + "_batching_dimensions", x.rank())),
        depth(axesOf(node, side + "_contracting_dimensions", x.rank())),
        free(otherAxes(x.rank(), joined(batch, depth))) {}

  Tensor matrices(Node &node, Integers rows, Integers columns) const {
    return reshaped(
        node, inOrder(x, joined(batch, rows, columns)),
        joined(extentsAlong(x, batch), LiveShape{extentsAlong(x, rows).product(), extentsAlong(x, columns).product()}));
  }

  Tensor x;
  Shape batch, depth, free;
};

Tensor multiplyGenerally(Node &node, Tensor first, Tensor second) {
  Factor left(node, first, "lhs"), right(node, second, "rhs");
  if (!node.require(left.batch.size() == right.batch.size() && left.depth.size() == right.depth.size(),
                    "both operands need as many batching dimensions, and as many contracting ones"))
    return {};
  for (auto [own, other] : llvm::zip_equal(joined(left.batch, left.depth), joined(right.batch, right.depth)))
    node.requireEqual(first.liveExtent(own), second.liveExtent(other));
  // Without a batch the rows keep their axes, as a layer's do.
  Tensor rows = left.batch.empty() && left.depth.size() == 1 ? inOrder(first, joined(left.free, left.depth))
                                                             : left.matrices(node, left.free, left.depth);
  return rows.matmul(right.matrices(node, right.depth, right.free))
      .reshape(joined(extentsAlong(first, joined(left.batch, left.free)), extentsAlong(second, right.free)));
}

Tensor mirrored(Tensor weights, int64_t axis) {
  return weights.slice(axis, std::max<int64_t>(weights.extent(axis) - 1, 0), weights.extent(axis), -1);
}

/// Without strides, a convolution of a dilated image is a transposed one, which need not multiply the zeros.
Tensor convolveDilated(Node &node, Tensor x, Tensor weights, const Padding &padding, Integers dilations,
                       int64_t groups) {
  Shape strides;
  for (auto [i, gap] : llvm::enumerate(padding.interior)) {
    strides.push_back(gap + 1);
    weights = mirrored(weights, i + 2);
  }
  weights = weights.reshapeAxes(0, 1, {groups, weights.extent(0) / groups}).swap(1, 2);
  weights = weights.reshapeAxes(0, 2, groups * weights.extent(1));
  tt::SlidingWindow window{spatialShape(weights), strides, Shape(dilations)};
  Shape after;
  for (size_t i = 0; i < strides.size() && !node.hasFailed(); ++i) {
    window.pads.push_back(window.span(i) - 1 - padding.low[i]);
    after.push_back(window.span(i) - 1 - padding.high[i]);
  }
  window.pads.append(after);
  return node.hasFailed() ? weights : convolveTransposed(node, {x, weights}, window, groups);
}

Tensor convolve(Node &node, Tensor x, Tensor weights) {
  x = inOrder(x, node.integers("input_order"));
  weights = inOrder(weights, node.integers("kernel_order"));
  int64_t rank = x.rank() - 2, groups = node.integer("feature_group_count", 1),
          batches = node.integer("batch_group_count", 1);
  if (!node.require(rank >= 0 && weights.rank() == x.rank() && std::min(groups, batches) == 1 &&
                        weights.extent(0) % (groups * batches) == 0,
                    "the operands need equal ranks, and one count of groups that divides the filters"))
    return {};
  if (batches > 1) {
    x = x.reshapeAxes(0, 1, {batches, x.liveExtent(0).floorDiv(batches)}).swap(0, 1);
    x = x.reshapeAxes(1, 3, x.liveExtent(2) * (groups = batches));
  }
  Shape strides = listOf(node, "window_strides", rank, 1, 1), dilations = listOf(node, "rhs_dilation", rank, 1, 1);
  Padding padding = Padding::of(node, rank);
  for (auto [i, step, isMirrored] :
       llvm::enumerate(listOf(node, "lhs_dilation", rank, 1, 1), listOf(node, "window_reversal", rank, 0, 0))) {
    padding.interior[i] = step - 1;
    weights = isMirrored ? mirrored(weights, i + 2) : weights;
  }
  Shape order = node.integers("output_order"), pads = joined(padding.low, padding.high);
  bool isDilated = llvm::count(padding.interior, 0) < rank;
  if (Tensor sums; isDilated && llvm::count(strides, 1) == rank && !x.varies() &&
                   node.attempt([&] { sums = convolveDilated(node, x, weights, padding, dilations, groups); }))
    return fromOrder(node, sums, order);
  if (isDilated || llvm::any_of(pads, [](int64_t amount) { return amount < 0; })) {
    Shape none{0, 0};
    x = Padding{joined(none, padding.low), joined(none, padding.high), joined(none, padding.interior)}.apply(x, 0);
    pads.assign(2 * rank, 0);
  }
  Tensor sums = rank == 0
                    ? node.make("conv", {x.unsqueeze(2), weights.unsqueeze(2)}, {{"groups", groups}}).at(2, 0)
                    : node.make("conv", {x, weights},
                                {{"groups", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}});
  return fromOrder(node, sums, order);
}

bool checkSquare(Node &node, Tensor a) {
  return node.require(a.rank() >= 2 && a.extent(-1) == a.extent(-2) && a.extent(-1) > 0 && a.isFloat(),
                      "the operand must hold square matrices of floats");
}

/// Each step finds one column, and takes its product with itself out of the rest.
Tensor cholesky(Node &node) {
  bool isLower = node.flag("lower");
  Tensor a = node.input(0).widened();
  if (!checkSquare(node, a))
    return {};
  Tensor places = node.iota(a.extent(-1));
  Loop loop{.count = a.extent(-1), .carried = {(isLower ? a : a.swap(-2, -1)).value()}, .areReversed = {false}};
  Values all = loop.run(node, [&](const Step &step, ArrayRef<Value> carried) -> Loop::Outcome {
    Tensor rest(node, carried[0]), column = step.pick(rest, -1);
    column = (places >= step.number).select(column / step.pick(column, -1).apply("sqrt").unsqueeze(-1), 0);
    return {{(rest - column.unsqueeze(-1) * column.unsqueeze(-2)).value()}, {column}};
  });
  if (node.hasFailed())
    return {};
  Tensor factor = Tensor(node, all.back()).moveLast(0);
  factor = factor.apply("isnan").reduce("max", {-2, -1}).select(factor.like(NAN), factor);
  return (isLower ? factor : factor.swap(-2, -1)).cast(node.input(0).element());
}

/// Each step finds one row of the solution, and takes it out of the rows that are left.
Tensor solveTriangular(Node &node) {
  bool isLeft = node.flag("left_side"), hasUnitDiagonal = node.flag("unit_diagonal");
  bool transposes = (node.choice("transpose_a", {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}) == "NO_TRANSPOSE") != isLeft;
  bool isBackward = node.flag("lower") == transposes;
  Tensor a = node.input(0).widened(), b = node.input(1).widened();
  if (!checkSquare(node, a))
    return {};
  a = transposes ? a.swap(-2, -1) : a;
  b = isLeft ? b : b.swap(-2, -1);
  int64_t count = a.extent(-1);
  node.requireEqual(b.liveExtent(-2), count);
  Loop loop{.count = count, .carried = {b.value()}, .areReversed = {isBackward}};
  Values all = loop.run(node, [&](const Step &step, ArrayRef<Value> carried) -> Loop::Outcome {
    Tensor rest(node, carried[0]), column = step.pick(a, -1, isBackward), row = step.pick(rest, -2, isBackward);
    if (!hasUnitDiagonal)
      row = row / step.pick(column, -1, isBackward).unsqueeze(-1);
    return {{(rest - column.unsqueeze(-1) * row.unsqueeze(-2)).value()}, {row}};
  });
  if (node.hasFailed())
    return {};
  Tensor x = Tensor(node, all.back()).moveLast(0);
  return (isLeft ? x.swap(-2, -1) : x).cast(node.input(1).element());
}

const Translation kContractionOperators[] = {
    {"cholesky", 1, RESULT(cholesky(node))},
    {"convolution", 2, RESULT(inResultType(node, [&](Tensor x, Tensor w) { return convolve(node, x, w); }))},
    {"dot", 2, RESULT(inResultType(node, [](Tensor a, Tensor b) { return a.matmul(b); }))},
    {"dot_general", 2, RESULT(inResultType(node, [&](Tensor a, Tensor b) { return multiplyGenerally(node, a, b); }))},
    {"triangular_solve", 2, RESULT(solveTriangular(node))},
};

} // namespace

ArrayRef<Translation> contractionOperators() { return kContractionOperators; }

} // namespace tilewright::importer::hlo
