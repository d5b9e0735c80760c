// Each composite on padded tensors. It masks what would reach a live element, and says which extents its result has.

#include "lib/onnx/Padded.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// `scores` with zeros where their columns are not live, if they are a scaled product whose right operand is smaller.
Tensor withClearedColumns(Node &node, Value scores, Tensor isLive) {
  if (auto product = scores.getDefiningOp<tt::MatmulOp>()) {
    Tensor left(node, product.getLeft()), right(node, product.getRight());
    bool pays =
        right.rank() > 1 && right.extent(-1) == isLive.size() && right.size() < tt::typeOf(scores).getNumElements();
    return pays ? left.matmul(isLive.select(right, 0)) : Tensor();
  }
  auto scaled = scores.getDefiningOp<tt::ElementwiseOp>();
  if (!scaled || !llvm::is_contained({"mul", "div"}, scaled.getFunction()) || !tt::splatOf(scaled.getInputs()[1]))
    return {};
  Tensor inner = withClearedColumns(node, scaled.getInputs()[0], isLive);
  return inner ? inner.apply(scaled.getFunction(), {Tensor(node, scaled.getInputs()[1])}) : inner;
}

/// Hides the last columns of attention's scores through the mask that they have anyway, so that they keep their form
/// and each takes no more steps. Null if they have none.
Tensor throughOwnMask(Node &node, Tensor scores, Tensor isLive) {
  auto op = scores ? scores.value().getDefiningOp<tt::ElementwiseOp>() : nullptr;
  if (!op || !llvm::is_contained({"add", "select"}, op.getFunction()))
    return {};
  auto operand = [&](size_t i) { return Tensor(node, op.getInputs()[i]); };
  if (op.getFunction() == "select") {
    auto fill = dyn_cast_if_present<FloatAttr>(tt::splatOf(op.getInputs()[2]));
    return fill && fill.getValue().isNegInfinity() ? (operand(0) & isLive).select(operand(1), operand(2)) : Tensor();
  }
  Tensor cleared =
      operand(1).size() < operand(0).size() ? withClearedColumns(node, op.getInputs()[0], isLive) : Tensor();
  return cleared ? cleared + isLive.select(operand(1), -INFINITY) : cleared;
}

class Rules {
public:
  Rules(Node &node, StringRef name, ArrayRef<Tensor> operands, ArrayRef<Setting> settings, Type element)
      : node_(node), name_(name), given_(operands), settings_(settings), element_(element) {
    for (Tensor operand : operands)
      x_.emplace_back(node, operand);
  }

  Tensor apply() {
    return (this->*llvm::StringSwitch<Tensor (Rules::*)()>(name_)
                       .Case("elementwise", &Rules::elementwise)
                       .Cases({"cast", "bitcast"}, &Rules::convert)
                       .Case("transpose", &Rules::transpose)
                       .Case("concat", &Rules::concat)
                       .Case("matmul", &Rules::matmul)
                       .Cases({"conv", "pool"}, &Rules::slide)
                       .Case("reduce", &Rules::reduce)
                       .Case("softmax", &Rules::softmax)
                       .Cases({"layer_norm", "rms_norm"}, &Rules::norm)
                       .Cases({"argmax", "argmin"}, &Rules::search)
                       .Case("top_k", &Rules::topK)
                       .Case("gather", &Rules::gather)
                       .Case("gather_nd", &Rules::gatherSlices)
                       .Case("scatter", &Rules::scatter)
                       .Default(&Rules::refuse))();
  }

private:
  template <typename Kind>
  Kind setting(StringRef name, Kind usual = {}) const {
    const Setting *found = llvm::find_if(settings_, [&](const Setting &each) { return each.name == name; });
    return found == settings_.end() ? usual : std::get<Kind>(found->value);
  }

  int64_t axis() const { return given_[0].checkedAxis(setting<int64_t>("axis")); }
  Tensor none() const { return {node_, nullptr}; }

  /// The composite itself, on the padded operands.
  Tensor make() const {
    return node_.make(name_, llvm::map_to_vector(x_, std::mem_fn(&Padded::data)), settings_, {}, element_);
  }

  /// It visits `work` points, or if that is empty, each of its result's.
  Tensor result(Tensor data, const LiveAxes &axes, const LiveAxes &work = {}) const {
    node_.live().addWork(work.empty() ? axes : work, name_ == "matmul" || name_ == "conv");
    return Padded(node_, data, axes).marked();
  }

  Tensor refuse() {
    for (Tensor operand : given_)
      operand.shape();
    return none();
  }

  /// Aligns axis `i` of `a` and axis `j` of `b`.
  LiveAxis share(Padded &a, int64_t i, Padded &b, int64_t j) const {
    LiveAxis joint = unite(node_, a.axes[i], b.axes[j]);
    a.align(i, joint);
    b.align(j, joint);
    return joint;
  }

  /// Aligns the operands by NumPy's rules, but for their last `kept` axes, and returns the joint axes.
  LiveAxes broadcast(int64_t kept = 0) {
    LiveAxes joint;
    for (int64_t back = kept + 1; llvm::any_of(x_, [&](const Padded &x) { return x.rank() >= back; }); ++back) {
      auto takesPart = [&](const Padded &x) { return x.rank() >= back && x.axes.end()[-back] != LiveAxis(); };
      std::optional<LiveAxis> all;
      for (const Padded &x : llvm::make_filter_range(x_, takesPart))
        all = unite(node_, all.value_or(x.axes.end()[-back]), x.axes.end()[-back]);
      for (Padded &x : llvm::make_filter_range(x_, takesPart))
        x.align(x.rank() - back, *all);
      joint.insert(joint.begin(), all.value_or(LiveAxis()));
    }
    return joint;
  }

  Tensor elementwise() {
    LiveAxes axes = broadcast();
    return result(make(), axes);
  }

  Tensor convert() {
    x_[0].data = make();
    return x_[0].marked();
  }

  Tensor transpose() {
    Tensor data = make();
    LiveAxes axes;
    for (int64_t from : data ? setting<Integers>("permutation") : Integers())
      axes.push_back(x_[0].axes[from]);
    return Padded(node_, data, axes).marked();
  }

  Tensor concat() { return concatPadded(node_, given_, setting<int64_t>("axis")); }

  Tensor matmul() {
    Padded &left = x_[0], &right = x_[1];
    if (left.rank() == 0 || right.rank() == 0)
      return make();
    int64_t across = left.rank() - 1, down = std::max<int64_t>(right.rank() - 2, 0);
    LiveAxis depth = share(left, across, right, down);
    LiveAxes axes = broadcast(2);
    // Zero times garbage may be NaN, and large garbage would raise the offsets of the matrix unit.
    left.clear(across);
    right.clear(down);
    if (left.rank() > 1)
      axes.push_back(left.axes[across - 1]);
    if (right.rank() > 1)
      axes.push_back(right.axes.back());
    for (const Padded &operand : x_)
      if (!operand.varyingAxes().empty())
        node_.live().addWork(operand.axes, /*isProduct=*/false);
    LiveAxes work = axes;
    work.push_back(depth);
    return result(make(), axes, work);
  }

  tt::SlidingWindow window() const {
    size_t rank = x_[0].rank() - 2;
    Shape ones(rank, 1), zeros(2 * rank, 0);
    return {name_ == "conv" ? Shape(Integers(given_[1].shape()).drop_front(2)) : Shape(setting<Integers>("window")),
            Shape(setting<Integers>("strides", ones)), Shape(setting<Integers>("dilations", ones)),
            Shape(setting<Integers>("pads", zeros))};
  }

  /// How many elements each window of a mean counts along one spatial axis.
  Tensor countsAlong(const tt::SlidingWindow &window, size_t i, int64_t positions) const {
    bool countsPadding = setting<bool>("count_padding");
    Tensor places = node_.iota(positions).unsqueeze(1) * window.strides[i] +
                    (node_.iota(window.sizes[i]) * window.dilations[i] - window.before(i));
    Tensor isCounted = (places >= (countsPadding ? -window.before(i) : 0)) &
                       (places < x_[0].axes[2 + i].extent() + (countsPadding ? window.after(i) : 0));
    return isCounted.asWords().reduce("sum", 1, false).along(2 + i, x_[0].rank());
  }

  Tensor slide() {
    Padded &image = x_[0];
    auto kind = setting<StringRef>("kind", "sum");
    if (kind == "argmax" || image.rank() < 3 || llvm::any_of(given_.drop_front(), [](Tensor x) { return x.varies(); }))
      return refuse();
    if (name_ == "conv" && image.axes[1].varies())
      image.align(1, unite(node_, image.axes[1], given_[1].extent(1) * setting<int64_t>("groups", 1)));
    Shape spatial = axesFrom(2, image.rank());
    for (int64_t axis : spatial)
      image.closeGaps(axis);
    bool recounts = kind == "mean" && image.isLive(spatial);
    Type element = image.data.element();
    if (recounts) {
      image.data = image.data.widened();
      llvm::find_if(settings_, [](const Setting &each) { return each.name == "kind"; })->value = StringRef("sum");
    }
    image.fill(spatial, neutralFor(kind, image.data));
    tt::SlidingWindow sliding = window();
    auto slackAlong = [&](size_t i) {
      return image.axes[2 + i].extent() + sliding.before(i) + sliding.after(i) - sliding.span(i) +
             (setting<bool>("ceil") ? sliding.strides[i] - 1 : 0);
    };
    // The composite itself refuses settings of the wrong length, and fixed extents that are too short.
    if (llvm::all_equal({spatial.size(), sliding.sizes.size(), sliding.strides.size(), sliding.dilations.size(),
                         sliding.pads.size() / 2}))
      for (auto [i, axis] : llvm::enumerate(spatial))
        if (image.axes[axis].varies())
          node_.requireAtMost(0, slackAlong(i));
    Tensor data = make();
    if (!data)
      return none();

    LiveAxes axes{image.axes[0], name_ == "conv" ? LiveAxis(data.extent(1)) : image.axes[1]};
    Tensor counts = node_.scalar(1);
    for (auto [i, axis] : llvm::enumerate(spatial)) {
      int64_t stride = sliding.strides[i];
      Extent reach = image.axes[axis].extent() + sliding.before(i);
      Extent last = slackAlong(i).atLeast(0).floorDiv(stride);
      Extent positions = setting<bool>("ceil") ? last + (last * stride - reach).isNegative() : last + 1;
      axes.emplace_back(positions, data.extent(axis));
      counts = recounts ? counts * countsAlong(sliding, i, data.extent(axis)) : counts;
    }
    LiveAxes work(axes.begin() + 2, axes.end());
    work.insert(work.begin(), axes[0]);
    work.push_back(axes[1]);
    work.emplace_back(product(sliding.sizes) * (name_ == "conv" ? given_[1].extent(1) : 1));
    return result(recounts ? (data / counts.cast(data.element())).cast(element) : data, axes, work);
  }

  Tensor reduce() {
    Padded &x = x_[0];
    auto kind = setting<StringRef>("kind");
    Shape along =
        llvm::map_to_vector(setting<Integers>("axes"), [&](int64_t axis) { return given_[0].checkedAxis(axis); });
    if (node_.hasFailed())
      return none();
    Extent count = 1;
    LiveAxes axes;
    for (auto [axis, own] : llvm::enumerate(x.axes)) {
      bool isReduced = llvm::is_contained(along, static_cast<int64_t>(axis));
      count = isReduced ? count * own.extent() : count;
      if (!isReduced || setting<bool>("keep"))
        axes.push_back(isReduced ? LiveAxis() : own);
    }
    if (kind == "mean" && !count.known())
      return (given_[0].widened().reduce("sum", along, setting<bool>("keep")) / count).cast(x.data.element());
    if (kind == "sum")
      x.clear(along);
    else
      x.fill(along, neutralFor(kind, x.data));
    return result(make(), axes, x.axes);
  }

  Tensor softmax() {
    Padded &x = x_[0];
    int64_t along = axis();
    Tensor isLive = along == x.rank() - 1 && x.data.isFloat() ? x.isLive(along) : Tensor();
    if (Tensor masked = isLive ? throughOwnMask(node_, x.data, isLive) : isLive)
      x.data = masked;
    else
      x.fill(along, neutralFor("max", x.data));
    x.data = make();
    // A line without any live element has only NaNs.
    bool clears = !setting<bool>("log") && given_[0].liveExtent(along).lowest() > 0;
    x.clearedAxis = clears ? std::optional(along) : std::nullopt;
    // It finds the largest, the powers and their sum, and scales.
    for (int pass = 0; pass < 4; ++pass)
      node_.live().addWork(x.axes, /*isProduct=*/false);
    return x.marked();
  }

  Tensor norm() {
    Shape along = axesFrom(axis(), x_[0].rank());
    if (!x_[0].isLive(along)) {
      LiveAxes axes = broadcast();
      return result(make(), axes);
    }
    Tensor x = given_[0].widened();
    if (name_ == "layer_norm")
      x = x - x.reduce("mean", along);
    x = x * ((x * x).reduce("mean", along) + setting<float>("epsilon")).apply("rsqrt") * given_[1].widened();
    return (given_.size() > 2 ? x + given_[2].widened() : x).cast(given_[0].element());
  }

  Tensor search() {
    Padded &x = x_[0];
    int64_t along = axis();
    Extent extent = given_[0].liveExtent(along);
    node_.requireAtMost(1, extent);
    x.closeGaps(along);
    x.fill(along, neutralFor(name_.drop_front(3), x.data));
    Tensor index = make();
    if (!index)
      return none();
    LiveAxes axes = x.axes;
    axes.erase(axes.begin() + along);
    // The padding can win only a tie of all elements.
    return result(setting<bool>("last") && !extent.known() ? index.apply("min", {extent - 1}) : index, axes, x.axes);
  }

  Tensor topK() { return topKOfPadded(node_, given_[0], axis(), setting<int64_t>("count"), setting<bool>("smallest")); }

  /// Counts indices from the front, and replaces those outside their `extents` by `beyond`.
  static Tensor fromFront(Tensor indices, const Tensor::Operand &extents, const Tensor::Operand &beyond) {
    indices = (indices < 0).select(indices + extents, indices);
    return ((indices >= 0) & (indices < extents)).select(indices, beyond);
  }

  /// Gives the indices, which are the second operand, values that are right for the padded source along this axis.
  /// Returns whether their fault then needs a message of its own.
  bool adaptIndices(int64_t along) {
    Padded &source = x_[0], &indices = x_[1];
    source.closeGaps(along);
    const LiveAxis &own = source.axes[along];
    Extent::Range range = rangeOfElements(indices.data.value());
    if (!own.varies()) {
      if (range.lowest < -own.bound() || range.highest >= own.bound())
        indices.clear(indices.varyingAxes());
      return false;
    }
    if (underlyingConstant(given_[1].value()) && given_[1].size() > 0) {
      node_.requireAtMost(std::max(range.highest + 1, -range.lowest), own.extent());
      if (range.lowest < 0)
        indices.data = fromFront(indices.data, own.extent(), 0);
      return false;
    }
    indices.data = fromFront(indices.data, own.extent(), own.bound());
    indices.fill(indices.varyingAxes(), indices.data.like(0));
    return true;
  }

  Tensor makeIndexed(bool needsMessage) const {
    return needsMessage ? withFault(make(), "an index is out of range for a dimension that varies, in node '" +
                                                node_.data().name + "'")
                        : make();
  }

  /// Where each index replaces one coordinate of its own position, the others must lie in the source.
  void fitIndices(int64_t along) {
    Padded &source = x_[0], &indices = x_[1];
    node_.require(source.rank() == indices.rank(),
                  "indices " + given_[1].liveShape().text() + " do not fit in shape " + given_[0].liveShape().text());
    for (int64_t axis = 0; axis < source.rank() && !node_.hasFailed(); ++axis) {
      if (axis == along || source.axes[axis] == indices.axes[axis])
        continue;
      source.closeGaps(axis);
      LiveAxis own = indices.axes[axis];
      node_.requireAtMost(own.extent(), source.axes[axis].extent());
      for (Padded &x : llvm::drop_begin(x_))
        x.align(axis, {own.extent(), std::min(own.bound(), source.axes[axis].bound())});
    }
  }

  Tensor gather() {
    int64_t along = axis();
    if (setting<bool>("elements"))
      fitIndices(along);
    if (node_.hasFailed())
      return none();
    Tensor data = makeIndexed(adaptIndices(along));
    LiveAxes axes = x_[0].axes;
    axes.insert(axes.erase(axes.begin() + along), x_[1].axes.begin(), x_[1].axes.end());
    return result(data, setting<bool>("elements") ? x_[1].axes : axes);
  }

  Tensor gatherSlices() {
    Padded &source = x_[0], &indices = x_[1];
    int64_t batch = setting<int64_t>("batch"), end = batch + given_[1].extent(-1);
    if (node_.hasFailed() || batch < 0 || batch >= indices.rank() || end > source.rank())
      return make();
    for (int64_t axis : axesFrom(0, batch))
      share(source, axis, indices, axis);
    LiveShape extents, bounds;
    for (int64_t axis : axesFrom(batch, end)) {
      source.closeGaps(axis);
      extents.push_back(source.axes[axis].extent());
      bounds.push_back(source.axes[axis].bound());
    }
    auto vector = [&](const LiveShape &values) { return node_.vectorOf(values).cast(indices.data.element()); };
    if (extents != bounds)
      indices.data = fromFront(indices.data, vector(extents), vector(bounds));
    indices.fill(indices.varyingAxes(), indices.data.like(0));
    LiveAxes axes(indices.axes.begin(), indices.axes.end() - 1);
    axes.append(source.axes.begin() + end, source.axes.end());
    return result(makeIndexed(extents != bounds), axes);
  }

  Tensor scatter() {
    Padded &target = x_[0], &indices = x_[1], &updates = x_[2];
    int64_t along = axis();
    if (updates.rank() != indices.rank())
      return make();
    for (int64_t axis : axesFrom(0, indices.rank()))
      share(indices, axis, updates, axis);
    fitIndices(along);
    if (node_.hasFailed())
      return none();
    auto reachesLive = [&](int64_t axis) { return axis == along || indices.axes[axis] != target.axes[axis]; };
    if (llvm::none_of(indices.varyingAxes(), reachesLive))
      return result(makeIndexed(adaptIndices(along)), target.axes);
    // The updates that are not live land in one more slice, which is then cut off.
    target.closeGaps(along);
    int64_t bound = target.axes[along].bound();
    indices.data = fromFront(indices.data, target.axes[along].extent(), bound + 1);
    indices.fill(indices.varyingAxes(), indices.data.like(bound));
    target.data = target.data.padAxis(along, 0, 1);
    return result(makeIndexed(true).slice(along, 0, bound), target.axes);
  }

  Node &node_;
  StringRef name_;
  ArrayRef<Tensor> given_;
  SmallVector<Setting> settings_;
  Type element_;
  std::vector<Padded> x_;
};

} // namespace

Tensor makeOnPadded(Node &node, StringRef name, ArrayRef<Tensor> operands, ArrayRef<Setting> settings, Type element) {
  return Rules(node, name, operands, settings, element).apply();
}

Tensor topKOfPadded(Node &node, Tensor x, int64_t axis, const Extent &count, bool smallest) {
  Padded padded(node, x);
  node.requireAtMost(count, x.liveExtent(axis));
  padded.closeGaps(axis);
  if (node.hasFailed())
    return {node, nullptr};
  Extent taken = node.live().bounded(node, count.atMost(padded.axes[axis].bound()));
  // Ties go to the lowest index, so the padding comes last.
  padded.fill(axis, neutralFor(smallest ? "min" : "max", padded.data));
  node.live().addWork(padded.axes, /*isProduct=*/false);
  padded.data = node.make("top_k", padded.data, {{"count", taken.highest()}, {"axis", axis}, {"smallest", smallest}});
  return padded.with(axis, {taken, taken.highest()});
}

} // namespace tilewright::importer
