// Operators that read an image between its pixels, or put windows of it back together.

#include "lib/onnx/Layers.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Reads a batch of images at some places. Each place takes a few pixels along each axis, its taps.
class Sampler {
public:
  /// `mode` is nearest, linear or cubic, and `padding` zeros, border or reflection.
  Sampler(Node &node, StringRef mode, StringRef padding, bool alignsCorners = true)
      : node_(node), mode_(mode), padding_(padding), alignsCorners_(alignsCorners) {}

  /// `images` is [batch, channels, spatial...]. `chosen` holds an image's number for each row of `places`, which are
  /// [rows, count] for each axis and count in pixels. The result is the weighted taps, [rows, count, taps, channels].
  Tensor terms(Tensor images, Tensor chosen, ArrayRef<Tensor> places) const {
    Shape spatial = spatialShape(images);
    if (!node_.require(images.size() > 0 && images.size() / images.extent(1) <= INT32_MAX,
                       "the images are empty or too large"))
      return {node_, nullptr};
    Tensor pixels = chosen.along(0, 3), weights = places[0].like(1).reshape({1, 1, 1});
    Tensor isInside = weights > 0;
    for (auto [place, extent] : llvm::zip_equal(places, spatial)) {
      auto [taps, shares] = tapsAround(place);
      Tensor padded = pad(taps, extent);
      auto combine = [&](Tensor before, StringRef function, Tensor own) {
        Tensor all = before.unsqueeze(3).apply(function, {own.unsqueeze(2)});
        return all.reshapeAxes(2, 4, all.extent(2) * all.extent(3));
      };
      pixels = combine(pixels * extent, "add", padded);
      weights = combine(weights, "mul", shares);
      isInside = combine(isInside, "and", padded == taps);
    }
    // With the channels last, each tap is a whole row.
    Tensor rows = images.moveLast(1).reshape({images.size() / images.extent(1), images.extent(1)}).gather(pixels, 0);
    if (mode_ != "nearest")
      rows = rows.asReals().widened() * weights.unsqueeze(3);
    return padding_ == "zeros" ? isInside.unsqueeze(3).select(rows, 0) : rows;
  }

  /// The sums of the terms, [rows, channels, count].
  Tensor sample(Tensor images, ArrayRef<Tensor> places) const {
    Tensor all = terms(images, node_.iota(images.extent(0)), places);
    return (mode_ == "nearest" ? all.at(2, 0) : all.reduce("sum", 2, false)).swap(1, 2);
  }

private:
  /// The taps' pixels and weights, along a new last axis.
  std::pair<Tensor, Tensor> tapsAround(Tensor place) const {
    constexpr double kFarthest = 0x1p30, kCubic = -0.75;
    place = place.clamp(-kFarthest, kFarthest).unsqueeze(2);
    if (mode_ == "nearest")
      return {place.apply("round").asWords(), place.like(1).broadcast(place.shape())};
    Tensor whole = place.apply("floor"), steps = mode_ == "linear" ? node_.iota(2) : node_.iota(4) - 1;
    Tensor distance = (place - whole - steps.cast(place.element())).apply("abs"), taps = whole.asWords() + steps;
    if (mode_ == "linear")
      return {taps, place.like(1) - distance};
    Tensor near = (distance * (kCubic + 2) - (kCubic + 3)) * distance * distance + 1;
    Tensor far = (((distance - 5) * distance + 8) * distance - 4) * kCubic;
    return {taps, (steps == steps.clamp(0, 1)).select(near, far)};
  }

  Tensor pad(Tensor taps, int64_t extent) const {
    if (padding_ != "reflection" || extent == 1)
      return taps.clamp(0, extent - 1);
    // The mirrors stand on the outer pixels, or on their outer edges.
    double period = 2.0 * (extent - alignsCorners_);
    taps = taps.apply("mod", {period});
    return taps.apply("min", {taps.like(period - !alignsCorners_) - taps});
  }

  Node &node_;
  StringRef mode_, padding_;
  bool alignsCorners_;
};

Tensor gridSample(Node &node) {
  Tensor x = node.input(0), grid = node.input(1).cast(node.builder().getF32Type());
  StringRef mode = node.opset() < 20 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                     : node.choice("mode", {"linear", "nearest", "cubic"});
  mode.consume_front("bi");
  bool alignsCorners = node.flag("align_corners");
  Sampler sampler(node, mode, node.choice("padding_mode", {"zeros", "border", "reflection"}), alignsCorners);
  Shape spatial = spatialShape(x), shape = grid.shape();
  int64_t rank = spatial.size();
  if (!node.require(rank > 0 && grid.rank() == x.rank() && shape[0] == x.extent(0) && shape.back() == rank,
                    "a grid of shape " + tt::describe(shape) + " does not suit shape " + tt::describe(x.shape())))
    return {};
  Integers points = Integers(shape).slice(1, rank);
  SmallVector<Tensor> places;
  for (auto [i, extent] : llvm::enumerate(spatial)) {
    // The grid lists the innermost coordinate first.
    Tensor shifted = grid.at(-1, rank - 1 - i).reshape({shape[0], product(points)}) + 1;
    places.push_back(alignsCorners ? shifted * 0.5 * (extent - 1) : (shifted * extent - 1) * 0.5);
  }
  return sampler.sample(x, places).reshapeAxes(2, 3, points).cast(x.element());
}

Tensor affineGrid(Node &node) {
  Tensor theta = node.input(0);
  Shape size = node.constantIntegers(1);
  int64_t rank = std::ssize(size) - 2;
  bool alignsCorners = node.flag("align_corners");
  if (!node.checkShape(size) ||
      !node.require(rank > 0 && theta.shape() == Shape{size[0], rank, rank + 1},
                    "matrices of shape " + tt::describe(theta.shape()) + " do not suit size " + tt::describe(size)))
    return {};
  auto column = [&](int64_t i) { return theta.widened().at(2, i).reshapeAxes(1, 1, Shape(rank, 1)); };
  Tensor sum = column(rank);
  for (int64_t axis = 1; axis <= rank; ++axis) {
    int64_t extent = size[axis + 1];
    Tensor twice = (node.iota(extent) * 2 - (extent - 1)).cast(sum.element());
    // As in PyTorch, a single pixel lies in the middle.
    sum = sum + column(rank - axis) * (twice / std::max<int64_t>(extent - alignsCorners, 1)).along(axis, rank + 2);
  }
  return sum.cast(theta.element());
}

Tensor roiAlign(Node &node) {
  Tensor x = node.input(0), boxes = node.input(1).widened().scaled(node.real("spatial_scale", 1));
  int64_t samples = node.integer("sampling_ratio", 0), count = boxes.extent(0);
  Shape bins{node.integer("output_height", 1), node.integer("output_width", 1)};
  bool isCentred = node.opset() >= 16 &&
                   node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel";
  StringRef kind = node.choice("mode", {"avg", "max"}) == "avg" ? "sum" : "max";
  node.require(samples > 0, "sampling_ratio must be positive, since with 0 the number of samples depends on the boxes");
  node.require(x.rank() == 4 && boxes.shape() == Shape{count, 4} && node.input(2).shape() == Shape{count},
               "RoiAlign needs images, and four coordinates and an image's number for each box");
  Shape points{count, bins[0], bins[1], samples, samples};
  if (!node.checkShape(points))
    return {};
  SmallVector<Tensor> places;
  Tensor isInside;
  for (int64_t i : {0, 1}) {
    Tensor start = boxes.at(1, 1 - i).along(0, 5), size = boxes.at(1, 3 - i).along(0, 5) - start;
    Tensor bin = (isCentred ? size : size.apply("max", {1})) / bins[i];
    auto steps = [&](int64_t extent, int64_t axis) { return node.iota(extent).cast(bin.element()).along(axis, 5); };
    Tensor place =
        start - (isCentred ? 0.5 : 0) + steps(bins[i], 1 + i) * bin + (steps(samples, 3 + i) + 0.5) * bin / samples;
    place = place.broadcast(points).reshape({count, product(Integers(points).drop_front())});
    Tensor isNear = (place >= -1) & (place <= x.extent(2 + i));
    isInside = isInside ? isInside & isNear : isNear;
    places.push_back(place.clamp(0, x.extent(2 + i) - 1));
  }
  Tensor terms = Sampler(node, "linear", "border").terms(x, checkedUpTo(node, node.input(2), x.extent(0) - 1), places);
  // The maximum is that of the weighted taps, not of their sums.
  Tensor pooled = isInside.reshapeAxes(2, 2, {1, 1})
                      .select(terms, 0)
                      .reshapeAxes(1, 3, {bins[0], bins[1], samples * samples * 4})
                      .reduce(kind, 3, false);
  return (kind == "sum" ? pooled / (samples * samples) : pooled).moveLastTo(1).cast(x.element());
}

/// How many places a window takes along an axis of this extent.
int64_t positionsOf(const tt::SlidingWindow &window, size_t i, int64_t extent) {
  return llvm::divideFloorSigned(extent + window.before(i) + window.after(i) - window.span(i), window.strides[i]) + 1;
}

Tensor deformConv(Node &node) {
  Tensor x = node.input(0), weights = node.input(1).widened(), offsets = node.input(2).widened();
  std::optional<tt::SlidingWindow> window = readWindow(node, spatialShape(x), spatialShape(weights));
  int64_t groups = node.integer("group", 1), sets = node.integer("offset_group", 1), batch = x.extent(0),
          channels = x.extent(1);
  if (!node.require(groups > 0 && sets > 0 && sets <= channels && channels % sets == 0 && channels % groups == 0 &&
                        channels / groups == weights.extent(1) && weights.extent(0) % groups == 0,
                    "the groups and the offset groups must divide the channels"))
    return {};
  Shape positions;
  for (auto [i, extent] : llvm::enumerate(spatialShape(x)))
    positions.push_back(positionsOf(*window, i, extent));
  int64_t rank = positions.size(), taps = product(window->sizes);
  if (!node.require(spatialShape(offsets) == positions && offsets.extent(1) / rank / taps == sets,
                    "the offsets do not suit the window"))
    return {};
  int64_t count = product(positions);
  Shape points(window->sizes);
  points.append(positions);
  offsets = offsets.reshape({batch * sets, taps, rank, count});
  SmallVector<Tensor> places;
  for (int64_t i = 0; i < rank; ++i) {
    Tensor plain = (node.iota(window->sizes[i]) * window->dilations[i]).along(i, 2 * rank) +
                   (node.iota(positions[i]) * window->strides[i] - window->before(i)).along(rank + i, 2 * rank);
    places.push_back(offsets.at(2, i).reshapeAxes(1, 3, taps * count) +
                     plain.cast(offsets.element()).broadcast(points).reshape(taps * count));
  }
  Tensor columns =
      Sampler(node, "linear", "zeros").sample(x.reshapeAxes(0, 2, {batch * sets, channels / sets}), places);
  if (node.hasInput(4))
    columns = columns * node.input(4).widened().reshape({batch * sets, 1, taps * count});
  int64_t depth = weights.extent(1) * taps;
  Tensor sums = weights.reshape({groups, weights.extent(0) / groups, depth})
                    .matmul(columns.reshape({batch, groups, depth, count}));
  sums = sums.reshapeAxes(1, 3, weights.extent(0)).reshapeAxes(2, 3, positions);
  return (node.hasInput(3) ? sums + node.input(3).widened().along(1, rank + 2) : sums).cast(x.element());
}

/// Along one axis at a time, each pixel sums the taps that lie on it.
Tensor columnsToImage(Node &node) {
  Tensor x = node.input(0).widened();
  Shape image = node.constantIntegers(1), block = node.constantIntegers(2), positions;
  std::optional<tt::SlidingWindow> window = readWindow(node, image, block);
  if (!node.checkShape(image) || !node.checkShape(block) ||
      !node.require(x.rank() == 3, "the input must have three dimensions"))
    return {};
  for (auto [i, extent] : llvm::enumerate(image))
    positions.push_back(positionsOf(*window, i, extent));
  int64_t rank = image.size();
  x = x.reshapeAxes(2, 3, positions)
          .reshapeAxes(1, 2, {x.extent(1) / product(block), product(block)})
          .reshapeAxes(2, 3, block);
  // The taps of the next axis are always at 2; its positions, and then its pixels, are at rank + 1 once those are gone.
  for (int64_t i = 0; i < rank && !node.hasFailed(); ++i) {
    Tensor tap = node.iota(block[i]),
           start = node.iota(image[i]).unsqueeze(1) + window->before(i) - tap * window->dilations[i];
    Tensor position = (start / window->strides[i]).clamp(0, positions[i] - 1);
    Tensor lines = x.moveLast(2).moveLast(rank + 1);
    lines = lines.reshapeAxes(lines.rank() - 2, lines.rank(), block[i] * positions[i])
                .gather(tap * positions[i] + position, -1);
    x = (position * window->strides[i] == start).select(lines, 0).reduce("sum", -1, false).moveLastTo(rank + 1);
  }
  return x.cast(node.input(0).element());
}

const Operator kSamplingOperators[] = {
    {"AffineGrid", 2, 2, affineGrid}, {"Col2Im", 3, 3, columnsToImage}, {"DeformConv", 3, 5, deformConv},
    {"GridSample", 2, 2, gridSample}, {"RoiAlign", 3, 3, roiAlign},
};

} // namespace

ArrayRef<Operator> samplingOperators() { return kSamplingOperators; }

} // namespace tilewright::importer
