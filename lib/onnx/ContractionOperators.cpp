// Matrix products, convolutions and pools.

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

Tensor scaled(Tensor x, float factor) { return factor == 1 ? x : x * factor; }

Tensor gemm(Node &node) {
  Tensor left = node.input(0).widened(), right = node.input(1).widened();
  node.require(left.rank() == 2 && right.rank() == 2, "Gemm multiplies two matrices");
  left = node.flag("transA") ? left.swap(0, 1) : left;
  right = node.flag("transB") ? right.swap(0, 1) : right;
  Tensor result = scaled(left.matmul(right), node.real("alpha", 1));
  if (float beta = node.real("beta", 1); node.hasInput(2) && beta != 0)
    result = result + scaled(node.input(2).widened(), beta).broadcast(result.shape());
  return result.cast(node.input(0).element());
}

Shape spatialShape(Tensor x) { return Shape(Integers(x.shape()).drop_front(std::min<int64_t>(x.rank(), 2))); }

/// The node's window over its first input, with the explicit pads.
std::optional<tt::Window> readWindow(Node &node, std::optional<Integers> usualSizes) {
  size_t rank = spatialShape(node.input(0)).size();
  auto read = [&](StringRef name, size_t count, std::optional<Integers> usual, int64_t lowest) {
    Shape values = node.integers(name, usual);
    bool inRange = llvm::all_of(values, [&](int64_t value) { return value >= lowest && value <= INT32_MAX; });
    node.require(values.size() == count && inRange,
                 name + " " + tt::describe(values) + " cannot apply to shape " + tt::describe(node.input(0).shape()));
    return values;
  };
  tt::Window window{read("kernel_shape", rank, usualSizes, 1), read("strides", rank, Shape(rank, 1), 1),
                    read("dilations", rank, Shape(rank, 1), 1), read("pads", 2 * rank, Shape(2 * rank, 0), 0)};
  node.require(!usualSizes || *usualSizes == Integers(window.sizes), "kernel_shape is not the shape of the weights");
  return node.require(rank > 0, "the input has no spatial dimension") ? std::optional(window) : std::nullopt;
}

StringRef autoPad(Node &node) { return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}); }

/// Shares `total` between both ends of a dimension.
void sharePadding(Node &node, tt::Window &window, size_t i, int64_t total) {
  int64_t less = llvm::divideFloorSigned(total, 2);
  window.pads[i] = autoPad(node) == "SAME_UPPER" ? less : total - less;
  window.pads[window.sizes.size() + i] = total - window.pads[i];
}

std::optional<tt::Window> slidingWindow(Node &node, std::optional<Integers> usualSizes = {}) {
  std::optional<tt::Window> window = readWindow(node, usualSizes);
  if (window && autoPad(node).starts_with("SAME"))
    for (auto [i, extent] : llvm::enumerate(spatialShape(node.input(0)))) {
      int64_t lastStart = (extent - 1) / window->strides[i] * window->strides[i];
      sharePadding(node, *window, i, std::max<int64_t>(lastStart + window->span(i) - extent, 0));
    }
  return window;
}

Tensor convolve(Node &node, ArrayRef<Tensor> operands) {
  std::optional<tt::Window> window = slidingWindow(node, spatialShape(operands[1]));
  if (!window)
    return node.fail("");
  return node.make("conv", operands,
                   {{"groups", node.integer("group", 1)},
                    {"strides", window->strides},
                    {"dilations", window->dilations},
                    {"pads", window->pads}});
}

/// A plain convolution of the input, with zeros between its elements, by the mirrored weights.
Tensor convolveTransposed(Node &node) {
  Tensor x = node.input(0), weights = node.input(1);
  std::optional<tt::Window> window = readWindow(node, spatialShape(weights));
  Shape spatial = spatialShape(x), extra = node.integers("output_padding", Shape(spatial.size(), 0));
  Shape wanted = node.integers("output_shape", Shape());
  int64_t groups = node.integer("group", 1);
  if (!node.require(groups > 0 && weights.extent(0) % groups == 0, "the groups must divide the channels") ||
      !node.require(extra.size() == spatial.size() && (wanted.empty() || wanted.size() == spatial.size()) &&
                        !tt::shapeProblem(extra) && !tt::shapeProblem(wanted),
                    "output_padding and output_shape need one extent for each spatial dimension"))
    return {};
  for (auto [i, extent] : llvm::enumerate(spatial)) {
    int64_t axis = i + 2, stride = window->strides[i], reach = window->span(i) - 1;
    if (autoPad(node).starts_with("SAME") || !wanted.empty()) {
      int64_t full = stride * (extent - 1) + extra[i] + reach + 1;
      int64_t excess = full - (wanted.empty() ? extent * stride : wanted[i]);
      sharePadding(node, *window, i, std::max<int64_t>(excess, 0));
      extra[i] -= std::min<int64_t>(excess, 0);
    }
    Shape spaced = x.shape();
    if (node.hasFailed())
      return {};
    spaced[axis] *= stride;
    x = x.unsqueeze(axis + 1).padAxis(axis + 1, 0, stride - 1).reshape(spaced);
    x = x.padAxis(axis, reach - window->before(i), reach - window->after(i) + extra[i] - (stride - 1));
    weights = weights.slice(axis, window->sizes[i] - 1, window->sizes[i], -1);
  }
  Shape grouped{groups, weights.extent(0) / groups, weights.extent(1)}, merged{groups * grouped[2], grouped[1]};
  grouped.append(window->sizes);
  merged.append(window->sizes);
  SmallVector<Tensor> operands{x, weights.reshape(grouped).swap(1, 2).reshape(merged)};
  operands.append(node.inputs(2));
  return node.make("conv", operands, {{"groups", groups}, {"dilations", window->dilations}});
}

Tensor pool(Node &node, StringRef kind, Tensor x) {
  std::optional<tt::Window> window = slidingWindow(node);
  if (!window)
    return node.fail("");
  return node.make("pool", x,
                   {{"kind", kind},
                    {"window", window->sizes},
                    {"strides", window->strides},
                    {"dilations", window->dilations},
                    {"pads", window->pads},
                    {"ceil", node.flag("ceil_mode") && autoPad(node) == "NOTSET"},
                    {"count_padding", node.flag("count_include_pad")}});
}

Tensor globalPool(Node &node, StringRef kind, Tensor x) { return x.reduce(kind, axesFrom(2, x.rank())); }

Tensor lpPool(Node &node, Tensor (*sum)(Node &, StringRef, Tensor)) {
  double order = node.integer("p", 2);
  Tensor powers = node.input(0).widened().apply("abs").apply("pow", {order});
  return sum(node, "sum", powers).apply("pow", {1 / order}).cast(node.input(0).element());
}

Tensor maxPool(Node &node) {
  // It orders only the indices, which are not offered.
  node.ignore({"storage_order"});
  return pool(node, "max", node.input(0));
}

const Operator kOperators[] = {
    {"AveragePool", 1, 1, TRANSLATION(pool(node, "mean", node.input(0)))},
    {"Conv", 2, 3, TRANSLATION(convolve(node, node.inputs()))},
    {"ConvTranspose", 2, 3, convolveTransposed},
    {"Gemm", 2, 3, gemm},
    {"GlobalAveragePool", 1, 1, TRANSLATION(globalPool(node, "mean", node.input(0)))},
    {"GlobalLpPool", 1, 1, TRANSLATION(lpPool(node, globalPool))},
    {"GlobalMaxPool", 1, 1, TRANSLATION(globalPool(node, "max", node.input(0)))},
    {"LpPool", 1, 1, TRANSLATION(lpPool(node, pool))},
    {"MatMul", 2, 2, TRANSLATION(node.input(0).matmul(node.input(1)))},
    {"MaxPool", 1, 1, maxPool},
};

} // namespace

ArrayRef<Operator> contractionOperators() { return kOperators; }

} // namespace tilewright::importer
