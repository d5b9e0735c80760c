// Resize works on one axis at a time: each output is a weighted sum of a few inputs, at places known beforehand.

#include "lib/onnx/Padded.h"
#include "tilewright/tt/Composites.h"

#include <cmath>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Bounds the tables of places and weights for one axis.
constexpr double kMostTableEntries = 1 << 22;

struct Axis {
  int64_t axis, from;
  /// The output's extent, before and after it is made whole.
  double exact, to;
  double scale, regionStart = 0, regionEnd = 1;
};

class Resizer {
public:
  /// Upsample and the first Resize have no choice of coordinates or rounding.
  Resizer(Node &node, bool isOld)
      : node_(node), mode_(node.choice("mode", {"nearest", "linear", "cubic"})),
        coordinates_(isOld ? "asymmetric"
                           : node.choice("coordinate_transformation_mode",
                                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                          "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(isOld ? ""
                        : node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_(node.real("cubic_coeff_a", -0.75F)), outside_(node.real("extrapolation_value", 0)),
        excludesOutside_(node.flag("exclude_outside")), antialiases_(node.flag("antialias")) {}

  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }

  /// Whether an output's place in the input is the same however long that is, at this scale.
  bool ignoresExtent(double scale) const {
    return !excludesOutside_ &&
           (coordinates_ == "pytorch_half_pixel"
                ? scale >= 1
                : llvm::is_contained({"asymmetric", "half_pixel", "tf_half_pixel_for_nn"}, coordinates_));
  }
  /// Whether no output reads beyond the last element, even before its place is clamped.
  bool staysInside() const {
    return mode_ == "nearest" && coordinates_ == "asymmetric" && (rounding_ == "floor" || rounding_.empty());
  }

  Tensor run(Tensor x, ArrayRef<Axis> axes) {
    Type element = x.element();
    if (mode_ != "nearest")
      x = x.widened().asReals();
    SmallVector<Tensor> masks;
    // Inner axes cost most, so they come while the tensor is small.
    auto ordered = llvm::to_vector(axes);
    if (llvm::all_of(axes, [](const Axis &axis) { return axis.scale >= 1; }))
      std::ranges::reverse(ordered);
    for (const Axis &axis : ordered) {
      if (axis.scale == 1 && axis.to == axis.from && axis.regionStart == 0 && axis.regionEnd == 1)
        continue;
      if (!node_.require(axis.from > 0 && axis.scale > 0 && axis.to >= 1 &&
                             2 * reach(axis) * axis.to <= kMostTableEntries,
                         "axis " + Twine(axis.axis) + " cannot be resized to that extent"))
        return {};
      SmallVector<double> places, inside;
      for (int64_t i = 0; i < axis.to; ++i) {
        places.push_back(source(axis, i));
        inside.push_back(places.back() >= 0 && places.back() <= axis.from - 1);
      }
      x = mode_ == "nearest" ? nearest(x, axis, places) : interpolate(x, axis, places);
      if (crops())
        masks.push_back(node_.constant(inside.size(), node_.builder().getI1Type(), inside).along(axis.axis, x.rank()));
    }
    auto narrowed = [&](Tensor y) {
      return y.isFloat() && !isa<FloatType>(element) ? y.saturate(element) : y.cast(element);
    };
    x = narrowed(x);
    for (Tensor mask : masks)
      x = mask.select(x, narrowed(node_.constant({}, node_.builder().getF32Type(), outside_)));
    return x;
  }

private:
  /// Where output `i` lies in the input.
  double source(const Axis &axis, int64_t i) const {
    double centred = (i + 0.5) / axis.scale - 0.5, last = axis.from - 1;
    if (coordinates_ == "asymmetric")
      return i / axis.scale;
    if (coordinates_ == "align_corners")
      return axis.to == 1 ? 0 : i * last / (axis.to - 1);
    if (coordinates_ == "half_pixel_symmetric")
      return centred + axis.from / 2.0 * (1 - axis.to / axis.exact);
    if (coordinates_ == "pytorch_half_pixel")
      return axis.to > 1 ? centred : 0;
    if (coordinates_ == "tf_half_pixel_for_nn")
      return centred + 0.5;
    if (!crops())
      return centred;
    double fraction = axis.to == 1 ? 0.5 : i / (axis.to - 1);
    return (axis.regionStart + fraction * (axis.regionEnd - axis.regionStart)) * last;
  }

  Tensor pick(Tensor x, const Axis &axis, SmallVector<double> places) const {
    for (double &place : places)
      place = std::fmin(std::fmax(place, 0), axis.from - 1);
    return x.gather(node_.constant(places.size(), node_.builder().getI32Type(), places), axis.axis);
  }

  Tensor nearest(Tensor x, const Axis &axis, SmallVector<double> places) const {
    for (double &place : places) {
      // Scales are f32, so a place that is whole or half to that precision counts as such.
      place = static_cast<float>(place);
      bool roundsUp = rounding_ == "ceil" || (rounding_.empty() && axis.scale < 1);
      place = rounding_ == "round_prefer_floor"  ? std::ceil(place - 0.5)
              : rounding_ == "round_prefer_ceil" ? std::floor(place + 0.5)
              : roundsUp                         ? std::ceil(place)
                                                 : std::floor(place);
    }
    return pick(x, axis, places);
  }

  /// Antialiasing stretches the filter by as much as the axis shrinks.
  double squeeze(const Axis &axis) const { return antialiases_ ? std::min(axis.scale, 1.0) : 1; }
  double reach(const Axis &axis) const { return std::ceil((mode_ == "cubic" ? 2 : 1) / squeeze(axis)); }

  double filter(double distance) const {
    if (mode_ == "linear")
      return std::max(1 - distance, 0.0);
    if (distance <= 1)
      return ((cubic_ + 2) * distance - (cubic_ + 3)) * distance * distance + 1;
    return distance < 2 ? cubic_ * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

  Tensor interpolate(Tensor x, const Axis &axis, ArrayRef<double> places) const {
    auto taps = static_cast<size_t>(2 * reach(axis));
    std::vector<SmallVector<double>> sources(taps), weights(taps);
    for (double place : places) {
      double total = 0;
      for (size_t tap = 0; tap < taps; ++tap) {
        double from = std::floor(place) + 1 - reach(axis) + tap;
        bool isExcluded = excludesOutside_ && (from < 0 || from >= axis.from);
        sources[tap].push_back(from);
        total += weights[tap].emplace_back(isExcluded ? 0 : filter(std::abs(from - place) * squeeze(axis)));
      }
      for (SmallVector<double> &weight : weights)
        weight.back() /= total;
    }
    auto term = [&](size_t tap) {
      return pick(x, axis, sources[tap]) *
             node_.constant(places.size(), x.element(), weights[tap]).along(axis.axis, x.rank());
    };
    Tensor sum = term(0);
    for (size_t tap = 1; tap < taps; ++tap)
      sum = sum + term(tap);
    return sum;
  }

  Node &node_;
  StringRef mode_, coordinates_, rounding_;
  double cubic_, outside_;
  bool excludesOutside_, antialiases_;
};

/// The scale from one extent to another, if that is a whole number or one over such; else 0.
double wholeRatio(const Extent &from, const Extent &to) {
  if (std::optional<int64_t> up = to.over(from).value_or(from).known(); up && !from.known())
    return static_cast<double>(*up);
  std::optional<int64_t> down = from.over(to).value_or(from).known();
  return down && !from.known() ? 1 / static_cast<double>(*down) : 0;
}

/// Makes an axis that varies as long as its bound, with its last element repeated. Returns the result's extent.
Extent extendToBound(Node &node, const Resizer &resizer, Tensor &x, int64_t axis, double scale) {
  Extent from = x.liveExtent(axis);
  double factor = std::round(std::max(scale, 1 / scale));
  // A scale is an f32, which holds few fractions exactly. It must still give the extents that the true one does.
  auto agrees = [&](int64_t extent) {
    return std::floor(static_cast<float>(extent * scale)) == std::floor(extent / factor);
  };
  bool isWhole = scale >= 1 ? scale == factor
                            : scale > 0 && from.highest() <= kMostTableEntries * factor &&
                                  llvm::all_of(llvm::seq_inclusive(from.lowest(), from.highest()), agrees);
  if (!node.require(isWhole && factor < INT16_MAX && resizer.ignoresExtent(scale),
                    mustBeFixed("this kind of Resize", from)))
    return 0;
  Padded padded(node, x);
  padded.closeGaps(axis);
  int64_t bound = padded.data.extent(axis);
  if (!resizer.staysInside() || scale < 1)
    padded.data = padded.data.gather(node.iota(bound).apply("min", {(from - 1).atLeast(0)}), axis);
  x = padded.with(axis, bound);
  return scale > 1 ? from * static_cast<int64_t>(factor) : from.floorDiv(static_cast<int64_t>(factor));
}

Tensor resize(Node &node, bool isOld) {
  Resizer resizer(node, isOld);
  Tensor x = node.input(0);
  Shape chosen = node.integers("axes", axesFrom(0, x.rank()));
  StringRef policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  bool givesSizes = node.hasInput(3) && node.input(3).size() > 0;
  LiveShape sizes = givesSizes ? node.extents(3) : LiveShape();
  SmallVector<double> given = givesSizes
                                  ? llvm::to_vector_of<double>(llvm::map_range(sizes, std::mem_fn(&Extent::constant)))
                              : node.has("scales") ? node.reals("scales")
                                                   : node.constantNumbers(isOld ? 1 : 2);
  SmallVector<double> region = resizer.crops() ? node.constantNumbers(1) : SmallVector<double>();
  if (!node.require(given.size() == chosen.size() && (!resizer.crops() || region.size() == 2 * chosen.size()),
                    "scales or sizes need one entry for each axis, and roi two"))
    return {};
  SmallVector<Axis> axes;
  SmallVector<std::pair<int64_t, Extent>> limits;
  for (auto [i, axis, number] : llvm::enumerate(chosen, given)) {
    if (Extent live = x.liveExtent(x.checkedAxis(axis)); !live.known() && !resizer.crops() && policy == "stretch") {
      double scale = givesSizes ? wholeRatio(live, sizes[i]) : number;
      if (scale == 1)
        continue;
      axis = x.checkedAxis(axis);
      limits.emplace_back(axis, extendToBound(node, resizer, x, axis, scale));
      number = givesSizes ? static_cast<double>(x.extent(axis)) * scale : number;
    } else if (givesSizes && !sizes[i].known()) {
      return node.fail(mustBeFixed("Resize", sizes[i]));
    }
    int64_t from = x.extent(x.checkedAxis(axis));
    double exact = givesSizes ? number : from * number;
    Axis &added = axes.emplace_back(Axis{axis, from, exact, givesSizes ? number : std::floor(static_cast<float>(exact)),
                                         !givesSizes      ? number
                                         : number == from ? 1
                                                          : number / from});
    if (resizer.crops()) {
      added.regionStart = region[i];
      added.regionEnd = region[chosen.size() + i];
    }
  }
  if (givesSizes && policy != "stretch" && !axes.empty()) {
    auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
    for (Axis &axis : axes) {
      axis.scale = policy == "not_larger" ? least.scale : most.scale;
      axis.exact = axis.from * axis.scale;
      axis.to = std::floor(axis.exact + 0.5);
    }
  }
  x = node.hasFailed() ? x : resizer.run(x, axes);
  for (const auto &[axis, extent] : node.hasFailed() ? decltype(limits)() : limits)
    x = x.limited(axis, extent);
  return x;
}

const Operator kResizeOperators[] = {
    {"Resize", 1, 4, TRANSLATION(resize(node, node.opset() < 11))},
    {"Upsample", 1, 2, TRANSLATION(resize(node, true))},
};

} // namespace

ArrayRef<Operator> resizeOperators() { return kResizeOperators; }

} // namespace tilewright::importer
