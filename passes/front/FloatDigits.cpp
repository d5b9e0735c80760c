// Each *line* of an operand, all that one result's sum may read of it, is scaled by a power of two to below 1. Digits
// are then multiples of fixed units, and the matrix unit multiplies them exactly. What three digits leave of a number
// is so small that bf16 will do for it.

#include "passes/front/FloatDigits.h"

#include "passes/front/Emitter.h"
#include "tilewright/tt/Fallback.h"
#include "tilewright/tt/Precision.h"

#include <bit>

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int kDigits = 3, kDigitBits = 6;
/// With the one of the sizes.
constexpr int kProducts = (kDigits + 1) * (kDigits + 2) / 2 + 1;
/// With its sign, a right digit has as many bits as any later one. The first phase sees all of them.
constexpr int kFirstRightBits = kDigitBits - 1;
/// The first left digit can have one more while sums of so many products, with their offsets, stay below 2^24 units.
constexpr int64_t kMostTermsOfWideDigit = 2048;
/// Within these, the product of two scales is a normal number.
constexpr double kLeastScale = 0x1p-60, kGreatestScale = 0x1p60;

using Pieces = SmallVector<Value, 6>;

/// The digits of a scaled number, and what remains of it before each and after the last.
struct Expansion {
  Expansion(Scalar number, int firstBits) : rests{number} {
    for (int place = 0; place < kDigits; ++place) {
      // The sum with this has no bits below the digit's unit.
      double rounder = std::ldexp(1.5, 23 - firstBits - place * kDigitBits);
      digits.push_back((rests.back() + rounder) - rounder);
      rests.push_back(rests.back() - digits.back());
    }
  }

  SmallVector<Scalar> digits, rests;
};

class Operand {
public:
  Operand(const Emitter &emit, GenericOp product, unsigned number)
      : emit_(emit), access_(Access::of(product.getInputs()[number])) {
    // A matrix is cut as it is read. Windows would no longer be known for what they are.
    if (access_.isPlain() && product.getReduced() == 1) {
      auto [distinct, expansion] = withoutRepeats(access_);
      access_ = {distinct.build(emit.builder(), emit.location()), access_.shape, expansion};
    }
    ArrayRef<int64_t> results = product.getParallelShape();
    Shape along;
    Index line;
    for (auto [axis, coordinate] : llvm::enumerate(access_.map.getResults())) {
      if (llvm::any_of(llvm::seq(results.size(), access_.shape.size()),
                       [&, coordinate = coordinate](size_t summed) { return coordinate.isFunctionOfDim(summed); }))
        along.push_back(static_cast<int64_t>(axis));
      else
        line.push_back(coordinate);
    }
    Value lines = scalesOf(emit.moveLast(access_.source, along), along.size());
    ownScales_ = emit.spread(lines, shapeOf(access_.source), along);
    scales = emit.view(lines, results, line, emit.builder().getF32FloatAttr(0));
  }

  /// Tensors in bf16, of what `pick` takes from each element's expansion. They are read as the operand was.
  Pieces cut(int firstBits, function_ref<SmallVector<Scalar>(const Expansion &)> pick) const {
    OpBuilder &builder = emit_.builder();
    auto body = [&](OpBuilder &inner, ValueRange arguments) {
      SmallVector<Scalar> x = emit_.scalars(inner, arguments);
      // Negating a power of two's exponent gives its reciprocal.
      Scalar bits = x[1].bitcast(builder.getI32Type());
      Scalar inverse = (bits.like(2.0 * std::bit_cast<int32_t>(1.0F)) - bits).bitcast(x[0].type());
      return llvm::map_to_vector(pick(Expansion(x[0] * inverse, firstBits)),
                                 [](Scalar piece) { return piece.value(); });
    };
    GenericOp pieces =
        buildGeneric(builder, emit_.location(), shapeOf(access_.source), {access_.source, ownScales_}, body);
    pieces.setResultFormat(Format::BF16);
    return llvm::map_to_vector<6>(pieces.getResults(), [&](Value piece) {
      Access read = access_;
      read.source = piece;
      return read.build(builder, emit_.location());
    });
  }

  /// For each result, the scale of its line: 0 if that is all zeros, and infinite if it is not finite or out of range.
  Value scales;

private:
  Value scalesOf(Value lines, size_t dimensions) const {
    Type word = emit_.builder().getI32Type(), real = emit_.builder().getF32Type();
    auto finish = [&](Scalars largest) {
      // No first digit may round up to the scale itself.
      Scalar exponent = (largest[0] * (2 + 0x1p-4)).bitcast(word) & std::bit_cast<int32_t>(INFINITY);
      Scalar scale = exponent.bitcast(real);
      return ((scale <= kGreatestScale) & ((scale >= kLeastScale) | (scale == 0))).select(scale, INFINITY);
    };
    return emit_.reduce(lines, [](Scalars x) { return x[0].abs(); }, {"max", dimensions, finish});
  }

  const Emitter &emit_;
  Access access_;
  Value ownScales_;
};

class FloatProduct {
public:
  explicit FloatProduct(GenericOp product)
      : product_(product), builder_(product), emit_(builder_, product.getLoc()), left_(emit_, product, 0),
        right_(emit_, product, 1),
        firstLeftBits_(llvm::product_of(product.getReducedShape()) <= kMostTermsOfWideDigit ? kDigitBits
                                                                                            : kFirstRightBits) {}

  void build() {
    // Dst holds no more at once.
    Pieces a = left_.cut(firstLeftBits_, [](const Expansion &x) {
      return SmallVector{x.digits[0], x.digits[1], x.digits[2], x.rests[kDigits], x.rests[0].abs()};
    });
    Pieces rests = right_.cut(kFirstRightBits, [](const Expansion &x) {
      return SmallVector{x.rests[0], x.rests[1], x.rests[2], x.rests[kDigits], x.rests[0].abs()};
    });
    Value fails = failsBy(multiply(a.pop_back_val(), rests.pop_back_val(), Fidelity::LoFi, nullptr));
    Pieces b = right_.cut(kFirstRightBits, [](const Expansion &x) { return x.digits; });

    // The smallest come first.
    Value total = multiply(a[kDigits], rests[0], Fidelity::HiFi4, nullptr);
    for (int digit = 0; digit < kDigits; ++digit)
      total = multiply(a[digit], rests[kDigits - digit], Fidelity::HiFi2, total);
    for (int place = kDigits; place-- > 0;)
      for (int digit = 0; digit <= place; ++digit)
        total = multiply(a[digit], b[place - digit], Fidelity::LoFi, total);

    Value fallback =
        rebuildGeneric(builder_, product_, product_.getInputs(), copyOf(product_.getBody()), {}, nullptr).getResult(0);
    fallback.getDefiningOp<GenericOp>().removeResultFormatAttr();
    finish(
        emit_.map(product_.getParallelShape(), {fails, fallback, total, left_.scales, right_.scales}, [&](Scalars x) {
          Scalar sum = x[0].select(x[1], x[2] * (x[3] * x[4]));
          sum.value().getDefiningOp()->setAttr(kFallbackAttribute, builder_.getUnitAttr());
          return sum;
        }));
  }

private:
  Value multiply(Value left, Value right, Fidelity phases, Value earlier) {
    auto add = [](Scalars x) { return x[0] + x[1]; };
    Value sums = emit_.reduce({left, right}, [](Scalars x) { return x[0] * x[1]; },
                              {"sum", static_cast<size_t>(product_.getReduced()), earlier ? Formula(add) : nullptr,
                               ArrayRef(earlier).take_front(earlier ? 1 : 0)});
    sums.getDefiningOp<GenericOp>().setOperandFormat(Format::BF16);
    sums.getDefiningOp<GenericOp>().setPhases(phases);
    return sums;
  }

  /// Each term errs by less than 2^-24 of `least`. That is no more than adding it in f32 may, if the sizes of the
  /// result's terms add up to as much.
  Value failsBy(Value sizes) {
    double least = std::ldexp(1, kFirstRightBits - firstLeftBits_);
    sizes.getDefiningOp<GenericOp>().setResultFormat(Format::BF16);
    ArrayRef<int64_t> shape = shapeOf(sizes);
    // Zero times infinity is a NaN, which is neither.
    auto fails = [&](Scalars x) {
      Scalar scale = x[1] * x[2];
      return ((scale == 0) | ((scale < INFINITY) & (x[0] >= least))).select(x[0].like(0), 1);
    };
    return emit_.reduce({sizes, left_.scales, right_.scales}, fails,
                        {"sum", shape.size(), [](Scalars count) { return count[0] > 0; }});
  }

  void finish(Value sums) {
    SmallVector<Value> inputs{sums};
    llvm::append_range(inputs, product_.getEpilogueInputs());
    GenericOp last = product_.getEpilogue().empty() ? sums.getDefiningOp<GenericOp>()
                                                    : buildGeneric(builder_, product_.getLoc(), shapeOf(sums), inputs,
                                                                   copyOf(product_.getEpilogue()));
    roundLike(last, product_);
    product_->replaceAllUsesWith(last);
  }

  GenericOp product_;
  OpBuilder builder_;
  Emitter emit_;
  Operand left_, right_;
  int firstLeftBits_;
};

/// Of the elements that are cut.
double tilesOfOperand(Value operand) {
  Access access = Access::of(operand);
  return std::min(tilesOfElements(access.source),
                  static_cast<double>(llvm::product_of(withoutRepeats(access).first.shape)) / kTileElements);
}

/// The pieces of both operands, and three sets of sums.
double bytesOfDigits(GenericOp product) {
  double pieces = (kDigits + 2) * tilesOfOperand(product.getInputs()[0]) +
                  (2 * kDigits + 2) * tilesOfOperand(product.getInputs()[1]);
  return pieces * static_cast<double>(tileBytesOf(Format::BF16)) +
         3 * tilesOfElements(product.getResult(0)) * static_cast<double>(tileBytesOf(Format::F32));
}

double cyclesSaved(GenericOp product, const Estimates &estimates) {
  constexpr int64_t kScaleInstructions = 8, kCutInstructions = 20, kCutMoves = 7, kAddInstructions = 4;
  constexpr int64_t kTestInstructions = 24, kSelectInstructions = 12, kSelectMoves = 6;
  // From the modelled cycles of 256x768x768 and 128x768x3072, whose short sums hide little of it.
  constexpr int64_t kFeedMoves = 6;
  DigitPrices prices(product, estimates);
  double cycles = kProducts * (prices.onMatrixUnit(1, kFeedMoves) + prices.sweepOfResults(kAddInstructions, 2)) +
                  prices.sweepOfResults(kTestInstructions, 3) +
                  prices.sweepOfResults(kSelectInstructions, kSelectMoves);
  for (auto [cuts, operand] : llvm::enumerate(product.getInputs())) {
    double tiles = tilesOfOperand(operand);
    cycles += prices.sweep(tiles, kScaleInstructions, 1) +
              static_cast<double>(cuts + 1) * prices.sweep(tiles, kCutInstructions, kCutMoves);
    // Each product of windows has both its operands laid out anew.
    if (product.getReduced() > 1)
      cycles += kProducts * prices.sweep(tiles, 0, 1 + estimates.cyclesOf(ReadKind::Runs) / estimates.tileMove);
  }
  return prices.onVectorUnit(estimates.chip.prices.floatProduct) - cycles;
}

/// Products that are alike, and so share their kernels.
struct Family {
  int64_t codeBytes() const {
    constexpr int64_t kKernelBytes = 72 << 10, kCallBytes = 2 << 10;
    // Windows take about four times as much.
    return (kKernelBytes + kCallBytes * std::ssize(products)) * (GenericOp(products[0]).getReduced() > 1 ? 4 : 1);
  }
  double worth() const { return cyclesSaved / static_cast<double>(codeBytes()); }

  SmallVector<GenericOp> products;
  double cyclesSaved = 0;
  /// Among the families, which settles ties.
  size_t place = 0;
};

/// What the inputs, outputs and weights of `function` leave of each chip's DRAM.
double spareBytesOf(func::FuncOp function) {
  double tiles = 0;
  for (Value argument : function.getArguments())
    tiles += tilesOfElements(argument);
  for (Value result : function.front().getTerminator()->getOperands())
    tiles += tilesOfElements(result);
  // The fallback may want weights in another form than the cuts do.
  for (Value weights : function.getOps<arith::ConstantOp>())
    tiles += 2 * tilesOfElements(weights);
  const Chip &chip = chipOf(function);
  return static_cast<double>(chip.channelBytes * chip.dramChannels) -
         tiles * static_cast<double>(tileBytesOf(Format::F32)) / meshOf(function).chips();
}

/// Code that does not fit is an error, so this counts on only half of the room for it.
int64_t spareCodeBytesOf(func::FuncOp function) {
  constexpr int64_t kKernelBytes = 4 << 10;
  DenseSet<Attribute> domains;
  for (GenericOp generic : function.getOps<GenericOp>())
    domains.insert(generic.getDomainAttr());
  const Chip &chip = chipOf(function);
  return (chip.codeLimit + chip.largestCodeReserve) / 2 - kKernelBytes * domains.size();
}

} // namespace

void multiplyFloatsByDigits(func::FuncOp function, ArrayRef<GenericOp> products, const Estimates &estimates,
                            bool evenIfSlower) {
  double spareBytes = spareBytesOf(function);
  llvm::MapVector<Attribute, Family> families;
  for (GenericOp product : products) {
    if (double saved = cyclesSaved(product, estimates);
        (saved > 0 || evenIfSlower) && bytesOfDigits(product) < spareBytes) {
      Family &family = families.try_emplace(product.getDomainAttr(), Family{.place = families.size()}).first->second;
      family.products.push_back(product);
      family.cyclesSaved += saved;
    }
  }
  auto ranked = llvm::to_vector<0>(llvm::make_second_range(families));
  llvm::sort(ranked, [](const Family &a, const Family &b) {
    return std::pair(a.worth(), b.place) > std::pair(b.worth(), a.place);
  });
  int64_t room = spareCodeBytesOf(function);
  for (const Family &family : ranked) {
    if (family.codeBytes() > room)
      continue;
    room -= family.codeBytes();
    for (GenericOp product : family.products)
      FloatProduct(product).build();
  }
}

} // namespace tilewright::tt
