// Training leaves an offset that all logits share unchecked, since a softmax cannot see it. In GPT-2 it is a hundred
// times their spread, so that bf16 would spend nearly all its bits on it, in the weights and in the result. Hence
//
//   x W = x (W - m) + x m
//
// where m is one column with the means of W's rows. Searches and softmaxes along a row read the first term alone, and
// the caller gets the sum in f32.

#include "passes/front/Decompose.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>
#include <cstring>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// A row is centred if its mean is this many times its deviation, which wins three bits.
constexpr double kLeastGain = 8;
/// Fewer columns may be alike by chance.
constexpr int64_t kLeastColumns = 32;

/// A constant matrix, and the transposes and pins through which a product reads it.
class Weights {
public:
  explicit Weights(Value operand) : depth_(shapeOf(operand)[0]), columns_(shapeOf(operand)[1]) {
    while (isa_and_present<TransposeOp, ShardOp>(operand.getDefiningOp())) {
      Operation *step = steps_.emplace_back(operand.getDefiningOp());
      isTransposed_ ^= isa<TransposeOp>(step) && cast<TransposeOp>(step).getPermutation()[0] == 1;
      operand = step->getOperand(0);
    }
    constant_ = operand;
    if (operand.getDefiningOp<arith::ConstantOp>() && !splatOf(operand))
      data_ = ConstantData::of(operand);
  }

  /// For each row its mean, as a value of bf16, or 0 if that gains little. Empty if all are 0, and for whole
  /// numbers, whose products may be counts.
  std::vector<float> offsets() const {
    if (!data_)
      return {};
    std::vector<double> sums(depth_), squares(depth_);
    bool areWhole = true;
    forEachElement([&](int64_t row, float value) {
      areWhole &= value == std::floor(value);
      sums[row] += value;
      squares[row] += double{value} * value;
    });
    std::vector<float> means(depth_);
    for (auto [offset, sum, square] : llvm::zip_equal(means, sums, squares)) {
      double mean = sum / static_cast<double>(columns_);
      double variance = square / static_cast<double>(columns_) - mean * mean;
      if (mean * mean > kLeastGain * kLeastGain * variance)
        offset = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(mean)) & 0xFFFF0000);
    }
    return areWhole || llvm::all_of(means, [](float mean) { return mean == 0; }) ? std::vector<float>() : means;
  }

  Value less(OpBuilder &builder, ArrayRef<float> offsets) const {
    std::vector<float> values;
    values.reserve(depth_ * columns_);
    forEachElement([&](int64_t row, float value) { values.push_back(value - offsets[row]); });
    Value operand = constantOf(builder, constant_.getLoc(), typeOf(constant_), values);
    for (Operation *step : llvm::reverse(steps_)) {
      Operation *copy = builder.clone(*step);
      copy->setOperand(0, std::exchange(operand, copy->getResult(0)));
    }
    return operand;
  }

  static Value constantOf(OpBuilder &builder, Location location, RankedTensorType type, ArrayRef<float> values) {
    ArrayRef<char> bytes(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(float));
    return Emitter(builder, location).constant(ConstantData::attribute(type, bytes));
  }

private:
  /// In the order in which they are stored.
  template <typename Visit>
  void forEachElement(Visit visit) const {
    const char *next = data_->bytes().data();
    for (int64_t outer = 0; outer < (isTransposed_ ? columns_ : depth_); ++outer) {
      for (int64_t inner = 0; inner < (isTransposed_ ? depth_ : columns_); ++inner, next += sizeof(float)) {
        float value = 0;
        std::memcpy(&value, next, sizeof(float));
        visit(isTransposed_ ? inner : outer, value);
      }
    }
  }

  int64_t depth_, columns_;
  bool isTransposed_ = false;
  SmallVector<Operation *> steps_;
  Value constant_;
  std::optional<ConstantData> data_;
};

/// The product after its bias, and after reshapes and pins that keep its rows.
Value logitsOf(MatmulOp product) {
  Value logits = product;
  while (logits.hasOneUse()) {
    Operation *user = *logits.user_begin();
    auto sum = dyn_cast<ElementwiseOp>(user);
    bool adds = sum && sum.getFunction() == "add" && sum.getType() == logits.getType();
    bool keepsRows =
        isa<ReshapeOp, ShardOp>(user) && shapeOf(user->getResult(0)).take_back() == shapeOf(product).take_back();
    if (!adds && !keepsRows)
      break;
    logits = user->getResult(0);
  }
  return logits;
}

bool ignoresOffsets(OpOperand &use) {
  auto rank = std::ssize(shapeOf(use.get()));
  return llvm::TypeSwitch<Operation *, bool>(use.getOwner())
      .Case([&](TopKOp op) { return !op.getValues() && fromFront(op.getAxis(), rank) == rank - 1; })
      .Case<SoftmaxOp, ArgmaxOp, ArgminOp>([&](auto op) { return fromFront(op.getAxis(), rank) == rank - 1; })
      .Default(false);
}

void centre(func::FuncOp function, MatmulOp product) {
  ArrayRef<int64_t> shape = shapeOf(product.getRight());
  if (shape.size() != 2 || shape[1] < kLeastColumns || !elementTypeOf(product).isF32() ||
      typeOf(product).getNumElements() == 0)
    return;
  // Any other reader would round the sum to bf16 again.
  Value logits = logitsOf(product);
  auto isReturned = [&](OpOperand &use) {
    return isa<func::ReturnOp>(use.getOwner()) && !function.getResultAttr(use.getOperandNumber(), kFeedsAttribute);
  };
  if (llvm::none_of(logits.getUses(), [&](OpOperand &use) { return isReturned(use) || ignoresOffsets(use); }))
    return;
  Weights weights(product.getRight());
  std::vector<float> offsets = weights.offsets();
  if (offsets.empty())
    return;

  OpBuilder builder(product);
  product.getRightMutable().assign(weights.less(builder, offsets));
  builder.setInsertionPointAfterValue(logits);
  Location location = product.getLoc();
  auto columnOf = [](Value tensor) {
    Shape column(shapeOf(tensor));
    column.back() = 1;
    return typeOf(tensor).clone(column);
  };
  Value means = Weights::constantOf(builder, location, columnOf(product.getRight()), offsets);
  Value offset = MatmulOp::create(builder, location, columnOf(product), product.getLeft(), means);
  offset = ReshapeOp::create(builder, location, columnOf(logits), offset);
  auto sum = ElementwiseOp::create(builder, location, logits.getType(), "add", ValueRange{logits, offset});
  for (OpOperand &use : llvm::make_early_inc_range(logits.getUses())) {
    if (isReturned(use))
      function.setResultAttr(use.getOperandNumber(), kPreciseAttribute, builder.getUnitAttr());
    if (use.getOwner() != sum && !ignoresOffsets(use))
      use.set(sum);
  }
}

} // namespace

void centreWeights(Block &block) {
  for (MatmulOp product : llvm::to_vector(block.getOps<MatmulOp>()))
    centre(cast<func::FuncOp>(block.getParentOp()), product);
}

} // namespace tilewright::tt
