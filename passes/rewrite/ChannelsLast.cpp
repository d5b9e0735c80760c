#include "passes/rewrite/ChannelsLast.h"

#include "passes/rewrite/Convolution.h"
#include "passes/rewrite/Domains.h"
#include "passes/rewrite/ZeroColumns.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

/// The new product runs over [groups, positions..., filters, tiles of channels, taps..., 32 channels]. Its channels
/// are those of some merged groups, each times the taps of the first few slides, and then zeros. If the image lies in
/// planes, one more dimension before the tiles of channels takes the innermost taps from plane to plane.
class Rewrite {
public:
  /// The taps of the first `joined` slides join the channels.
  Rewrite(GenericOp product, Convolution convolution, size_t joined, bool takesLines)
      : product_(product), old_(std::move(convolution)), builder_(product), context_(product.getContext()),
        channels_(old_.extentOf(old_.channel)), filters_(old_.extentOf(old_.filter)) {
    if (old_.group)
      merged_ = std::clamp<int64_t>(kTileSide / std::min(channels_, filters_), 1, old_.extentOf(old_.group));
    // What the epilogue reads of a last group that is cut short must end with a face.
    auto isComputedInput = [](Value input) { return !isConstant(Access::of(input).source); };
    if (old_.extentOf(old_.group) * filters_ % kFaceSide != 0 &&
        llvm::any_of(product.getEpilogueInputs(), isComputedInput))
      while (old_.extentOf(old_.group) % merged_ != 0)
        --merged_;
    for (depth_ = merged_ * channels_; joinedAxes_ < joined; ++joinedAxes_)
      depth_ *= old_.extentOf(old_.slides[joinedAxes_].tap);
    if (takesLines && joinedAxes_ == 1 && merged_ == 1)
      addPhases(old_.slides[0]);
    domain_.push_back(divideCeilSigned(old_.extentOf(old_.group), merged_));
    for (unsigned position : old_.positions)
      domain_.push_back(old_.extentOf(position) / phasesOf(position));
    domain_.append({merged_ * phases_ * filters_, tilesAlong(depth_)});
    for (const Slide &slide : kept())
      domain_.push_back(old_.extentOf(slide.tap));
    domain_.push_back(kTileSide);
  }

  /// Weights that are not constant must keep their tiles whole.
  bool isPossible() const {
    return isConstant(old_.weights.source) || (merged_ == 1 && joinedAxes_ == 0 && channels_ % kTileSide == 0);
  }

  bool hasPhases() const { return phases_ > 1; }

  /// For each tile of the results.
  int64_t products() const { return llvm::product_of(ArrayRef(domain_).drop_front(firstTap() - 1).drop_back()); }

  /// Whether patches would serve it, and have anything to spare: elements that several windows share, or padding.
  bool suitsPatches() const {
    int64_t windows = 1, image = 1;
    for (const Slide &slide : kept()) {
      windows *= old_.extentOf(slide.position) * old_.extentOf(slide.tap);
      image *= extentOf(slide);
    }
    return (windows > image || !old_.image.guard.empty()) &&
           llvm::product_of(ArrayRef(domain_).slice(1, old_.positions.size())) >= kTileSide;
  }

  /// Whether the windows of the innermost axis skip rows of the image.
  bool skipsRows() const { return innermost().stride > 1 && innermost().position == old_.positions.back(); }

  /// The dimension of the image's producer that the innermost windows move along, if that could as well compute planes.
  std::optional<unsigned> axisOfPlanes() const {
    ArrayRef<int64_t> step = ArrayRef(innermost().step).take_front(old_.image.map.getNumResults());
    unsigned axis = llvm::find(step, 1) - step.begin();
    bool isPossible = old_.image.source.getDefiningOp<GenericOp>() && !movesColumns() && axis < step.size() &&
                      llvm::count(step, 0) + 1 == std::ssize(step) &&
                      shapeOf(old_.image.source)[axis] % innermost().stride == 0;
    return isPossible ? std::optional(axis) : std::nullopt;
  }

  /// Has the image stored in a plane for each remainder of the innermost axis by its stride. A patch has one plane, so
  /// its sweeps take only taps that lie a whole stride apart, and only if all planes have as many.
  void splitImage() {
    const Slide &slide = innermost();
    planes_ = slide.stride;
    int64_t &taps = domain_.end()[-2];
    int64_t across = slide.dilation == 1 && taps % planes_ == 0 ? planes_ : taps;
    taps /= across;
    domain_.insert(domain_.begin() + static_cast<ptrdiff_t>(parallelRank()), across);
  }

  /// Returns the copy that the windows come from.
  GenericOp apply() {
    Location location = product_.getLoc();
    size_t parallel = parallelRank();
    ArrayRef<int64_t> shape = ArrayRef(domain_).take_front(parallel);
    SmallVector<Value> inputs{windows().build(builder_, location), filters().build(builder_, location)};
    auto extras = llvm::map_to_vector(product_.getEpilogueInputs(), [&](Value input) {
      SmallVector<AffineExpr> index = oldIndex(parallel);
      AffineExpr group = groupOf(index);
      index.truncate(product_.getParallelShape().size());
      Access access = Access::of(input).reindexed(AffineMap::get(parallel, 0, index, context_), shape);
      if (old_.group && Access::of(input).dependsOn(*old_.group))
        requireBelow(access, group, old_.extentOf(old_.group));
      return access.build(builder_, location);
    });
    auto epilogue = copyOf(product_.getEpilogue());
    GenericOp made = buildGeneric(builder_, location, domain_, inputs, copyOf(product_.getBody()),
                                  {static_cast<int64_t>(domain_.size() - parallel),
                                   product_.getIdentities()->getValue(), copyOf(product_.getCombiner()), extras,
                                   product_.getEpilogue().empty() ? nullptr : ScalarBuilder(epilogue)});
    multiplyLike(made, product_);
    roundLike(made, product_);
    made->setDiscardableAttrs(product_->getDiscardableAttrDictionary());

    AffineExpr group = dimensionOrZero(old_.group);
    SmallVector<AffineExpr> index{group.floorDiv(merged_)};
    for (unsigned position : old_.positions)
      index.push_back(dimension(position).floorDiv(phasesOf(position)));
    AffineExpr block = group % merged_ + dimension(old_.slides[0].position) % phases_;
    index.push_back(block * filters_ + dimensionOrZero(old_.filter));
    replaceByViews(product_, made, index);
    return Access::of(inputs[0]).source.getDefiningOp<GenericOp>();
  }

private:
  /// What is left of the tiles takes further lines of the image, so that one tile of channels serves several lines of
  /// results.
  void addPhases(const Slide &slide) {
    constexpr int64_t kMostPhases = 4;
    int64_t capacity = tilesAlong(depth_) * kTileSide;
    for (int64_t phases = 2; phases <= kMostPhases && slide.dilation == 1 && filters_ % kTileSide == 0; ++phases) {
      int64_t depth = channels_ * (old_.extentOf(slide.tap) + (phases - 1) * slide.stride);
      if (depth <= capacity && old_.extentOf(slide.position) % phases == 0)
        std::tie(phases_, depth_) = std::pair(phases, depth);
    }
  }

  int64_t phasesOf(unsigned position) const { return position == old_.slides[0].position ? phases_ : 1; }
  ArrayRef<Slide> kept() const { return ArrayRef(old_.slides).drop_front(joinedAxes_); }
  const Slide &innermost() const { return old_.slides.back(); }
  bool movesColumns() const { return joinedAxes_ > 0 || (domain_[0] > 1 && depth_ % kFaceSide != 0); }
  size_t parallelRank() const { return old_.positions.size() + 2; }
  AffineExpr dimension(size_t number) const { return getAffineDimExpr(number, context_); }
  AffineExpr zero() const { return getAffineConstantExpr(0, context_); }
  AffineExpr dimensionOrZero(std::optional<unsigned> number) const { return number ? dimension(*number) : zero(); }
  AffineExpr groupOf(ArrayRef<AffineExpr> index) const { return old_.group ? index[*old_.group] : zero(); }

  int64_t extentOf(const Slide &slide) const {
    return (old_.extentOf(slide.position) - 1) * slide.stride +
           (old_.extentOf(slide.tap) - 1) * std::abs(slide.dilation) + 1;
  }

  /// The old dimensions that the new results' coordinates stand for.
  SmallVector<AffineExpr> oldIndex(size_t parallel) const {
    SmallVector<AffineExpr> index(old_.image.shape.size(), zero());
    AffineExpr column = dimension(parallel - 1), block = column.floorDiv(filters_);
    for (auto [number, position] : llvm::enumerate(old_.positions))
      index[position] = dimension(1 + number) * phasesOf(position) + block % phasesOf(position);
    if (old_.group)
      index[*old_.group] = dimension(0) * merged_ + block.floorDiv(phases_);
    if (old_.filter)
      index[*old_.filter] = column % filters_;
    return index;
  }

  /// Sets the old dimensions that a new `channel` stands for, and returns its place among the merged groups.
  AffineExpr splitChannel(AffineExpr channel, MutableArrayRef<AffineExpr> index) const {
    Shape parts{merged_, channels_};
    for (const Slide &slide : ArrayRef(old_.slides).take_front(joinedAxes_))
      parts.push_back(old_.extentOf(slide.tap) + (phases_ - 1) * slide.stride);
    SmallVector<AffineExpr> coordinates = delinearize(channel, parts);
    if (old_.channel)
      index[*old_.channel] = coordinates[1];
    for (auto [slide, tap] : llvm::zip(old_.slides, llvm::drop_begin(coordinates, 2)))
      index[slide.tap] = tap;
    return merged_ == 1 ? zero() : coordinates[0];
  }

  /// It has the shape [positions..., channels of all groups].
  Access padded() {
    Access image = old_.image;
    Shape shape;
    SmallVector<AffineExpr> index(image.shape.size(), zero());
    SmallVector<AffineExpr> expressions(image.map.getResults());
    expressions.append(image.guard);
    SmallVector<AffineExpr> moves(expressions.size(), zero());
    for (unsigned position : old_.positions) {
      const Slide *slide = old_.slideAt(position);
      AffineExpr along = dimension(shape.size());
      if (!slide || slide < kept().begin()) {
        index[position] = along * phasesOf(position);
        shape.push_back(old_.extentOf(position) / phasesOf(position));
        continue;
      }
      shape.push_back(extentOf(*slide));
      // The first tap of a window that runs backwards lies at its far end.
      if (slide->dilation < 0)
        index[slide->tap] = zero() + (old_.extentOf(slide->tap) - 1);
      for (auto [move, step] : llvm::zip_equal(moves, slide->step))
        move = move + along * step;
    }
    int64_t pitch = tilesAlong(depth_) * kTileSide;
    AffineExpr all = dimension(shape.size()), channel = all % pitch;
    shape.push_back(domain_[0] * pitch);
    AffineExpr member = splitChannel(channel, index), group = all.floorDiv(pitch) * merged_ + member;
    if (old_.group)
      index[*old_.group] = group;
    for (auto [expression, move] : llvm::zip_equal(expressions, moves))
      expression = expression.replaceDims(index) + move;
    size_t coordinates = image.map.getNumResults();
    image.shape = shape;
    image.map = AffineMap::get(shape.size(), 0, ArrayRef(expressions).take_front(coordinates), context_);
    image.guard.assign(expressions.begin() + coordinates, expressions.end());
    requireBelow(image, channel, depth_);
    requireBelow(image, all.floorDiv(pitch) * depth_ + channel, old_.extentOf(old_.group) * (depth_ / merged_));
    image = image.reindexed(builder_.getMultiDimIdentityMap(shape.size()), shape);
    return image;
  }

  /// A window has bounds along two axes only.
  bool needsStoredPadding(unsigned position) const {
    const Slide *slide = old_.slideAt(position);
    return slide && slide >= kept().begin() && slide + 2 < kept().end();
  }

  /// The same elements from a copy, which mostly leaves out the padding along the positions. Channels that change their
  /// places do so as rows.
  Access stored(const Access &image) {
    size_t rank = image.shape.size();
    Shape shape = image.shape;
    SmallVector<AffineExpr> index = dimensionsUpTo(rank, context_), back = index, guard;
    for (unsigned axis = 0; axis + 1 < rank; ++axis) {
      auto [first, last] =
          needsStoredPadding(old_.positions[axis]) ? Range{0, shape[axis] - 1} : insideAlong(image, axis);
      // Each plane has bounds of its own.
      int64_t planes = axis + 2 == rank ? planes_ : 1;
      AffineExpr place = (dimension(axis) - first).floorDiv(planes);
      if (first > 0)
        guard.push_back(place);
      if (last + 1 < shape[axis])
        guard.push_back((last - first) / planes - place);
      shape[axis] = last + 1 - first;
      index[axis] = index[axis] + first;
      back[axis] = back[axis] - first;
    }
    Access inside = image.reindexed(AffineMap::get(rank, 0, index, context_), shape);
    if (movesColumns())
      inside = swapLastTwo(store(swapLastTwo(inside)));
    Value copy = store(planes_ > 1 ? inPlanes(inside) : inside).source;
    if (planes_ > 1) {
      copy.getDefiningOp<GenericOp>().setStays(true);
      AffineExpr along = back[rank - 2];
      back[rank - 2] = along.floorDiv(planes_);
      back.insert(back.begin(), along % planes_);
    }
    return {copy, image.shape, AffineMap::get(rank, 0, back, context_), guard,
            guard.empty() ? nullptr : builder_.getF32FloatAttr(0)};
  }

  /// The planes come first, and zeros fill up those that end sooner.
  Access inPlanes(const Access &image) const {
    Shape shape = image.shape;
    int64_t width = std::exchange(shape.end()[-2], divideCeilSigned(shape.end()[-2], planes_));
    shape.insert(shape.begin(), planes_);
    SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), context_);
    AffineExpr &along = index.end()[-2];
    along = along * planes_ + index.front();
    Access planes = image.reindexed(AffineMap::get(shape.size(), 0, ArrayRef(index).drop_front(), context_), shape);
    requireBelow(planes, along, width);
    return planes;
  }

  Access swapLastTwo(const Access &access) const {
    Shape shape = access.shape;
    SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), context_);
    std::swap(shape.back(), shape.end()[-2]);
    std::swap(index.back(), index.end()[-2]);
    return access.reindexed(AffineMap::get(shape.size(), 0, index, context_), shape);
  }

  Access store(const Access &access) {
    Value copy = buildCopy(builder_, product_.getLoc(), access.build(builder_, product_.getLoc()));
    copy.getDefiningOp<GenericOp>().setKeepsColumns(true);
    return Access::identity(copy);
  }

  size_t firstTap() const { return parallelRank() + (planes_ > 1 ? 2 : 1); }
  /// Of the slide that is kept with that number.
  AffineExpr tapOf(size_t number) const {
    AffineExpr tap = dimension(firstTap() + number);
    return planes_ > 1 && number + 1 == kept().size() ? tap * domain_[parallelRank()] + dimension(parallelRank()) : tap;
  }
  AffineExpr channel() const { return dimension(firstTap() - 1) * kTileSide + dimension(domain_.size() - 1); }

  Access windows() {
    SmallVector<AffineExpr> index =
        llvm::map_to_vector(llvm::seq(old_.positions.size()), [&](size_t number) { return dimension(1 + number); });
    for (auto [number, slide] : llvm::enumerate(kept())) {
      AffineExpr &along = index[llvm::find(old_.positions, slide.position) - old_.positions.begin()];
      along = along * slide.stride + tapOf(number) * std::abs(slide.dilation);
    }
    index.push_back(dimension(0) * (tilesAlong(depth_) * kTileSide) + channel());
    return stored(padded()).reindexed(AffineMap::get(domain_.size(), 0, index, context_), domain_);
  }

  Access filters() const {
    SmallVector<AffineExpr> index = oldIndex(parallelRank());
    AffineExpr member = splitChannel(channel(), index);
    for (auto [number, slide] : llvm::enumerate(kept())) {
      AffineExpr tap = tapOf(number);
      index[slide.tap] = slide.dilation < 0 ? old_.extentOf(slide.tap) - 1 - tap : tap;
    }
    AffineExpr block = dimension(parallelRank() - 1).floorDiv(filters_), &tap = index[old_.slides[0].tap];
    tap = tap - block % phases_ * old_.slides[0].stride;
    Access weights = old_.weights.reindexed(AffineMap::get(domain_.size(), 0, index, context_), domain_);
    requireBelow(weights, channel(), depth_);
    requireBelow(weights, groupOf(index), old_.extentOf(old_.group));
    requireBelow(weights, tap, old_.extentOf(old_.slides[0].tap));
    requireBelow(weights, -tap, 1);
    requireBelow(weights, member - block.floorDiv(phases_), 1);
    requireBelow(weights, block.floorDiv(phases_) - member, 1);
    return weights;
  }

  mutable GenericOp product_;
  Convolution old_;
  OpBuilder builder_;
  MLIRContext *context_;
  int64_t channels_, filters_, merged_ = 1, phases_ = 1, planes_ = 1, depth_ = 0;
  size_t joinedAxes_ = 0;
  Shape domain_;
};

} // namespace

void layChannelsLast(GenericOp product, Choices &choices) {
  std::optional<Convolution> convolution = Convolution::of(product);
  if (!convolution)
    return;
  // Few channels leave space in their tile for taps, which then need no products of their own, but a copy.
  std::vector<Rewrite> rewrites;
  std::vector<std::string> names;
  for (size_t joined : llvm::seq(convolution->slides.size())) {
    Rewrite rewrite(product, *convolution, joined, /*takesLines=*/true);
    if (!rewrite.isPossible() || (joined > 0 && rewrite.products() >= rewrites.front().products()))
      break;
    bool isGuess = joined == 0 || 2 * rewrite.products() <= rewrites.front().products();
    std::string name = joined == 0 ? "last" : "last with the taps of " + std::to_string(joined) + " of the axes";
    if (rewrite.hasPhases()) {
      names.push_back(std::exchange(name, name + " for several lines"));
      rewrites.emplace_back(product, *convolution, joined, /*takesLines=*/false);
    }
    names.insert(isGuess ? names.begin() : names.end(), name);
    rewrites.insert(isGuess ? rewrites.begin() : rewrites.end(), std::move(rewrite));
  }
  size_t unchanged = !rewrites.empty() && rewrites.front().suitsPatches() ? 1 : 0;
  names.insert(names.begin() + static_cast<ptrdiff_t>(unchanged), "as they are");
  size_t chosen = choices.choose("channels", product.getLoc(), names);
  if (chosen == unchanged)
    return;
  Rewrite &rewrite = rewrites[chosen - (chosen > unchanged ? 1 : 0)];

  enum Stride : uint8_t { RowsApart, Planes, ProducersPlanes };
  names = {"rows apart", "planes"};
  std::optional<unsigned> axis = rewrite.axisOfPlanes();
  if (axis)
    names.emplace_back("planes from the producer");
  size_t stride = rewrite.skipsRows() ? choices.choose("stride", product.getLoc(), names) : RowsApart;
  if (stride != RowsApart)
    rewrite.splitImage();
  GenericOp copy = rewrite.apply();
  padInProducer(copy, choices);
  if (stride == ProducersPlanes)
    splitIntoPlanes(Access::of(copy.getInputs()[0]).source.getDefiningOp<GenericOp>(),
                    {{*axis, convolution->slides.back().stride}}, 0);
}

} // namespace tilewright::tt
