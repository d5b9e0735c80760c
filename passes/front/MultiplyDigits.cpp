#include "passes/front/Emitter.h"
#include "passes/front/FloatDigits.h"
#include "passes/front/Folder.h"
#include "passes/precision/Origins.h"
#include "passes/precision/Readers.h"
#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Precision.h"

#include <bit>

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {

#define GEN_PASS_DEF_MULTIPLYDIGITSPASS
#include "tilewright/passes/Front.h.inc"

namespace {

/// A digit lies in [-32, 31]. One phase of the matrix unit sees all of it, and keeps all bits of a product of two.
constexpr int kDigitBits = 6, kHalfRadix = 1 << (kDigitBits - 1), kWordDigits = 6;
/// An f32 holds a sum of so many products of digits exactly.
constexpr int64_t kMostTerms = (1 << 24) / (kHalfRadix * kHalfRadix);

/// Adding this to a number makes each of its digits 32 more, and so not negative.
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
      for (int first = std::max(place + 1 - digits[1], 0), end = std::min(place + 1, digits[0]); first < end;
           first += most)
        terms_.push_back({place, first, std::min(most, end - first)});
  }

  bool isFaster(const Estimates &estimates) {
    constexpr int64_t kCutInstructions = 10, kAddInstructions = 16, kFeedMoves = 3;
    DigitPrices prices(product_, estimates);
    double byDigits = 0;
    for (auto [operand, digits] : llvm::zip_equal(operands_, digits_))
      if (!isConstant(operand.source))
        byDigits += prices.sweep(digits * tilesOfElements(operand.source), kCutInstructions, 2);
    for (const Term &term : terms_)
      byDigits += prices.onMatrixUnit(term.count, kFeedMoves) + prices.sweepOfResults(kAddInstructions, 2);
    // The vector unit multiplies small integers as floats.
    bool isWide = !holdsFloats(product_.getInputs()[0]) && digits_[0] + digits_[1] > 4;
    const Prices &unit = estimates.chip.prices;
    return byDigits < prices.onVectorUnit(isWide ? unit.integerProduct : unit.floatProduct);
  }

  void build() {
    ArrayRef<int64_t> shape = product_.getParallelShape();
    std::array<Access, 2> digits{digitsOf(0), digitsOf(1)};
    Value total = emit_.splat(shape, builder_.getI32IntegerAttr(0));
    for (const Term &term : terms_) {
      Value sums = emit_.reduce(
          {read(digits[0], term.first, term), read(digits[1], digits_[1] - 1 - (term.place - term.first), term)},
          [](Scalars x) { return x[0] * x[1]; }, {"sum", static_cast<size_t>(product_.getReduced())});
      sums.getDefiningOp<GenericOp>().setOperandFormat(Format::BF16);
      sums.getDefiningOp<GenericOp>().setPhases(Fidelity::LoFi);
      total = emit_.map(shape, {sums, total},
                        [&](Scalars x) { return (x[0].to(x[1].type()) << kDigitBits * term.place) + x[1]; });
    }
    SmallVector<Value> inputs{total};
    llvm::append_range(inputs, product_.getEpilogueInputs());
    GenericOp finish =
        buildGeneric(builder_, product_.getLoc(), shape, inputs, [&](OpBuilder &inner, ValueRange given) {
          SmallVector<Value> values(given);
          values[0] = Scalar(inner, given[0]).to(elementTypeOf(product_.getInputs()[0])).value();
          return product_.getEpilogue().empty() ? values : inlineScalars(inner, product_.getEpilogue(), values);
        });
    roundLike(finish, product_);
    product_->replaceAllUsesWith(finish);
  }

private:
  /// Constants are cut at once.
  Value mapped(unsigned operand, ArrayRef<int64_t> shape, ValueRange inputs, Formula formula) {
    Value result = emit_.map(shape, inputs, formula);
    return isConstant(operands_[operand].source) ? folded(result, {.freeElements = llvm::product_of(shape)}) : result;
  }

  Value biased(unsigned operand, Value numbers) {
    return mapped(operand, shapeOf(numbers), numbers, [&](Scalars x) {
      return x[0].to(builder_.getI32Type()) + static_cast<int32_t>(biasOf(digits_[operand]));
    });
  }

  /// The digits of biased `numbers`, of the `places` beside them.
  Value cut(unsigned operand, Value numbers, Value places) {
    Value digits = mapped(operand, shapeOf(places), {numbers, places}, [&](Scalars x) {
      Scalar place = operand == 0 ? x[1] : x[1].like(digits_[operand] - 1) - x[1];
      Scalar digit = (x[0].asUnsigned() >> place * kDigitBits) & (2 * kHalfRadix - 1);
      // From 2^23 on, a float's low bits count in ones.
      return (digit | std::bit_cast<int32_t>(0x1p23F)).bitcast(builder_.getF32Type()) - (0x1p23 + kHalfRadix);
    });
    if (auto generic = digits.getDefiningOp<GenericOp>())
      generic.setResultFormat(Format::BF16);
    return digits;
  }

  /// An operand's access, moved to its digits. The right operand's highest come first, so that each of its digits lies
  /// beside the left one that it is to meet. Stacked digits follow each other along the sum, each in whole tiles;
  /// others lie along a further, first dimension, which the access does not have yet.
  Access digitsOf(unsigned operand) {
    Access access = operands_[operand];
    int count = digits_[operand];
    if (!stacks_) {
      Shape shape{count};
      llvm::append_range(shape, shapeOf(access.source));
      access.source = cut(operand, biased(operand, access.source), emit_.coordinates(shape, 0));
      access.fill = access.fill ? builder_.getF32FloatAttr(0) : TypedAttr();
      return access;
    }
    auto [distinct, expansion] = withoutRepeats(access);
    Shape shape = distinct.shape;
    auto depth = static_cast<int64_t>(llvm::alignTo(shape.back(), kTileSide));
    Index index = emit_.dimensions(shape.size());
    shape.back() = access.shape.back() = depth;
    Value numbers = biased(operand, emit_.view(distinct.build(builder_, product_.getLoc()), shape, index,
                                               builder_.getZeroAttr(elementTypeOf(access.source))));
    shape.back() = count * depth;
    Value places = emit_.view(emit_.coordinates(count, 0), shape, index.back().floorDiv(depth));
    index.back() = index.back() % depth;
    return {cut(operand, emit_.view(numbers, shape, index), places), access.shape, expansion};
  }

  /// The `term`'s digits, from the `first` that is stored.
  Value read(Access digits, int first, const Term &term) {
    if (!stacks_) {
      digits.map = digits.map.insertResult(builder_.getAffineConstantExpr(first), 0);
      return digits.build(builder_, product_.getLoc());
    }
    Index index(digits.map.getResults());
    index.back() = index.back() + first * digits.shape.back();
    digits.shape.back() *= term.count;
    return emit_.view(digits.source, digits.shape, index);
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

/// Whether each operand is a plain or zero-padded view that moves with the sum. Results that only repeat others are no
/// matrix.
bool multipliesMatrices(GenericOp product) {
  auto accesses = llvm::map_to_vector<2>(product.getInputs(), Access::of);
  for (auto [dimension, extent] : llvm::enumerate(product.getParallelShape()))
    if (extent > 1 && !accesses[0].dependsOn(dimension) && !accesses[1].dependsOn(dimension))
      return false;
  return llvm::product_of(product.getReducedShape()) > 1 && !llvm::is_contained(product.getDomain(), 0) &&
         llvm::all_of(accesses, [&](const Access &access) {
           return access.indices.empty() && (!access.fill || bitsOf(access.fill) == 0) &&
                  access.dependsOn(access.shape.size() - product.getReduced());
         });
}

/// How many digits each operand has, if they are whole numbers that can be taken by digits.
std::optional<std::array<int, 2>> digitsOfOperands(GenericOp product, const Origins &origins) {
  int64_t depth = llvm::product_of(product.getReducedShape());
  if (depth > kMostTerms)
    return std::nullopt;
  bool isFloat = holdsFloats(product.getInputs()[0]);
  auto largest = static_cast<double>(depth);
  std::array<int, 2> digits{};
  for (auto [operand, count] : llvm::zip_equal(product.getInputs(), digits)) {
    Facts numbers = origins.of(operand);
    if (isFloat && (!numbers.isDiscrete() || !numbers.isWhole || numbers.canBeNan))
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
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto products = llvm::filter_to_vector(function.getOps<GenericOp>(), [](GenericOp generic) {
      return generic.isSumOfProducts() && !generic.getOperandFormat() && multipliesMatrices(generic);
    });
    if (products.empty())
      return;
    Origins origins(function);
    Estimates estimates(function);
    SmallVector<GenericOp> ofFloats;
    // Backwards, so that the operands are still those that the origins know.
    for (GenericOp product : llvm::reverse(products)) {
      if (std::optional<std::array<int, 2>> digits = digitsOfOperands(product, origins)) {
        if (DigitProduct byDigits(product, *digits); always || byDigits.isFaster(estimates))
          byDigits.build();
      } else if (elementTypeOf(product.getInputs()[0]).isF32()) {
        ofFloats.push_back(product);
      }
    }
    multiplyFloatsByDigits(function, ofFloats, estimates, always);
    eraseUnused(function.front());
  }
};

} // namespace
} // namespace tilewright
