#include "passes/rewrite/Shuffles.h"

#include "passes/rewrite/Convolution.h"
#include "passes/rewrite/Domains.h"
#include "passes/rewrite/StoredViews.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Precision.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Where a slide moves in a shuffled image: along `axis`, which has so many phases, from `offset` on.
struct Line {
  Slide slide;
  unsigned axis;
  int64_t phases, offset;
};

/// Nothing unless each slide takes neighbours along one axis, and padding is all that lies outside the image.
std::optional<SmallVector<Line, 2>> linesOf(const Convolution &convolution, const Access &shuffle) {
  const Access &image = convolution.image;
  ArrayRef<AffineExpr> place = image.map.getResults();
  SmallVector<Line, 2> lines;
  SmallVector<AffineExpr> bounds;
  for (const Slide &slide : convolution.slides) {
    auto moves = [&](AffineExpr coordinate) { return coordinate.isFunctionOfDim(slide.position); };
    unsigned axis = llvm::find_if(place, moves) - place.begin();
    if (llvm::count_if(place, moves) != 1)
      return std::nullopt;
    MLIRContext *context = image.map.getContext();
    auto offset = dyn_cast<AffineConstantExpr>(simplify(
        place[axis] - getAffineDimExpr(slide.position, context) - getAffineDimExpr(slide.tap, context), {image.shape}));
    int64_t phases = periodOf(shuffle, axis);
    if (!offset || convolution.extentOf(slide.position) % phases != 0)
      return std::nullopt;
    lines.push_back({slide, axis, phases, offset.getValue()});
    for (AffineExpr bound : {place[axis], shuffle.shape[axis] - 1 - place[axis]})
      bounds.push_back(simplify(bound, {image.shape}));
  }
  auto isBound = [&](AffineExpr condition) { return llvm::is_contained(bounds, simplify(condition, {image.shape})); };
  return llvm::all_of(image.guard, isBound) ? std::optional(lines) : std::nullopt;
}

/// The channels of an unshuffled image, each of which is a phase of one of the shuffled image's.
struct Channels {
  AffineExpr shuffledOf(AffineExpr channel) const {
    return hasPhasesLast ? channel.floorDiv(llvm::product_of(phases)) : channel % count;
  }
  SmallVector<AffineExpr> phasesOf(AffineExpr channel) const {
    return delinearize(hasPhasesLast ? channel % llvm::product_of(phases) : channel.floorDiv(count), phases);
  }

  int64_t count;
  Shape phases;
  bool hasPhasesLast;
};

class Unshuffling {
public:
  /// `channelAxis` is that of the image.
  Unshuffling(GenericOp map, ArrayRef<Line> lines, unsigned channelAxis, bool hasPhasesLast)
      : map_(map), lines_(lines), shape_(map.getDomain()),
        channels_{shape_[channelAxis], llvm::map_to_vector<6>(lines, std::mem_fn(&Line::phases)), hasPhasesLast} {
    SmallVector<AffineExpr> index = dimensionsUpTo(shape_.size(), map.getContext());
    for (auto [line, phase] : llvm::zip_equal(lines, channels_.phasesOf(index[channelAxis]))) {
      index[line.axis] = index[line.axis] * line.phases + phase;
      shape_[line.axis] /= line.phases;
      shape_[channelAxis] *= line.phases;
    }
    index[channelAxis] = channels_.shuffledOf(index[channelAxis]);
    operands_ = operandsOver(map, shape_, index);
  }

  bool undoesShuffle() const { return operands_[0].isIdentity(); }

  void apply(GenericOp product, const Convolution &old, unsigned filter) {
    Shape domain(product.getDomain());
    Channels filters{domain[filter], channels_.phases, /*hasPhasesLast=*/true};
    MLIRContext *context = product.getContext();
    SmallVector<AffineExpr> own = dimensionsUpTo(domain.size(), context), index = own;
    SmallVector<AffineExpr> back = dimensionsUpTo(product.getParallelShape().size(), context), backPhases;
    SmallVector<AffineExpr> place(old.image.map.getResults());
    for (auto [line, given, taken] :
         llvm::zip_equal(lines_, filters.phasesOf(own[filter]), channels_.phasesOf(own[*old.channel]))) {
      auto [position, tap] = std::pair(line.slide.position, line.slide.tap);
      int64_t first = llvm::divideFloorSigned(line.offset, line.phases);
      domain[tap] = llvm::divideFloorSigned(line.offset + domain[tap] + line.phases - 2, line.phases) + 1 - first;
      domain[position] /= line.phases;
      index[position] = own[position] * line.phases + given;
      index[tap] = (own[tap] + first) * line.phases + taken - given - line.offset;
      place[line.axis] = own[position] + own[tap] + first;
      backPhases.push_back(own[position] % line.phases);
      back[position] = own[position].floorDiv(line.phases);
    }
    int64_t phases = llvm::product_of(channels_.phases);
    domain[filter] *= phases;
    domain[*old.channel] *= phases;
    index[filter] = filters.shuffledOf(own[filter]);
    index[*old.channel] = channels_.shuffledOf(own[*old.channel]);
    back[filter] = own[filter] * phases + linearize(backPhases, channels_.phases, context);

    std::vector<Access> operands = operandsOver(product, domain, index);
    operands[0] = {unshuffled(), domain, AffineMap::get(domain.size(), 0, place, context)};
    for (const Line &line : lines_) {
      requireBelow(operands[0], -place[line.axis], 1);
      requireBelow(operands[0], place[line.axis], shape_[line.axis]);
      requireBelow(operands[1], -index[line.slide.tap], 1);
      requireBelow(operands[1], index[line.slide.tap], old.extentOf(line.slide.tap));
    }
    replaceByViews(product, cloneOver(product, domain, operands), back);
    if (map_->use_empty())
      eraseWithViews(map_);
  }

private:
  Value unshuffled() {
    Value source = operands_[0].source;
    bool onlyCopies = operands_.size() == 1 && isa<YieldOp>(map_.getBody().front().front()) &&
                      formatOf(source) == formatOf(map_.getResult(0));
    return onlyCopies ? source : cloneOver(map_, shape_, operands_).getResult(0);
  }

  GenericOp map_;
  ArrayRef<Line> lines_;
  Shape shape_;
  Channels channels_;
  std::vector<Access> operands_;
};

bool isMapOfOne(GenericOp map) {
  return map && !map.isReduction() && map.getNumResults() == 1 && map->getNumOperands() > 0;
}

} // namespace

void convolveBeforeShuffle(GenericOp product, Choices &choices) {
  std::optional<Convolution> old = Convolution::of(product);
  GenericOp map = old ? old->image.source.getDefiningOp<GenericOp>() : nullptr;
  if (!isMapOfOne(map) || old->group || !old->channel || !isConstant(old->weights.source) || !old->weights.isPlain())
    return;
  std::optional<SmallVector<Line, 2>> lines = linesOf(*old, Access::of(map.getInputs()[0]));
  ArrayRef<AffineExpr> place = old->image.map.getResults();
  ArrayRef<int64_t> shape = product.getParallelShape();
  unsigned channelAxis = llvm::find(place, getAffineDimExpr(*old->channel, product.getContext())) - place.begin();
  // A lone filter has no role.
  unsigned filter = old->filter.value_or(llvm::find(shape, 1) - shape.begin());
  if (!lines || llvm::all_of(*lines, [](const Line &line) { return line.phases == 1; }) || filter == shape.size() ||
      channelAxis == place.size() || map.getDomain()[channelAxis] != old->extentOf(old->channel) ||
      llvm::count_if(place, [&](AffineExpr each) { return each.isFunctionOfDim(*old->channel); }) != 1)
    return;
  for (bool hasPhasesLast : {true, false})
    if (Unshuffling unshuffling(map, *lines, channelAxis, hasPhasesLast); unshuffling.undoesShuffle())
      return choices.decide("convolution before the shuffle", product.getLoc(), shape[filter] < kFaceSide)
                 ? unshuffling.apply(product, *old, filter)
                 : void();
}

void orderFiltersByPhase(GenericOp map, Choices &choices) {
  if (!isMapOfOne(map))
    return;
  Access shuffle = Access::of(map.getInputs()[0]);
  auto product = shuffle.source.getDefiningOp<GenericOp>();
  if (!product || !product.getOperandFormat() || !isConstant(Access::of(product.getInputs()[1]).source) ||
      readersOf(shuffle.source).size() != 1 || !shuffle.isPlain())
    return;
  int64_t phases = 1;
  for (unsigned dimension : llvm::seq(shuffle.shape.size()))
    phases *= periodOf(shuffle, dimension);
  for (auto [filter, coordinate, filters] : llvm::enumerate(shuffle.map.getResults(), product.getParallelShape())) {
    auto isChannel = [&](unsigned dimension) { return coefficientOf(coordinate, dimension) == phases; };
    auto isComputed = [&](Value operand) {
      Access access = Access::of(operand);
      return access.dependsOn(filter) && !isConstant(access.source);
    };
    if (phases == 1 || filters % phases != 0 || llvm::none_of(llvm::seq(shuffle.shape.size()), isChannel) ||
        llvm::any_of(product->getOperands(), isComputed))
      continue;
    int64_t channels = filters / phases;
    if (!choices.decide("filters by phase", map.getLoc(), channels % kFaceSide == 0))
      return;
    SmallVector<AffineExpr> index = dimensionsUpTo(product.getDomain().size(), map.getContext());
    SmallVector<AffineExpr> back(ArrayRef(index).drop_back(product.getReduced()));
    back[filter] = back[filter] % phases * channels + back[filter].floorDiv(phases);
    index[filter] = index[filter] % channels * phases + index[filter].floorDiv(channels);
    GenericOp made = cloneOver(product, product.getDomain(), operandsOver(product, product.getDomain(), index));
    replaceOperand(map->getOpOperand(0),
                   shuffle.rebased(made.getResult(cast<OpResult>(shuffle.source).getResultNumber()),
                                   AffineMap::get(back.size(), 0, back, map.getContext())));
    if (product->use_empty())
      eraseWithViews(product);
    return;
  }
}

} // namespace tilewright::tt
