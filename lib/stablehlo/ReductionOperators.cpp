// Ops that combine or order elements by a region. One that no composite knows is applied to whole slices at once.

#include "lib/onnx/Layers.h"
#include "lib/stablehlo/Import.h"
#include "lib/stablehlo/Operators.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

Tensors each(ArrayRef<Tensor> tensors, function_ref<Tensor(Tensor)> change) {
  return llvm::map_to_vector(tensors, change);
}

/// The operands of a reduction: some inputs, and then as many starts.
struct Terms {
  explicit Terms(Node &node)
      : node(node), count(opOf(node)->getNumResults()), body(node, 0, 2 * count, count), inputs(node.inputs()) {
    if (!node.require(inputs.size() == 2 * count, "each result needs an input and a start"))
      return;
    starts = ArrayRef<Tensor>(inputs).take_back(count);
    inputs.truncate(count);
    for (auto [input, start, result] : llvm::zip_equal(inputs, starts, opOf(node)->getResults())) {
      input = input.cast(tt::elementTypeOf(result));
      start = start.cast(input.element());
    }
    kind = count == 1 ? body.kind(inputs[0].element()) : "";
  }

  /// A region may give a scalar.
  Tensors combine(ArrayRef<Tensor> first, ArrayRef<Tensor> second) const {
    return each(body(first, second), [&](Tensor x) { return x.broadcast(second[0].liveShape()); });
  }
  Tensors withStarts(const Tensors &reduced) const {
    return !kind.empty() && isNeutral(node, kind, starts[0]) ? reduced : combine(starts, reduced);
  }

  Node &node;
  size_t count;
  Body body;
  Tensors inputs, starts;
  StringRef kind;
};

/// The first NaN wins, or else the first of the best.
Tensor search(Node &node, Tensor x, int64_t axis, StringRef kind) {
  Tensor best = node.make(("arg" + kind).str(), x, {{"axis", axis}}).asWords();
  if (!x.isFloat())
    return best;
  Extent count = x.liveExtent(axis);
  Tensor firstNan = x.apply("isnan").select(node.iota(count).along(axis, x.rank()), count).reduce("min", axis, false);
  return (firstNan < count).select(firstNan, best);
}

/// "max" or "min" if this is JAX's argmax or argmin, and else nothing.
StringRef kindOfSearch(Node &node, const Terms &terms, Integers axes) {
  if (terms.count != 2 || axes.size() != 1 || terms.inputs[0].element().isInteger(1))
    return "";
  Operation *iota = opOf(node)->getOperand(1).getDefiningOp();
  if (!(isOp(iota, "iota") || isOp(iota, "dynamic_iota")) ||
      attributeOf(iota, "iota_dimension") != node.builder().getI64IntegerAttr(axes[0]) ||
      terms.inputs[1].element().getIntOrFloatBitWidth() < 32 || numberOf(node, terms.starts[1]) != 0.0)
    return "";
  for (StringRef kind : {"max", "min"}) {
    std::string wins = std::string("or(") + (kind == "max" ? "GT" : "LT") + "(0,2),NE(0,0))";
    if (terms.body.formula() == "select(" + wins + ",0,2) select(or(" + wins + ",and(EQ(0,2),LT(1,3))),1,3)" &&
        isNeutral(node, kind, terms.starts[0]))
      return kind;
  }
  return "";
}

/// Combines neighbours along the first axis until one is left, so the region need not commute.
Tensors reduceByPairs(const Terms &terms, Tensors lines) {
  Tensors tail;
  for (int64_t count = lines[0].extent(0); count > 1; count /= 2) {
    if (count % 2) {
      Tensors odd = each(lines, [&](Tensor x) { return x.at(0, count - 1); });
      tail = tail.empty() ? odd : terms.combine(odd, tail);
    }
    auto half = [&](int64_t first) { return each(lines, [&](Tensor x) { return x.slice(0, first, count / 2, 2); }); };
    lines = terms.combine(half(0), half(1));
  }
  lines = each(lines, [](Tensor x) { return x.at(0, 0); });
  return tail.empty() ? lines : terms.combine(lines, tail);
}

Tensors reduce(Node &node) {
  Terms terms(node);
  if (node.hasFailed())
    return {};
  Tensor first = terms.inputs[0];
  Shape axes = axesOf(node, "dimensions", first.rank());
  llvm::sort(axes);
  Shape others = otherAxes(first.rank(), axes);
  LiveShape shape = extentsAlong(first, others);
  Extent length = extentsAlong(first, axes).product();
  if (length == 0)
    return each(terms.starts, [&](Tensor start) { return start.broadcast(shape); });
  // With the axes kept, a softmax or a norm that broadcasts the result is found in its usual form.
  if (!terms.kind.empty())
    return terms.withStarts(first.reduce(terms.kind, axes).reshape(shape));
  if (StringRef kind = kindOfSearch(node, terms, axes); !kind.empty())
    return std::array{first.reduce(kind, axes, false),
                      search(node, first, axes[0], kind).cast(terms.inputs[1].element())};
  return terms.withStarts(reduceByPairs(terms, each(terms.inputs, [&](Tensor x) {
                                          return inOrder(x, joined(axes, others)).reshapeAxes(0, axes.size(), length);
                                        })));
}

struct Window {
  Window(Node &node, int64_t rank)
      : sizes(listOf(node, "window_dimensions", rank, 1)), strides(listOf(node, "window_strides", rank, 1, 1)),
        dilations(listOf(node, "window_dilations", rank, 1, 1)), padding(Padding::of(node, rank)) {
    for (auto [gap, step] : llvm::zip_equal(padding.interior, listOf(node, "base_dilations", rank, 1, 1)))
      gap = step - 1;
  }

  /// Those along which it does anything.
  Shape axes() const {
    return llvm::filter_to_vector<6>(axesFrom(0, sizes.size()), [&](int64_t i) {
      return sizes[i] > 1 || strides[i] > 1 || padding.low[i] || padding.high[i] || padding.interior[i];
    });
  }
  int64_t positions(Tensor padded, int64_t axis) const {
    int64_t slack = padded.extent(axis) - (sizes[axis] - 1) * dilations[axis] - 1;
    return slack < 0 ? 0 : slack / strides[axis] + 1;
  }
  /// 1 or -1 if each window has all the elements before or after its place, and else 0.
  int64_t directionOfScan(Tensor x, int64_t axis) const {
    int64_t reach = sizes[axis] - 1, low = padding.low[axis], high = padding.high[axis];
    bool isWhole =
        x.liveExtent(axis) == sizes[axis] && strides[axis] == 1 && dilations[axis] == 1 && !padding.interior[axis];
    return !isWhole ? 0 : low == reach && high == 0 ? 1 : low == 0 && high == reach ? -1 : 0;
  }

  Shape sizes, strides, dilations;
  Padding padding;
};

/// Null if the composites have no such window.
Tensor reduceKnownWindow(Node &node, const Terms &terms, const Window &window) {
  Tensor x = terms.inputs[0];
  Shape axes = window.axes(), others = otherAxes(x.rank(), axes);
  std::optional<double> neutral = numberOf(node, terms.starts[0]);
  if (terms.kind.empty() || !neutral || !isNeutral(node, terms.kind, terms.starts[0]) || axes.empty())
    return {};
  if (int64_t direction = window.directionOfScan(x, axes[0]); direction && axes.size() == 1)
    return prefixes(x.widened(), axes[0], direction, *neutral,
                    [&](Tensor a, Tensor b) {
                      return terms.kind == "sum" ? a + b : terms.kind == "prod" ? a * b : a.apply(terms.kind, {b});
                    })
        .cast(x.element());
  auto along = [&](Integers list) { return llvm::map_to_vector<6>(axes, [&](int64_t axis) { return list[axis]; }); };
  Shape pads = joined(along(window.padding.low), along(window.padding.high)), order = joined(others, axes);
  if (llvm::count(window.padding.interior, 0) < x.rank() || *llvm::min_element(pads) < 0)
    return {};
  LiveShape outer = extentsAlong(x, others);
  size_t split = std::min<size_t>(outer.size(), 1);
  Tensor image = inOrder(x, order).reshapeAxes(0, outer.size(), {outer.product(0, split), outer.product(split)}),
         pooled;
  if (!node.attempt([&] {
        pooled = node.make("pool", image,
                           {{"kind", terms.kind},
                            {"window", along(window.sizes)},
                            {"strides", along(window.strides)},
                            {"dilations", along(window.dilations)},
                            {"pads", pads}});
      }))
    return {};
  return fromOrder(node, pooled.reshapeAxes(0, 2, outer), order);
}

/// Runs of 1, 2, 4... elements are combined in turn, and each window is made of those that its size has as bits.
Tensors reduceWindow(Node &node) {
  Terms terms(node);
  if (node.hasFailed())
    return {};
  Window window(node, terms.inputs[0].rank());
  if (Tensor known = reduceKnownWindow(node, terms, window))
    return known;
  Tensors runs;
  for (auto [input, start] : llvm::zip_equal(terms.inputs, terms.starts))
    runs.push_back(window.padding.apply(node, input, start));
  for (int64_t axis : window.axes()) {
    int64_t positions = window.positions(runs[0], axis), size = window.sizes[axis], step = window.dilations[axis];
    auto slices = [&](int64_t start, int64_t count, int64_t stride) {
      return each(runs, [&](Tensor x) { return x.slice(axis, start, count, stride); });
    };
    Tensors whole = positions == 0 ? slices(0, 0, 1) : Tensors();
    for (int64_t length = 1; length <= size && positions > 0; length *= 2) {
      if (size & length) {
        Tensors part = slices(size % length * step, positions, window.strides[axis]);
        whole = whole.empty() ? part : terms.combine(whole, part);
      }
      if (int64_t count = runs[0].extent(axis) - length * step; 2 * length <= size)
        runs = terms.combine(slices(0, count, 1), slices(length * step, count, 1));
    }
    runs = whole;
  }
  return terms.withStarts(runs);
}

/// A tap is one place within the window. All windows choose their taps at once, and each tap then scatters its share.
Tensor selectAndScatter(Node &node) {
  constexpr int64_t kMostTaps = 1024;
  Tensor x = node.input(0), source = node.input(1);
  Body keeps(node, 0, 2, 1), scatter(node, 1, 2, 1);
  Window window(node, x.rank());
  if (!node.checkShape(window.sizes) ||
      !node.require(product(window.sizes) <= kMostTaps && source.rank() == x.rank(),
                    "the source needs the operand's rank, and the window at most " + Twine(kMostTaps) + " elements"))
    return {};
  int64_t taps = product(window.sizes);
  Shape strides(computeStrides(window.sizes)), shape = x.shape();
  auto startsOf = [&](int64_t tap) {
    Shape starts(delinearize(tap, strides));
    for (auto [start, low] : llvm::zip_equal(starts, window.padding.low))
      start -= low;
    return starts;
  };
  Tensor padded = window.padding.apply(x, 0);
  Tensor isOwn = window.padding.apply(node.constant({}, node.builder().getI1Type(), 1).broadcast(shape), 0);
  Tensor best, chosen = node.scalar(-1);
  for (int64_t tap = 0; tap < taps && !node.hasFailed(); ++tap) {
    auto atTap = [&](Tensor all) {
      for (auto [axis, start] : llvm::enumerate(delinearize(tap, strides)))
        all = all.slice(axis, start, window.positions(padded, axis), window.strides[axis]);
      return all;
    };
    Tensor next = atTap(padded), wins = compact(node, atTap(isOwn));
    if (best)
      wins = wins & ((chosen < 0) | keeps(best, next)[0].apply("not"));
    best = best ? wins.select(next, best) : next;
    chosen = wins.select(node.scalar(tap), chosen);
  }
  chosen = chosen.broadcast(source.shape());
  Tensor result = node.input(2).broadcast(shape);
  bool adds = scatter.kind(source.element()) == "sum";
  for (int64_t tap = 0; tap < taps && !node.hasFailed(); ++tap) {
    Padding spread{.low = startsOf(tap)};
    for (auto [axis, stride, low] : llvm::enumerate(window.strides, spread.low)) {
      spread.interior.push_back(stride - 1);
      spread.high.push_back(shape[axis] - low - std::max<int64_t>((source.extent(axis) - 1) * stride + 1, 0));
    }
    Tensor isChosen = chosen == static_cast<double>(tap);
    result = adds ? result + spread.apply(isChosen.select(source, 0), 0)
                  : spread.apply(isChosen, 0).select(scatter(result, spread.apply(source, 0))[0], result);
  }
  return result;
}

/// Counts for each element how many come before it, so equal ones keep their order.
Tensors sort(Node &node) {
  node.ignore({"is_stable"});
  Tensors inputs = node.inputs();
  Body precedes(node, 0, 2 * inputs.size(), 1);
  if (!node.require(!inputs.empty(), "there is nothing to sort"))
    return {};
  int64_t axis = inputs[0].checkedAxis(node.integer("dimension", -1));
  LiveShape shape = inputs[0].moveLast(axis).liveShape();
  Extent count = inputs[0].liveExtent(axis);
  auto isBefore = [&](int64_t firstAxis, int64_t secondAxis) {
    Tensors pairs;
    for (Tensor x : inputs)
      pairs.append({x.moveLast(axis).unsqueeze(firstAxis), x.moveLast(axis).unsqueeze(secondAxis)});
    return precedes(pairs)[0];
  };
  // The others lie along the rows, whose sums need no transposes.
  Tensor own = node.iota(count), other = own.unsqueeze(1);
  Tensor comesFirst = isBefore(-1, -2) | (isBefore(-2, -1).apply("not") & (other < own));
  Tensor ranks = comesFirst.asWords().reduce("sum", -2, false).broadcast(shape);
  Tensor sources = (ranks.unsqueeze(-1) == own).select(other, 0).reduce("max", -2, false).moveLastTo(axis);
  return each(inputs, [&](Tensor x) { return x.gatherElements(sources, axis); });
}

Tensors topK(Node &node) {
  node.ignore({"is_stable"});
  Tensor x = node.input(0), keys = x.isFloat() ? totalKey(node, x) : x;
  Tensor indices = node.make("top_k", keys, {{"count", node.integer("k")}, {"axis", int64_t{-1}}});
  return std::array{x.gatherElements(indices, -1), indices.asWords()};
}

Tensors normalise(Node &node, bool measures) {
  Tensor x = node.input(0).widened();
  int64_t axis = x.checkedAxis(node.integer("feature_index"));
  auto operand = [&](size_t i) { return node.input(i).cast(x.element()).along(axis, x.rank()); };
  Shape others = otherAxes(x.rank(), axis);
  Tensor mean = measures ? x.reduce("mean", others) : operand(3), centred = x - mean;
  Tensor variance = measures ? (centred * centred).reduce("mean", others) : operand(4);
  Tensors results = centred * (operand(1) / (variance + node.real("epsilon")).apply("sqrt")) + operand(2);
  if (measures)
    results.append({mean.reshape(x.liveExtent(axis)), variance.reshape(x.liveExtent(axis))});
  return each(results, [&](Tensor result) { return result.cast(node.input(0).element()); });
}

Tensor map(Node &node) {
  node.ignore({"dimensions"});
  return Body(node, 0, node.inputs().size(), 1)(node.inputs())[0].broadcast(node.input(0).liveShape());
}

const Translation kReductionOperators[] = {
    {"batch_norm_inference", 5, RESULT(normalise(node, false))},
    {"batch_norm_training", 3, RESULT(normalise(node, true))},
    {"chlo.top_k", 1, topK},
    {"map", Operator::kAny, RESULT(map(node))},
    {"reduce", Operator::kAny, reduce},
    {"reduce_window", Operator::kAny, reduceWindow},
    {"select_and_scatter", 3, RESULT(selectAndScatter(node))},
    {"sort", Operator::kAny, sort},
};

} // namespace

ArrayRef<Translation> reductionOperators() { return kReductionOperators; }

} // namespace tilewright::importer::hlo
