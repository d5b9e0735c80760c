#include "passes/rewrite/OnlineSoftmax.h"

#include "passes/rewrite/Domains.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/Scalar.h"

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

/// The lowest finite bf16 and f32. As a part's maximum, they leave zeros where minus infinity masks all of the part.
constexpr float kLowestRounded = -0x1.FEp127F, kLowest = std::numeric_limits<float>::lowest();

GenericOp producerOf(Value operand) {
  Access access = Access::of(operand);
  auto generic = access.source.getDefiningOp<GenericOp>();
  return generic && access.isPlain() && generic.getNumResults() == 1 ? generic : nullptr;
}

/// Whether `map` is `exp(|x - maximum| * -rate)` of its two inputs, as a softmax has it.
bool isDecay(GenericOp map) {
  using matchers::m_Val;
  Block &body = map.getBody().front();
  APFloat slope(0.0F);
  return !map.isReduction() && body.getNumArguments() == 2 &&
         matchPattern(
             body.getTerminator()->getOperand(0),
             m_Op<math::ExpOp>(m_Op<arith::MulFOp>(
                 m_Op<math::AbsFOp>(m_Op<arith::SubFOp>(m_Val(body.getArgument(0)), m_Val(body.getArgument(1)))),
                 m_ConstantFloat(&slope)))) &&
         slope.isNegative();
}

/// Whether `statistic` is, for each element that `terms` reads, the `Step` of all those along `axis`.
template <typename Step>
bool reduces(Value statistic, const Access &terms, unsigned axis) {
  GenericOp reduction = producerOf(statistic);
  if (!reduction || reduction.getReduced() != 1 || reduction->getNumOperands() != 1 ||
      reduction.getDomain().back() != terms.shape[axis] || !isa<YieldOp>(reduction.getBody().front().front()) ||
      reduction.getIdentities()->size() != 1 || !isa<Step>(reduction.getCombiner().front().front()) ||
      Access::of(statistic).map.isFunctionOfDim(axis))
    return false;
  MLIRContext *context = statistic.getContext();
  size_t rank = terms.shape.size();
  SmallVector<AffineExpr> index(Access::of(statistic).map.getResults());
  index.push_back(getAffineDimExpr(axis, context));
  return Access::of(reduction.getInputs()[0]).reindexed(AffineMap::get(rank, 0, index, context), terms.shape) ==
         terms.reindexed(AffineMap::getMultiDimIdentityMap(rank, context), terms.shape);
}

/// The dimension of a source along which `read` takes all of it as `axis` grows, if `axis` moves no other.
std::optional<unsigned> followerOf(const Access &read, unsigned axis) {
  ArrayRef<AffineExpr> index = read.map.getResults();
  unsigned follower = llvm::find(index, getAffineDimExpr(axis, read.map.getContext())) - index.begin();
  bool isAlone = llvm::count_if(index, [&](AffineExpr each) { return each.isFunctionOfDim(axis); }) == 1;
  return isAlone && follower < index.size() && shapeOf(read.source)[follower] == read.shape[axis]
             ? std::optional(follower)
             : std::nullopt;
}

class Attention {
public:
  static std::optional<Attention> of(GenericOp product) {
    if (!product.getOperandFormat() || product.getReduced() != 1 || product.getNumResults() != 1)
      return std::nullopt;
    Access weights = Access::of(product.getInputs()[0]);
    GenericOp powers = producerOf(product.getInputs()[0]);
    unsigned last = weights.shape.size() - 1;
    std::optional<unsigned> axis = powers && isDecay(powers) ? followerOf(weights, last) : std::nullopt;
    if (!axis || !reduces<arith::MaximumFOp>(powers.getInputs()[1], Access::of(powers.getInputs()[0]), *axis) ||
        !producerOf(powers.getInputs()[1]).getEpilogue().empty())
      return std::nullopt;
    for (auto [number, input] : llvm::enumerate(product.getEpilogueInputs()))
      if (reduces<arith::AddFOp>(input, weights, last))
        return Attention(product, powers, *axis, number);
    return std::nullopt;
  }

  /// 1; as many as would leave no worker idle; and as few as let a part's keys, values, scores and powers stay in L1.
  SmallVector<int64_t> partsToTry(const Chip &chip) const {
    Access weights = Access::of(product_.getInputs()[0]), values = Access::of(product_.getInputs()[1]);
    int64_t length = product_.getDomain().back(), columns = 1, batches = 1;
    for (auto [dimension, extent] : llvm::enumerate(product_.getParallelShape()))
      if (values.dependsOn(dimension))
        (weights.dependsOn(dimension) ? batches : columns) *= extent;
    // Several heads may share their values.
    batches = std::clamp<int64_t>(typeOf(values.source).getNumElements() / (length * columns), 1, batches);
    int64_t rowTiles = batches * tilesAlong(typeOf(product_.getResult(0)).getNumElements() / columns / batches);
    int64_t tiles = tilesAlong(length), most = std::max<int64_t>(tiles / 2, 1);
    int64_t bytes = 2 * tiles * (tilesAlong(columns) + 1) * tileBytesOf(Format::BF16);
    int64_t filling = std::clamp<int64_t>(chip.workers() / rowTiles, 1, most);
    int64_t fitting = std::min(divideCeilSigned(bytes, chip.l1Bytes / 2), most);
    // Equal parts need no guards, so a count within a factor of two that gives them is taken instead.
    auto firstOf = [&](auto counts) {
      auto equal = llvm::find_if(counts, [&](int64_t parts) { return length % (parts * kTileSide) == 0; });
      return equal != counts.end() ? *equal
             : canBePadded()       ? divideCeilSigned(tiles, divideCeilSigned(tiles, *counts.begin()))
                                   : 1;
    };
    auto fewer = llvm::seq_inclusive(filling / 2 + 1, filling);
    return llvm::to_vector(
        llvm::SmallSetVector<int64_t, 3>(llvm::from_range, std::array{int64_t{1}, firstOf(llvm::reverse(fewer)),
                                                                      firstOf(llvm::seq(fitting, 2 * fitting))}));
  }

  void cut(int64_t parts) {
    parts_ = parts;
    GenericOp scores = producerOf(powers_.getInputs()[0]), maximum = producerOf(powers_.getInputs()[1]);
    if (std::optional<std::pair<GenericOp, unsigned>> whole = scoresToCut()) {
      GenericOp made = cloneInParts(scores, whole->second);
      if (int64_t end = scores.getDomain()[whole->second]; end % (parts * kTileSide) != 0)
        cuts_[scores.getResult(0)].made = withoutPadding(made, whole->second + 1, end);
    }
    OpBuilder builder(product_);
    cloneInParts(maximum, maximum.getDomain().size() - 1)
        .setIdentitiesAttr(builder.getF32ArrayAttr(isRounded(maximum.getResult(0)) ? kLowestRounded : kLowest));
    cloneInParts(powers_, axis_);
    GenericOp total = producerOf(product_.getEpilogueInputs()[totalInput_]);
    sumInParts(total);
    multiplyLike(sumInParts(product_), product_);
    product_->replaceAllUsesWith(combine(builder, total));
    for (GenericOp old : {product_, total, powers_, maximum, scores})
      if (old && old->use_empty())
        eraseWithViews(old);
  }

private:
  Attention(GenericOp product, GenericOp powers, unsigned axis, unsigned totalInput)
      : product_(product), powers_(powers), axis_(axis), totalInput_(totalInput) {}

  /// What computes the scores, if it can be cut too, and along which of its dimensions.
  std::optional<std::pair<GenericOp, unsigned>> scoresToCut() const {
    GenericOp scores = producerOf(powers_.getInputs()[0]);
    std::optional<unsigned> axis = followerOf(Access::of(powers_.getInputs()[0]), axis_);
    if (!scores || !axis || scores.getTopK() || readersOf(scores.getResult(0)).size() != 2)
      return std::nullopt;
    return std::pair(scores, *axis);
  }

  /// Whether the last part may reach past the end, where guards must give zeros.
  bool canBePadded() const {
    auto readsPlainly = [](GenericOp generic) {
      return llvm::all_of(generic->getOperands(), [](Value each) { return Access::of(each).isPlain(); });
    };
    std::optional<std::pair<GenericOp, unsigned>> scores = scoresToCut();
    return scores && scores->first.isSumOfProducts() && readsPlainly(scores->first) && readsPlainly(product_);
  }

  /// Adds minus infinity to the scores from `end` on, so that their powers are zero.
  GenericOp withoutPadding(GenericOp scores, unsigned axis, int64_t end) const {
    OpBuilder builder(scores);
    int64_t length = scores.getDomain()[axis];
    std::vector<float> terms(end, 0);
    terms.resize(parts_ * length, -std::numeric_limits<float>::infinity());
    auto type = RankedTensorType::get({parts_, 1, length}, builder.getF32Type());
    auto constant = arith::ConstantOp::create(builder, scores.getLoc(), DenseElementsAttr::get(type, ArrayRef(terms)));
    constant->setAttr(kRoundedAttribute, builder.getUnitAttr());
    ArrayRef<int64_t> shape = scores.getParallelShape();
    std::array index{builder.getAffineDimExpr(0), builder.getAffineConstantExpr(0), builder.getAffineDimExpr(axis)};
    SmallVector<Value> inputs(scores.getInputs()), extras(scores.getEpilogueInputs());
    // A product can transpose only whole tiles, so keys that end within one are padded by a copy.
    for (Value &input : inputs) {
      if (Access keys = Access::of(input); !keys.isPlain() && end % kTileSide != 0) {
        auto [distinct, expansion] = withoutRepeats(keys);
        Value padded = buildCopy(builder, scores.getLoc(), distinct.build(builder, scores.getLoc()));
        input = buildView(builder, scores.getLoc(), padded, expansion, keys.shape);
      }
    }
    extras.push_back(buildView(builder, scores.getLoc(), constant,
                               AffineMap::get(shape.size(), 0, index, builder.getContext()), shape));
    auto masked = [&](OpBuilder &inner, ValueRange values) {
      mlir::Region &epilogue = scores.getEpilogue();
      Value score = epilogue.empty() ? values[0] : inlineScalars(inner, epilogue, values.drop_back())[0];
      return SmallVector<Value>{(Scalar(inner, score) + Scalar(inner, values.back())).value()};
    };
    GenericOp made = rebuildGeneric(builder, scores, inputs, copyOf(scores.getBody()), extras, masked);
    eraseWithViews(scores);
    return made;
  }

  /// A generic that has been cut. The parts are its first dimension.
  struct Cut {
    GenericOp made;
    unsigned axis;
  };

  /// Has `access`, which reads a whole generic that has been cut, read the `part` that it falls in.
  Access inPart(Access access, AffineExpr part) const {
    auto found = cuts_.find(access.source);
    if (found == cuts_.end())
      return access;
    auto [made, axis] = found->second;
    SmallVector<AffineExpr> index(access.map.getResults());
    if (axis < index.size())
      index[axis] = simplify(index[axis] - part * made.getDomain()[axis + 1], {access.shape});
    index.insert(index.begin(), part);
    return {made.getResult(0), access.shape, AffineMap::get(access.shape.size(), 0, index, part.getContext())};
  }

  std::pair<Shape, std::vector<Access>> domainInParts(GenericOp whole, unsigned axis) const {
    Shape domain(whole.getDomain());
    int64_t end = domain[axis], length = domain[axis] = divideCeilSigned(tilesAlong(end), parts_) * kTileSide;
    domain.insert(domain.begin(), parts_);
    SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), whole.getContext());
    index[axis + 1] = index[axis + 1] + index[0] * length;
    std::vector<Access> operands = operandsOver(whole, domain, ArrayRef(index).drop_front());
    // Only the softmax's own operand is known to stay within its part.
    for (Access &operand : MutableArrayRef(operands).take_front(whole == powers_ ? 2 : 1))
      operand = inPart(operand, index[0]);
    for (auto [uncut, operand] : llvm::zip_equal(whole->getOperands(), operands))
      if (Access::of(uncut).dependsOn(axis) && operand.source == Access::of(uncut).source)
        requireBelow(operand, index[axis + 1], end);
    return {domain, operands};
  }

  GenericOp cloneInParts(GenericOp whole, unsigned axis) {
    auto [domain, operands] = domainInParts(whole, axis);
    return (cuts_[whole.getResult(0)] = {cloneOver(whole, domain, operands), axis}).made;
  }

  /// Without its epilogue, and unrounded.
  GenericOp sumInParts(GenericOp whole) {
    unsigned axis = whole.getDomain().size() - 1;
    auto [domain, operands] = domainInParts(whole, axis);
    OpBuilder builder(whole);
    auto inputs = llvm::map_to_vector(ArrayRef(operands).take_front(whole.getInputs().size()),
                                      [&](const Access &operand) { return operand.build(builder, whole.getLoc()); });
    GenericOp made = buildGeneric(builder, whole.getLoc(), domain, inputs, copyOf(whole.getBody()),
                                  {1, whole.getIdentities()->getValue(), copyOf(whole.getCombiner())});
    return (cuts_[whole.getResult(0)] = {made, axis}).made;
  }

  /// Reduces the parts' maxima, totals and products together.
  GenericOp combine(OpBuilder &builder, GenericOp total) {
    Shape domain(product_.getDomain());
    domain.back() = parts_;
    unsigned last = domain.size() - 1;
    AffineMap ofResults = builder.getMultiDimIdentityMap(domain.size()).getMajorSubMap(last);
    Access maxima = Access::of(powers_.getInputs()[1]).reindexed(Access::of(product_.getInputs()[0]).map, domain);
    SmallVector<Value> inputs, extras(product_.getEpilogueInputs());
    for (const Access &whole : {maxima, Access::of(extras[totalInput_]).reindexed(ofResults, domain),
                                Access::identity(product_.getResult(0)).reindexed(ofResults, domain)})
      inputs.push_back(inPart(whole, builder.getAffineDimExpr(last)).build(builder, product_.getLoc()));
    extras.erase(extras.begin() + totalInput_);

    auto unchanged = [](OpBuilder &, ValueRange values) { return llvm::to_vector(values); };
    auto rescale = [&](OpBuilder &inner, ValueRange values) {
      auto at = [&](size_t number) { return Scalar(inner, values[number]); };
      Scalar maximum = at(0).max(at(3));
      auto weightOf = [&](Scalar own) {
        return Scalar(inner, inlineScalars(inner, powers_.getBody(), {own.value(), maximum.value()})[0]);
      };
      Scalar first = weightOf(at(0)), second = weightOf(at(3));
      return SmallVector<Value>{maximum.value(), (at(1) * first + at(4) * second).value(),
                                (at(2) * first + at(5) * second).value()};
    };
    auto finish = [&](OpBuilder &inner, ValueRange values) {
      SmallVector<Value> arguments(values.drop_front(2));
      arguments.insert(arguments.begin() + 1 + totalInput_,
                       total.getEpilogue().empty() ? values[1]
                                                   : inlineScalars(inner, total.getEpilogue(), values[1])[0]);
      return inlineScalars(inner, product_.getEpilogue(), arguments);
    };
    GenericOp made = buildGeneric(builder, product_.getLoc(), domain, inputs, unchanged,
                                  {1, builder.getF32ArrayAttr({kLowest, 0, 0}).getValue(), rescale, extras, finish});
    roundLike(made, product_);
    return made;
  }

  mutable GenericOp product_, powers_;
  /// The softmax's among the dimensions of the powers; and the input of the product's epilogue that has the total.
  unsigned axis_, totalInput_;
  int64_t parts_ = 1;
  DenseMap<Value, Cut> cuts_;
};

} // namespace

void cutSoftmax(GenericOp product, Choices &choices) {
  std::optional<Attention> attention = Attention::of(product);
  SmallVector<int64_t> counts = attention ? attention->partsToTry(choices.estimates.chip) : SmallVector<int64_t>();
  if (counts.size() < 2)
    return;
  std::vector<std::string> names;
  for (int64_t count : counts)
    names.push_back(std::to_string(count));
  if (int64_t parts = counts[choices.choose("parts of a softmax", product.getLoc(), names)]; parts > 1)
    attention->cut(parts);
}

} // namespace tilewright::tt
