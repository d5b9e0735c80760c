// Matrix products, convolutions and pools.

#include "lib/onnx/Layers.h"
#include "lib/onnx/LiveExtents.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <numeric>

using namespace mlir;

namespace tilewright::importer {
namespace {

StringRef autoPad(Node &node) { return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}); }

/// Shares `total` between both ends of a dimension.
void sharePadding(Node &node, tt::SlidingWindow &window, size_t i, int64_t total) {
  int64_t less = llvm::divideFloorSigned(total, 2);
  window.pads[i] = autoPad(node) == "SAME_UPPER" ? less : total - less;
  window.pads[window.sizes.size() + i] = total - window.pads[i];
}

/// The extents after the batch and the channels, or the most that they can be.
Shape spatialBounds(Tensor x) {
  return llvm::map_to_vector(axesFrom(2, x.rank()), [&](int64_t axis) { return x.liveExtent(axis).highest(); });
}

/// Padding that depends on an extent which varies is added to `x` itself, if there is a `fill` for it.
std::optional<tt::SlidingWindow> slidingWindow(Node &node, Tensor &x, std::optional<double> fill,
                                               std::optional<Integers> usualSizes = {}) {
  std::optional<tt::SlidingWindow> window = readWindow(node, spatialBounds(x), usualSizes);
  for (size_t i = 0; window && autoPad(node).starts_with("SAME") && i < window->sizes.size(); ++i) {
    int64_t axis = i + 2, stride = window->strides[i];
    Extent extent = fill || stride == 1 ? x.liveExtent(axis) : x.extent(axis);
    Extent total = ((extent - 1).floorDiv(stride) * stride + window->span(i) - extent).atLeast(0);
    sharePadding(node, *window, i, total.known().value_or(0));
    if (!total.known()) {
      Extent low = autoPad(node) == "SAME_UPPER" ? total.floorDiv(2) : total.ceilDiv(2);
      x = x.padAxis(axis, low, total - low, fill.value_or(0));
    }
  }
  return window;
}

/// What a transposed convolution has besides its input and weights. The bias may be null.
struct Grouping {
  int64_t groups;
  Tensor bias;
};

/// `split` has the taps and the phases of each spatial axis. The result's axes are images, groups, the phases, filters
/// and the positions.
Tensor convolveByPhases(Node &node, Tensor x, Tensor weights, Integers split, Integers dilations,
                        const Grouping &grouping) {
  int64_t groups = grouping.groups, rank = dilations.size(), channels = weights.extent(0) / groups;
  Shape grouped{groups, channels, weights.extent(1)}, order{0}, kernel{groups * weights.extent(1), channels};
  Shape result{x.extent(0), groups};
  llvm::append_range(grouped, split);
  weights = weights.reshape(grouped);
  for (int64_t i = 0; i < rank; ++i) {
    int64_t taps = split[2 * i], phases = split[2 * i + 1];
    weights = weights.slice(3 + 2 * i, taps - 1, taps, -1);
    order.push_back(4 + 2 * i);
    kernel[0] *= phases;
    kernel.push_back(taps);
    result.push_back(phases);
  }
  order.append({2, 1});
  for (int64_t i = 0; i < rank; ++i)
    order.push_back(3 + 2 * i);
  SmallVector<Tensor> operands{x, weights.transpose(order).reshape(kernel)};
  if (grouping.bias) {
    Tensor bias = grouping.bias.reshape({groups, 1, grouped[2]});
    operands.push_back(
        bias.broadcast({groups, product(Integers(result).drop_front(2)), grouped[2]}).reshape(kernel[0]));
  }
  Tensor sums = node.make("conv", operands, {{"groups", groups}, {"dilations", dilations}});
  result.push_back(grouped[2]);
  result.append(spatialShape(sums));
  return sums.reshape(result);
}

/// Where the phases do not divide a kernel, the later ones have a tap fewer. A zero in its place would turn an infinity
/// into NaN.
Tensor convolveByUnevenPhases(Node &node, Tensor x, Tensor weights, Integers split, Integers dilations,
                              const Grouping &grouping) {
  for (size_t i = 0; i < dilations.size(); ++i) {
    int64_t axis = i + 2, taps = split[2 * i], phases = split[2 * i + 1], longer = weights.extent(axis) % phases;
    if (longer == 0)
      continue;
    auto part = [&](int64_t first, int64_t count, int64_t fewer) {
      Shape shape = weights.shape(), narrowed(split);
      shape[axis] = phases;
      shape.insert(shape.begin() + axis, taps);
      Tensor some = weights.padAxis(axis, 0, phases - longer).reshape(shape);
      some = some.slice(axis, 0, narrowed[2 * i] = taps - fewer).slice(axis + 1, first, narrowed[2 * i + 1] = count);
      shape = weights.shape();
      shape[axis] = (taps - fewer) * count;
      return convolveByUnevenPhases(node, x.padAxis(axis, -fewer, 0), some.reshape(shape), narrowed, dilations,
                                    grouping);
    };
    return node.concat({part(0, longer, 0), part(longer, phases - longer, 1)}, axis);
  }
  return convolveByPhases(node, x, weights, split, dilations, grouping);
}

/// Puts the phases of each position side by side, and keeps `sizes` elements from `starts` on.
Tensor joinPhases(Tensor phased, Integers starts, Integers sizes) {
  int64_t rank = sizes.size();
  Shape order{0, 1, 2 + rank}, merged{phased.extent(0), phased.extent(1) * phased.extent(2 + rank)};
  for (int64_t i = 0; i < rank; ++i) {
    order.append({3 + rank + i, 2 + i});
    merged.push_back(phased.extent(3 + rank + i) * phased.extent(2 + i));
  }
  Tensor result = phased.transpose(order).reshape(merged);
  for (int64_t i = 0; i < rank; ++i)
    result = result.slice(2 + i, starts[i], sizes[i]);
  return result;
}

Tensor convolveFixedTransposed(Node &node, Tensor x) {
  Tensor weights = node.input(1);
  std::optional<tt::SlidingWindow> window = readWindow(node, spatialShape(x), spatialShape(weights));
  Shape spatial = spatialShape(x), extra = node.integers("output_padding", Shape(spatial.size(), 0));
  Shape wanted = node.integers("output_shape", Shape());
  // Some exporters list the batch and the channels too.
  if (wanted.size() == spatial.size() + 2)
    wanted.erase(wanted.begin(), wanted.begin() + 2);
  int64_t groups = node.integer("group", 1);
  if (!node.require(groups > 0 && weights.extent(0) % groups == 0, "the groups must divide the channels") ||
      !node.require(extra.size() == spatial.size() && (wanted.empty() || wanted.size() == spatial.size()) &&
                        !tt::shapeProblem(extra) && !tt::shapeProblem(wanted),
                    "output_padding and output_shape need one extent for each spatial dimension"))
    return {};
  for (auto [i, extent] : llvm::enumerate(spatial)) {
    if (autoPad(node).starts_with("SAME") || !wanted.empty()) {
      int64_t stride = window->strides[i], full = stride * (extent - 1) + extra[i] + window->span(i);
      int64_t excess = full - (wanted.empty() ? extent * stride : wanted[i]);
      sharePadding(node, *window, i, std::max<int64_t>(excess, 0));
      extra[i] -= std::min<int64_t>(excess, 0);
    }
    window->pads[spatial.size() + i] -= extra[i];
  }
  return convolveTransposed(node, {x, weights, node.optionalInput(2)}, *window, groups);
}

/// Zeros beyond the input add nothing, and each element that it lacks shortens the result by a stride.
Tensor convolveAnyTransposed(Node &node) {
  Tensor x = node.input(0), whole = x.filled(0), result = convolveFixedTransposed(node, whole);
  if (!x.varies() || node.hasFailed())
    return result;
  Shape strides = node.integers("strides", Shape(x.rank() - 2, 1)), bounds = result.shape();
  node.requireEqual(x.liveExtent(1), whole.extent(1));
  for (int64_t axis : axesFrom(2, x.rank())) {
    Extent extent = node.has("output_shape") ? x.extent(axis) : x.liveExtent(axis);
    result = result.limited(
        axis, node.live().bounded(node, bounds[axis] - (whole.extent(axis) - extent) * strides[axis - 2]));
  }
  return result.limited(0, x.liveExtent(0));
}

/// With `ceil_mode`, a last window may overhang the padding. PyTorch and ONNX Runtime never count the overhang, and
/// exported models rely on that. ONNX's own tests count it in a dilated window, which PyTorch cannot export.
Tensor averagePool(Node &node) {
  Tensor x = node.input(0);
  bool isDilated = llvm::any_of(node.integers("dilations", Shape()), [](int64_t step) { return step > 1; });
  if (!isDilated || !node.flag("count_include_pad"))
    return pool(node, "mean", x);
  Tensor sums = pool(node, "sum", x.widened());
  Shape sizes = node.integers("kernel_shape");
  return (sums / std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<>())).cast(x.element());
}

Tensor globalPool(Node &node, StringRef kind, Tensor x) { return x.reduce(kind, axesFrom(2, x.rank())); }

Tensor lpPool(Node &node, Tensor (*sum)(Node &, StringRef, Tensor)) {
  double order = node.integer("p", 2);
  Tensor powers = node.input(0).widened().apply("abs").apply("pow", {order});
  return sum(node, "sum", powers).apply("pow", {1 / order}).cast(node.input(0).element());
}

Tensor maxPool(Node &node) {
  Tensor x = node.input(0);
  if (bool isColumnMajor = node.flag("storage_order"); node.wantsOutput(1)) {
    Tensor places = pool(node, "argmax", x);
    if (isColumnMajor && !node.hasFailed()) {
      Shape order = axesFrom(0, x.rank());
      std::reverse(order.begin() + 2, order.end());
      Tensor renumbered = node.iota(x.size()).reshape(x.transpose(order).shape()).transpose(order);
      places = renumbered.reshape(x.size()).gather(places, 0).cast(places.element());
    }
    node.setOutput(1, places);
  }
  return pool(node, "max", x);
}

Tensor convolveCausally(Node &node) {
  Tensor x = node.input(0), weights = node.input(1);
  int64_t dilation = node.integer("dilation", 1), length = x.extent(2);
  bool isGated = node.choice("activation", {"none", "silu", "swish"}) != "none";
  if (!node.require(x.rank() == 3 && weights.rank() == 3 && dilation > 0 && dilation <= INT32_MAX,
                    "the input and the weights need three dimensions, and dilation must be positive"))
    return {};
  int64_t history = (weights.extent(2) - 1) * dilation;
  Tensor all = node.hasInput(3) ? node.concat({node.input(3), x}, 2) : x.padAxis(2, history, 0);
  node.require(all.extent(2) == history + length, "the past state must hold " + Twine(history) + " samples");
  node.setOutput(1, all.slice(2, length, history));
  if (x.size() == 0)
    return x;
  SmallVector<Tensor> operands{all.widened(), weights.widened()};
  if (node.hasInput(2))
    operands.push_back(node.input(2).widened());
  Tensor sums = node.make("conv", operands, {{"groups", x.extent(1)}, {"dilations", Integers(dilation)}});
  return (isGated ? sums.apply("gated", {sums}) : sums).cast(x.element());
}

Tensor multiplyByGroups(Node &node) {
  Tensor x = node.input(0), weights = node.input(1), groups = node.input(2);
  node.require(x.rank() == 2 && weights.rank() == 3 && groups.rank() == 2 && groups.extent(0) == x.extent(0),
               "GroupedMatMul needs rows, a stack of matrices, and a row of indices for each row");
  weights = (node.flag("transB") ? weights.swap(1, 2) : weights).widened().gather(groups, 0);
  Tensor sums = x.widened().reshapeAxes(1, 1, {1, 1}).matmul(weights).at(2, 0);
  return (node.hasInput(3) ? sums + node.input(3).widened().gather(groups, 0) : sums).cast(x.element());
}

/// An operand of Einsum, with one label for each dimension. Those of an ellipsis count back from its end: 1, 2, ...
struct Labelled {
  Tensor tensor;
  Shape labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }

  LiveShape extentsOf(Integers some) const {
    return llvm::map_to_vector(some, [&](int64_t label) { return tensor.liveExtent(axisOf(label)); });
  }

  Tensor inOrder(Integers order) const {
    return tensor.transpose(llvm::map_to_vector(order, [&](int64_t label) { return axisOf(label); }));
  }

  void sumOver(function_ref<bool(int64_t)> isSummed) {
    Shape summed = llvm::filter_to_vector(labels, isSummed);
    tensor = tensor.reduce("sum", llvm::map_to_vector(summed, [&](int64_t label) { return axisOf(label); }), false);
    llvm::erase_if(labels, [&](int64_t label) { return llvm::is_contained(summed, label); });
  }
};

constexpr int64_t kFirstLetter = 'A';

Shape parseLabels(Node &node, StringRef term, int64_t rankOfEllipsis) {
  auto [before, after] = term.split("...");
  node.require(llvm::all_of((before + after).str(), llvm::isAlpha) && rankOfEllipsis < kFirstLetter,
               "'" + term + "' is no term of an equation");
  Shape labels(before.begin(), before.end());
  if (term.contains("..."))
    llvm::append_range(labels, llvm::reverse(axesFrom(1, rankOfEllipsis + 1)));
  llvm::append_range(labels, after);
  return labels;
}

/// Takes the diagonal wherever a label repeats.
Labelled labelOperand(Node &node, Tensor x, StringRef term) {
  Shape labels = parseLabels(node, term, x.rank() + 3 - term.size()), distinct;
  if (!node.require(std::ssize(labels) == x.rank(), "term '" + term + "' does not suit shape " + x.liveShape().text()))
    return {x};
  for (int64_t label : labels) {
    int64_t axis = distinct.size(), first = llvm::find(distinct, label) - distinct.begin();
    if (first == axis) {
      distinct.push_back(label);
      continue;
    }
    int64_t extent = x.extent(axis);
    if (!node.require(x.extent(first) == extent, "term '" + term + "' repeats a label on unequal extents"))
      break;
    Shape order = axesFrom(0, x.rank()), merged = x.shape();
    std::rotate(order.begin() + first + 1, order.begin() + axis, order.begin() + axis + 1);
    merged.erase(merged.begin() + axis);
    merged[first] *= extent;
    x = x.transpose(order).reshape(merged).slice(first, 0, extent, extent + 1);
  }
  return {x, distinct};
}

/// One matrix product that sums over the shared labels which are not needed later.
Labelled contract(Labelled left, Labelled right, function_ref<bool(int64_t)> isNeeded) {
  // An extent of 1 broadcasts, so it is as if the operand lacked the label.
  auto dropBroadcasts = [](Labelled &own, const Labelled &other) {
    own.sumOver([&](int64_t label) {
      return other.has(label) && own.extentsOf(label)[0] == 1 && other.extentsOf(label)[0] != 1;
    });
  };
  dropBroadcasts(left, right);
  dropBroadcasts(right, left);
  left.sumOver([&](int64_t label) { return !right.has(label) && !isNeeded(label); });
  right.sumOver([&](int64_t label) { return !left.has(label) && !isNeeded(label); });
  Shape batch, rows, depth,
      columns = llvm::filter_to_vector(right.labels, [&](int64_t label) { return !left.has(label); });
  for (int64_t label : left.labels)
    (!right.has(label) ? rows : isNeeded(label) ? batch : depth).push_back(label);
  auto joined = [](Integers a, Integers b, Integers c) {
    return llvm::to_vector<6>(llvm::concat<const int64_t>(a, b, c));
  };
  auto shapeOf = [](LiveShape a, const LiveShape &b, const LiveShape &c) {
    a.append(b);
    a.append(c);
    return a;
  };
  auto matrices = [&](const Labelled &operand, Integers outer, Integers inner) {
    return operand.inOrder(joined(batch, outer, inner))
        .reshape(
            shapeOf(operand.extentsOf(batch), operand.extentsOf(outer).product(), operand.extentsOf(inner).product()));
  };
  Tensor result = matrices(left, rows, depth).matmul(matrices(right, depth, columns));
  return {result.reshape(shapeOf(left.extentsOf(batch), left.extentsOf(rows), right.extentsOf(columns))),
          joined(batch, rows, columns)};
}

Tensor einsum(Node &node) {
  std::string equation = node.text("equation").str();
  llvm::erase(equation, ' ');
  auto [given, wanted] = StringRef(equation).split("->");
  auto terms = llvm::to_vector(llvm::split(given, ','));
  if (!node.require(terms.size() == node.inputs().size(), "the equation needs one term for each input"))
    return {};
  SmallVector<Labelled, 2> operands;
  int64_t rankOfEllipsis = 0;
  for (auto [x, term] : llvm::zip_equal(node.inputs(), terms))
    for (int64_t label : operands.emplace_back(labelOperand(node, x.widened(), term)).labels)
      rankOfEllipsis = std::max(rankOfEllipsis, label < kFirstLetter ? label : 0);
  std::string implied = "...";
  for (char letter = 'A'; letter <= 'z'; ++letter)
    implied.append(given.count(letter) == 1, letter);
  Shape output = parseLabels(node, given == equation ? implied : wanted, rankOfEllipsis);

  Labelled result = operands.front();
  for (size_t next = 1; next < operands.size() && !node.hasFailed(); ++next)
    result = contract(result, operands[next], [&](int64_t label) {
      return llvm::is_contained(output, label) || llvm::any_of(llvm::drop_begin(operands, next + 1),
                                                               [&](const Labelled &later) { return later.has(label); });
    });
  result.sumOver([&](int64_t label) { return !llvm::is_contained(output, label); });
  node.require(result.labels.size() == output.size(), "each label of the result must be distinct and label an input");
  return result.inOrder(output).cast(node.input(0).element());
}

const Operator kContractionOperators[] = {
    {"AveragePool", 1, 1, averagePool},
    {"CausalConvWithState", 2, 4, convolveCausally},
    {"Conv", 2, 3, TRANSLATION(convolve(node, node.inputs()))},
    {"ConvTranspose", 2, 3, convolveAnyTransposed},
    {"Einsum", 1, Operator::kAny, einsum},
    {"Gemm", 2, 3, TRANSLATION(gemm(node).cast(node.input(0).element()))},
    {"GlobalAveragePool", 1, 1, TRANSLATION(globalPool(node, "mean", node.input(0)))},
    {"GlobalLpPool", 1, 1, TRANSLATION(lpPool(node, globalPool))},
    {"GlobalMaxPool", 1, 1, TRANSLATION(globalPool(node, "max", node.input(0)))},
    {"GroupedMatMul", 3, 4, multiplyByGroups},
    {"LpPool", 1, 1, TRANSLATION(lpPool(node, pool))},
    {"MatMul", 2, 2, TRANSLATION(node.input(0).matmul(node.input(1)))},
    {"MaxPool", 1, 1, maxPool},
};

} // namespace

Tensor convolve(Node &node, ArrayRef<Tensor> operands) {
  SmallVector<Tensor> padded(operands);
  std::optional<tt::SlidingWindow> window = slidingWindow(node, padded[0], 0, spatialShape(operands[1]));
  if (!window)
    return node.fail("");
  return node.make("conv", padded,
                   {{"groups", node.integer("group", 1)},
                    {"strides", window->strides},
                    {"dilations", window->dilations},
                    {"pads", window->pads}});
}

/// A plain convolution by the mirrored weights. Where the kernel spans the stride, each phase of the result has
/// filters of its own; elsewhere the input gets zeros between its elements.
Tensor convolveTransposed(Node &node, ArrayRef<Tensor> operands, const tt::SlidingWindow &window, int64_t groups) {
  Tensor x = operands[0], weights = operands[1];
  // Uneven phases take several convolutions.
  constexpr int64_t kFewestProducts = 1 << 18;
  bool isLarge = x.size() * weights.extent(1) >= kFewestProducts;
  Shape split, starts, sizes;
  for (auto [i, extent] : llvm::enumerate(spatialShape(operands[0]))) {
    if (node.hasFailed())
      return {node, nullptr};
    int64_t axis = i + 2, stride = window.strides[i], reach = window.span(i) - 1;
    bool hasPhases = window.sizes[i] % stride == 0 || (window.sizes[i] > stride && isLarge);
    int64_t phases = window.dilations[i] == 1 && hasPhases ? stride : 1;
    if (phases != stride) {
      Shape spaced = x.shape();
      spaced[axis] *= stride;
      x = x.unsqueeze(axis + 1).padAxis(axis + 1, 0, stride - 1).reshape(spaced);
    }
    // The result is computed in whole groups of phases, from the one that holds `first`.
    int64_t first = window.before(i), end = stride * (extent - 1) + reach + 1 - window.after(i);
    int64_t skipped = llvm::divideFloorSigned(first, phases);
    int64_t low = reach / phases - skipped, positions = llvm::divideCeilSigned(end, phases) - skipped;
    x = x.padAxis(axis, low, positions + reach / phases - low - x.extent(axis));
    starts.push_back(first - skipped * phases);
    sizes.push_back(end - first);
    split.append({reach / phases / window.dilations[i] + 1, phases});
  }
  Grouping grouping{groups, operands.size() > 2 ? operands[2] : Tensor()};
  return joinPhases(convolveByUnevenPhases(node, x, weights, split, window.dilations, grouping), starts, sizes);
}

Shape spatialShape(Tensor x) { return Shape(Integers(x.shape()).drop_front(std::min<int64_t>(x.rank(), 2))); }

std::optional<tt::SlidingWindow> readWindow(Node &node, Integers spatial, std::optional<Integers> usualSizes) {
  size_t rank = spatial.size();
  auto read = [&](StringRef name, size_t count, std::optional<Integers> usual, int64_t lowest) {
    Shape values = node.integers(name, usual);
    bool inRange = llvm::all_of(values, [&](int64_t value) { return value >= lowest && value <= INT32_MAX; });
    node.require(values.size() == count && inRange,
                 name + " " + tt::describe(values) + " cannot apply to extents " + tt::describe(spatial));
    return values;
  };
  tt::SlidingWindow window{read("kernel_shape", rank, usualSizes, 1), read("strides", rank, Shape(rank, 1), 1),
                           read("dilations", rank, Shape(rank, 1), 1), read("pads", 2 * rank, Shape(2 * rank, 0), 0)};
  if (autoPad(node) == "VALID")
    window.pads.assign(2 * rank, 0);
  node.require(!usualSizes || *usualSizes == Integers(window.sizes), "kernel_shape is not the shape of the weights");
  return node.require(rank > 0, "the input has no spatial dimension") ? std::optional(window) : std::nullopt;
}

Tensor gemm(Node &node) {
  Tensor left = node.input(0).widened(), right = node.input(1).widened();
  node.require(left.rank() >= 1 && right.rank() == 2, "Gemm multiplies by a matrix");
  left = node.flag("transA") && left.rank() > 1 ? left.swap(-2, -1) : left;
  right = node.flag("transB") ? right.swap(0, 1) : right;
  // Before opset 7, it allowed what is now always done.
  if (node.opset() < 7)
    node.ignore({"broadcast"});
  float alpha = node.real("alpha", 1), beta = node.real("beta", 1);
  auto isWhole = [](float factor) { return factor == std::trunc(factor) && std::abs(factor) < 0x1p31F; };
  node.require(left.isFloat() || (isWhole(alpha) && (isWhole(beta) || !node.hasInput(2))),
               "alpha and beta must be whole numbers for a product of integers");
  Tensor result = left.matmul(right).scaled(alpha);
  if (node.hasInput(2) && beta != 0)
    result = result + node.input(2).widened().scaled(beta).broadcast(result.liveShape());
  return result;
}

Tensor pool(Node &node, StringRef kind, Tensor x) {
  std::optional<tt::SlidingWindow> window =
      slidingWindow(node, x, kind == "max" && x.isFloat() ? std::optional<double>(-INFINITY) : std::nullopt);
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

ArrayRef<Operator> contractionOperators() { return kContractionOperators; }

} // namespace tilewright::importer
