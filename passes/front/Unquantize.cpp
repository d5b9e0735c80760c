// A bf16 resolves an activation at least as finely as a code of 8 bits does. Rounding to such codes would cost more
// than the layer before it, and a range that comes from data two more passes over the tensor.

#include "passes/front/Decompose.h"
#include "passes/front/Patterns.h"
#include "tilewright/tt/Precision.h"

#include <cmath>

using namespace mlir;

namespace tilewright::tt {
namespace {

Value uncast(Value tensor) {
  auto cast = tensor ? tensor.getDefiningOp<CastOp>() : nullptr;
  return cast ? cast.getInput() : nullptr;
}

/// The operands of a function of two; or `tensor` and null if it is no such.
std::pair<Value, Value> split(Value tensor, StringRef function) {
  ValueRange operands = operandsOf(tensor, function);
  return operands.empty() ? std::pair(tensor, Value()) : std::pair(operands[0], operands[1]);
}

/// The codes of `x` less their zero point, as f32, in the composites that ONNX's quantizers become.
struct Steps {
  static std::optional<Steps> of(CastOp steps) {
    auto [words, taken] = split(steps.getInput(), "sub");
    Value codes = uncast(words);
    auto [raised, ceiling] = split(uncast(codes), "min");
    auto [shifted, floor] = split(raised, "max");
    auto [whole, added] = split(shifted, "add");
    auto [x, scale] = split(operandOf(whole, "round"), "div_rounded");
    if (!scale || !ceiling || !floor || !numberOf(ceiling) || !numberOf(floor) || x.getType() != steps.getType() ||
        !elementTypeOf(x).isF32() || !elementTypeOf(words).isSignlessInteger(32) || !elementTypeOf(codes).isInteger())
      return std::nullopt;
    unsigned bits = elementTypeOf(codes).getIntOrFloatBitWidth();
    double count = std::ldexp(1, bits), lowest = elementTypeOf(codes).isUnsignedInteger() ? 0 : -count / 2;
    if ((bits != 8 && bits != 16) || numberOf(floor) != lowest || numberOf(ceiling) != lowest + count - 1)
      return std::nullopt;
    std::optional<double> zero = added ? numberOf(added) : 0;
    auto takenZero = dyn_cast_if_present<IntegerAttr>(taken ? splatOf(taken) : nullptr);
    if (zero && (takenZero ? zero == takenZero.getInt() : !taken && zero == 0.0))
      return Steps{x, scale, whole.getDefiningOp(), std::pair(lowest - *zero, lowest + count - 1 - *zero)};
    return uncast(added) && uncast(added) == uncast(taken) ? std::optional(Steps{x, scale, whole.getDefiningOp()})
                                                           : std::nullopt;
  }

  /// Whether the scale is that of DynamicQuantizeLinear, whose codes reach all of `x`.
  bool spansOwnRange() const {
    ValueRange choice = operandsOf(scale, "select");
    auto [range, count] = split(choice.empty() ? nullptr : choice[2], "div_rounded");
    auto [highest, lowest] = split(range, "sub");
    auto isExtreme = [&](Value bounded, StringRef kind) {
      auto extreme = operandOf(bounded, kind) ? operandOf(bounded, kind).getDefiningOp<ReduceOp>() : nullptr;
      return extreme && extreme.getKind() == kind && extreme.getInput() == x && shapeOf(extreme).empty();
    };
    return !limits && count && numberOf(count) == 255.0 && isExtreme(highest, "max") && isExtreme(lowest, "min");
  }

  Value x, scale;
  Operation *rounding;
  /// The fewest and the most steps, if the zero point is constant.
  std::optional<std::pair<double, double>> limits;
};

class Unquantizer {
public:
  explicit Unquantizer(Block &block) : block_(block) {
    varying_.insert_range(block.getArguments());
    for (Operation &op : block) {
      auto readsAny = [&](const DenseSet<Value> &set) {
        return llvm::any_of(op.getOperands(), [&](Value operand) { return set.contains(operand); });
      };
      if (readsAny(varying_))
        varying_.insert_range(op.getResults());
      if (readsAny(inNetwork_) || (isa<MatmulOp, ConvOp>(op) && readsAny(varying_)))
        inNetwork_.insert_range(op.getResults());
    }
    DenseSet<Value> feeding;
    for (Operation &op : llvm::reverse(block))
      if (isa<MatmulOp, ConvOp>(op) ||
          llvm::any_of(op.getResults(), [&](Value result) { return feeding.contains(result); }))
        feeding.insert_range(op.getOperands());
    inNetwork_.insert_range(llvm::make_filter_range(feeding, [&](Value tensor) { return varying_.contains(tensor); }));
  }

  void run() {
    bool hasFoundAny = false;
    for (CastOp cast : block_.getOps<CastOp>()) {
      std::optional<Steps> steps = Steps::of(cast);
      if (!steps || !inNetwork_.contains(cast) || !varying_.contains(steps->x) ||
          wantsFullPrecision(steps->rounding, Format::BF16) || wantsFullPrecision(cast, Format::BF16))
        continue;
      hasFoundAny = true;
      for (Operation *user : llvm::to_vector(cast->getUsers())) {
        if (steps->limits)
          clampInPlaceOf(user, cast, *steps);
        else if (isa<MatmulOp, ConvOp>(user) && user->getNumOperands() == 2 && user->getOperand(0) == cast &&
                 !varying_.contains(user->getOperand(1)) && steps->spansOwnRange())
          multiplyDirectly(user, *steps);
      }
    }
    // A rounding that nothing reads would still keep its operands in f32.
    if (hasFoundAny)
      eraseUnused(block_);
  }

private:
  void replace(Operation *op, Value tensor) {
    varying_.insert(tensor);
    op->getResult(0).replaceAllUsesWith(tensor);
  }

  /// Whether `x` has only been moved since it was clamped to within these limits.
  static bool isClamped(Value x, float lowest, float highest) {
    while (isa_and_present<ReshapeOp, TransposeOp, SliceOp>(x.getDefiningOp()))
      x = x.getDefiningOp()->getOperand(0);
    auto [raised, ceiling] = split(x, "min");
    Value floor = split(raised, "max").second;
    return floor && ceiling && numberOf(floor).value_or(-INFINITY) >= lowest &&
           numberOf(ceiling).value_or(INFINITY) <= highest;
  }

  static Value apply(Operation *before, StringRef function, Value x, Value other) {
    OpBuilder builder(before);
    return ElementwiseOp::create(builder, before->getLoc(), x.getType(), function, ValueRange{x, other});
  }

  /// What lies beyond the codes is still cut off, which is how quantized models spell a ReLU.
  void clampInPlaceOf(Operation *user, Value cast, const Steps &steps) {
    std::optional<double> scale = numberOf(steps.scale);
    auto [factor, other] = split(isa<ElementwiseOp>(user) ? user->getResult(0) : nullptr, "mul");
    if (!scale || *scale <= 0 || factor != cast || numberOf(other) != scale ||
        user->getResultTypes()[0] != cast.getType())
      return;
    auto lowest = static_cast<float>(steps.limits->first * *scale),
         highest = static_cast<float>(steps.limits->second * *scale);
    OpBuilder builder(user);
    auto limit = [&](float number) {
      return Emitter(builder, user->getLoc()).splat({}, builder.getF32FloatAttr(number));
    };
    replace(user, isClamped(steps.x, lowest, highest)
                      ? steps.x
                      : apply(user, "min", apply(user, "max", steps.x, limit(lowest)), limit(highest)));
  }

  /// The scale by which the product is then multiplied cancels, and that of the weights joins those.
  void multiplyDirectly(Operation *product, const Steps &steps) {
    Value sums = product->getResult(0), weights = product->getOperand(1);
    for (Operation *user : llvm::to_vector(sums.getUsers())) {
      auto scaled = dyn_cast<ElementwiseOp>(user);
      if (!scaled)
        continue;
      auto [unscaled, scales] = split(scaled, "mul");
      auto [own, ofWeights] = split(scales, "mul");
      if (unscaled != sums || own != steps.scale || !ofWeights || varying_.contains(ofWeights) ||
          scaled.getType() != sums.getType())
        continue;
      bool isPerColumn =
          isa<MatmulOp>(product) && shapeOf(weights).size() > 1 && shapeOf(ofWeights) == shapeOf(weights).take_back();
      if (!isPerColumn &&
          (typeOf(ofWeights).getNumElements() != 1 || shapeOf(ofWeights).size() > shapeOf(weights).size()))
        continue;
      Value real = apply(scaled, "mul", weights, ofWeights);
      Operation *direct = OpBuilder(scaled).clone(*product);
      direct->setOperands({steps.x, real});
      replace(scaled, direct->getResult(0));
    }
  }

  Block &block_;
  /// The tensors that depend on an input, and those of them that lie before or after a product.
  DenseSet<Value> varying_, inNetwork_;
};

} // namespace

void skipQuantizers(Block &block) { Unquantizer(block).run(); }

} // namespace tilewright::tt
