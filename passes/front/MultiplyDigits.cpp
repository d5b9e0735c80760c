#include "passes/cost/Estimates.h"
#include "passes/front/Emitter.h"
#include "passes/front/Folder.h"
#include "passes/precision/Origins.h"
#include "passes/precision/Readers.h"
#include "tilewright/tt/Precision.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {

#define GEN_PASS_DEF_MULTIPLYDIGITSPASS
#include "tilewright/passes/Front.h.inc"

namespace {

/// A digit lies in [-16, 15], which one phase of the matrix unit sees whole on either side.
constexpr int kDigitBits = 5, kHalfRadix = 1 << (kDigitBits - 1), kWordDigits = 7;
/// An f32 holds a sum of so many products of digits exactly.
constexpr int64_t kMostTerms = (1 << 24) / (kHalfRadix * kHalfRadix);

/// Adding this to a number makes each of its digits 16 more, and so not negative.
int64_t biasOf(int digits) { return ((int64_t{1} << kDigitBits * digits) - 1) / (2 * kHalfRadix - 1) * kHalfRadix; }

int digitsFor(const Facts &numbers) {
  for (int digits = 1; digits < kWordDigits; ++digits)
    if (auto bias = static_cast<double>(biasOf(digits));
        numbers.lowest >= -bias && numbers.highest + bias < std::ldexp(1, kDigitBits * digits))
      return digits;
  return kWordDigits;
}

/// One product on the matrix unit: of `count` left digits from `first` on, each with the right digit that makes their
/// places add up to `place`.
struct Term {
  int place, first, count;
};

class DigitProduct {
public:
  DigitProduct(GenericOp product, std::array<int, 2> digits)
      : product_(product), builder_(product), emit_(builder_, product.getLoc()), digits_(digits),
        operands_{Access::of(product.getInputs()[0]), Access::of(product.getInputs()[1])} {
    // Windows would no longer be known for what they are.
    int64_t depth = llvm::product_of(product.getReducedShape());
    stacks_ = product.getReduced() == 1 && llvm::all_of(operands_, std::mem_fn(&Access::isPlain));
    auto most = static_cast<int>(stacks_ ? std::max<int64_t>(kMostTerms / llvm::alignTo(depth, kTileSide), 1) : 1);
    for (int place = 0; place < std::min(digits[0] + digits[1] - 1, kWordDigits); ++place)
      for (int first = std::max(place + 1 - digits[1], 0), end = std::min(place + 1, digits[0]); first < end; first += most)
        terms_.push_back({place, first, std::min(most, end - first)});
  }

  bool isFaster(const Estimates &estimates) {
    constexpr int64_t kCutInstructions = 10, kAddInstructions = 16;
    int64_t batches = 1, rows = 1, columns = 1, depth = llvm::product_of(product_.getReducedShape());
    for (auto [dimension, extent] : llvm::enumerate(product_.getParallelShape()))
      (!operands_[0].dependsOn(dimension) ? columns : operands_[1].dependsOn(dimension) ? batches : rows) *= extent;
    auto workers = static_cast<double>(estimates.chip.workers());
    auto each = [&](double tiles, int64_t cycles) { return std::ceil(tiles / workers) * static_cast<double>(cycles); };
    auto sweep = [&](double tiles, int64_t instructions) {
      return static_cast<double>(estimates.region) + each(tiles, instructions * kTileSide + 2 * estimates.tileMove);
    };
    auto results = static_cast<double>(batches * tilesAlong(rows) * tilesAlong(columns));
    double products = results * static_cast<double>(tilesAlong(depth));

    // The vector unit multiplies small integers as floats. It can also go element by element.
    const Prices &prices = estimates.chip.prices;
    bool isWide = !holdsFloats(product_.getInputs()[0]) && digits_[0] + digits_[1] > 4;
    double asItIs = std::min(each(products, std::llround(isWide ? prices.integerProduct : prices.floatProduct)),
                             each(static_cast<double>(llvm::product_of(product_.getDomain())) / kTileElements,
                                  estimates.cyclesOf(product_.getBody()) + 2 * estimates.tileMove));
    double byDigits = 0;
    for (auto [operand, digits] : llvm::zip_equal(operands_, digits_))
      if (!isConstant(operand.source))
        byDigits += sweep(static_cast<double>(digits * typeOf(operand.source).getNumElements()) / kTileElements,
                          kCutInstructions);
    // With few results, each product unpacks both its tiles, and measures the left one.
    for (const Term &term : terms_)
      byDigits += static_cast<double>(estimates.region) + sweep(results, kAddInstructions) +
                  each(products * term.count, estimates.narrowMatrixProduct + 2 * estimates.tileMove / tilesAlong(columns));
    return byDigits < asItIs;
  }

  void build() {
    ArrayRef<int64_t> shape = product_.getParallelShape();
    std::array<Access, 2> digits{digitsOf(operands_[0], digits_[0]), digitsOf(operands_[1], digits_[1])};
    Value total = emit_.splat(shape, builder_.getI32IntegerAttr(0));
    for (const Term &term : terms_) {
      Value sums = emit_.reduce({read(digits[0], term.first, 1, term), read(digits[1], term.place - term.first, -1, term)},
                                [](Scalars x) { return x[0] * x[1]; },
                                {"sum", static_cast<size_t>(product_.getReduced())});
      sums.getDefiningOp<GenericOp>().setOperandFormat(Format::BF16);
      sums.getDefiningOp<GenericOp>().setPhases(Fidelity::LoFi);
      total = emit_.map(shape, {sums, total},
                        [&](Scalars x) { return (x[0].to(x[1].type()) << kDigitBits * term.place) + x[1]; });
    }
    SmallVector<Value> inputs{total};
    llvm::append_range(inputs, product_.getEpilogueInputs());
    GenericOp finish = buildGeneric(builder_, product_.getLoc(), shape, inputs, [&](OpBuilder &inner, ValueRange given) {
      SmallVector<Value> values(given);
      values[0] = Scalar(inner, given[0]).to(elementTypeOf(product_.getInputs()[0])).value();
      return product_.getEpilogue().empty() ? values : inlineScalars(inner, product_.getEpilogue(), values);
    });
    roundLike(finish, product_);
    product_->replaceAllUsesWith(finish);
  }

private:
  /// An access to the digits of `operand`, whose source has their place as a further, first dimension.
  Access digitsOf(Access operand, int count) {
    // Stacked digits must each fill whole tiles.
    Access cut = Access::identity(operand.source);
    AffineMap toCut = operand.map;
    if (stacks_) {
      std::tie(cut, toCut) = withoutRepeats(operand);
      int64_t depth = operand.shape.back();
      cut.shape.back() = operand.shape.back() = static_cast<int64_t>(llvm::alignTo(depth, kTileSide));
      if (depth % kTileSide != 0) {
        cut.guard.push_back(depth - 1 - builder_.getAffineDimExpr(cut.shape.size() - 1));
        cut.fill = builder_.getZeroAttr(elementTypeOf(cut.source));
      }
    }
    Shape shape{count};
    shape.append(cut.shape);
    Value digits = emit_.map(shape, {cut.build(builder_, product_.getLoc()), emit_.coordinates(shape, 0)}, [&](Scalars x) {
      Scalar biased = x[0].to(x[1].type()).asUnsigned() + static_cast<double>(static_cast<int32_t>(biasOf(count)));
      Scalar digit = (biased >> ((x[1] << 2) + x[1])) & (2 * kHalfRadix - 1);
      // From 2^23 on, a float's low bits count in ones.
      return (digit | std::bit_cast<int32_t>(0x1p23F)).bitcast(builder_.getF32Type()) - (0x1p23 + kHalfRadix);
    });
    digits.getDefiningOp<GenericOp>().setResultFormat(Format::BF16);
    Operation *user = YieldOp::create(builder_, product_.getLoc(), digits);
    foldConstants(digits.getDefiningOp(), {.freeElements = kWordDigits * typeOf(operand.source).getNumElements() + (1 << 16)});
    operand.source = user->getOperand(0);
    user->erase();
    operand.map = toCut;
    operand.fill = operand.fill ? builder_.getF32FloatAttr(0) : TypedAttr();
    return operand;
  }

  /// The `term`'s digits, from place `first` on in steps of `step`, one after the other along the sum.
  Value read(Access digits, int first, int step, const Term &term) {
    size_t rank = digits.shape.size();
    Index index = emit_.dimensions(rank);
    AffineExpr place = index.back().floorDiv(digits.shape.back()) * step + first;
    index.back() = index.back() % digits.shape.back();
    Shape domain = digits.shape;
    domain.back() *= term.count;
    digits = digits.reindexed(emit_.mapOf(rank, index), domain);
    digits.map = digits.map.insertResult(simplify(place, {domain}), 0);
    return digits.build(builder_, product_.getLoc());
  }

  GenericOp product_;
  OpBuilder builder_;
  Emitter emit_;
  std::array<int, 2> digits_;
  std::array<Access, 2> operands_;
  /// Whether all pairs of digits of one place are a single, longer sum.
  bool stacks_;
  SmallVector<Term> terms_;
};

/// How many digits each operand has, if the product can be taken by digits.
std::optional<std::array<int, 2>> digitsOfOperands(GenericOp product, const Origins &origins) {
  int64_t depth = llvm::product_of(product.getReducedShape());
  if (!product.isSumOfProducts() || product.getOperandFormat() || depth < 2 || depth > kMostTerms ||
      llvm::is_contained(product.getDomain(), 0))
    return std::nullopt;
  bool isFloat = holdsFloats(product.getInputs()[0]);
  auto largest = static_cast<double>(depth);
  std::array<int, 2> digits{};
  for (auto [operand, count] : llvm::zip_equal(product.getInputs(), digits)) {
    Access access = Access::of(operand);
    Facts numbers = origins.of(operand);
    if (!access.indices.empty() || (access.fill && bitsOf(access.fill) != 0) ||
        !access.dependsOn(access.shape.size() - product.getReduced()) || (isFloat && (!numbers.isDiscrete() || !numbers.isWhole || numbers.canBeNan)))
      return std::nullopt;
    // A float may have been rounded beyond its bounds.
    for (double *bound : {&numbers.lowest, &numbers.highest})
      *bound = isFloat ? std::trunc(*bound * (1 + 0x1p-7)) : *bound;
    largest *= std::max({-numbers.lowest, numbers.highest, 1.0});
    count = digitsFor(numbers);
  }
  return isFloat && largest > INT32_MAX ? std::nullopt : std::optional(digits);
}

struct MultiplyDigitsPass : impl::MultiplyDigitsPassBase<MultiplyDigitsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto products = llvm::filter_to_vector(function.getOps<GenericOp>(), [](GenericOp generic) {
      return generic.isSumOfProducts() && !generic.getOperandFormat();
    });
    if (products.empty())
      return;
    Origins origins(function);
    Estimates estimates(function);
    // Backwards, so that the operands are still those that the origins know.
    for (GenericOp product : llvm::reverse(products))
      if (std::optional<std::array<int, 2>> digits = digitsOfOperands(product, origins))
        if (DigitProduct byDigits(product, *digits); byDigits.isFaster(estimates))
          byDigits.build();
    eraseUnused(function.front());
  }
};

} // namespace
} // namespace tilewright
