// Bounds on the elements of tensors, from the arithmetic and the constants that make them.
#include "passes/schedule/Ranges.h"

#include "tilewright/sched/Reductions.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/TileAccess.h"

#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int kFarthestProducer = 6;

ConstantIntRanges rangeOfTensor(Value tensor, int depth);

ConstantIntRanges rangeOfConstant(const ConstantData &data) {
  int32_t least = 0, greatest = 0;
  for (int64_t position : llvm::seq(data.type().getNumElements())) {
    auto element = static_cast<int32_t>(data.bitsAt(position));
    least = std::min(least, element);
    greatest = std::max(greatest, element);
  }
  return ConstantIntRanges::fromSigned(APInt(32, least, /*isSigned=*/true), APInt(32, greatest, /*isSigned=*/true));
}

ConstantIntRanges rangeOfResult(GenericOp map, unsigned result, int depth) {
  Block &body = map.getBody().front();
  DenseMap<Value, ConstantIntRanges> known;
  auto rangeOf = [&](Value value) {
    auto found = known.find(value);
    return found != known.end() ? found->second : ConstantIntRanges::maxRange(value.getType().getIntOrFloatBitWidth());
  };
  for (auto [argument, input] : llvm::zip_equal(body.getArguments(), map.getInputs()))
    if (argument.getType().isInteger(32))
      known.try_emplace(argument, rangeOfTensor(input, depth));
  for (auto op : body.getOps<InferIntRangeInterface>())
    if (llvm::all_of(op->getResultTypes(), llvm::IsaPred<IntegerType>))
      op.inferResultRangesFromOptional(
          llvm::map_to_vector(op->getOperands(), [&](Value operand) { return IntegerValueRange(rangeOf(operand)); }),
          [&](Value value, const IntegerValueRange &range) {
            if (!range.isUninitialized())
              known.try_emplace(value, range.getValue());
          });
  return rangeOf(body.getTerminator()->getOperand(result));
}

ConstantIntRanges rangeOfTensor(Value tensor, int depth) {
  if (std::optional<ConstantData> data = ConstantData::of(tensor))
    return rangeOfConstant(*data);
  if (auto weights = tensor.getDefiningOp<WeightsOp>())
    return rangeOfTensor(weights.getValues(), depth);
  if (auto view = tensor.getDefiningOp<ViewOp>()) {
    ConstantIntRanges range = rangeOfTensor(view.getSource(), depth);
    auto fill = dyn_cast_or_null<IntegerAttr>(view.getFillAttr());
    return fill ? range.rangeUnion(ConstantIntRanges::constant(fill.getValue())) : range;
  }
  if (auto generic = tensor.getDefiningOp<GenericOp>(); generic && !generic.isReduction() && depth > 0)
    return rangeOfResult(generic, cast<OpResult>(tensor).getResultNumber(), depth - 1);
  return ConstantIntRanges::maxRange(32);
}

bool isNonnegative(Value scalar, int depth) {
  if (APFloat constant(0.0F); matchPattern(scalar, m_ConstantFloat(&constant)))
    return !constant.isNegative();
  Operation *op = scalar.getDefiningOp();
  if (!op || depth == 0)
    return false;
  auto holds = [&](Value operand) { return !isa<FloatType>(operand.getType()) || isNonnegative(operand, depth - 1); };
  if (isa<arith::MaximumFOp>(op))
    return llvm::any_of(op->getOperands(), holds);
  if (isa<arith::MinimumFOp, arith::AddFOp, arith::MulFOp, arith::SelectOp, RoundOp>(op))
    return llvm::all_of(op->getOperands(), holds);
  return isa<math::ExpOp, math::AbsFOp, arith::UIToFPOp>(op);
}

bool holdsNonnegatives(Value tensor) {
  auto result = dyn_cast<OpResult>(Access::of(tensor).source);
  auto producer = result ? dyn_cast<GenericOp>(result.getOwner()) : nullptr;
  if (!producer || Access::of(tensor).fill)
    return false;
  if (isPlainCopy(producer))
    return holdsNonnegatives(producer.getInputs()[0]);
  mlir::Region &last = producer.isReduction() ? producer.getEpilogue() : producer.getBody();
  return !last.empty() &&
         isNonnegative(last.front().getTerminator()->getOperand(result.getResultNumber()), kFarthestProducer);
}

/// The matrix unit takes an infinity for a large number, which such weights leave as it is.
bool isFarFromInfinite(Value tensor) {
  WeightsOp weights = weightsBehind(Access::of(tensor).source);
  std::optional<ConstantData> data = weights ? ConstantData::of(Access::of(weights.getValues())) : std::nullopt;
  return data && llvm::all_of(llvm::seq(data->type().getNumElements()), [&](int64_t position) {
           return std::abs(std::bit_cast<float>(static_cast<uint32_t>(data->bitsAt(position)))) < 0x1p100F;
         });
}

} // namespace

bool isSafeSum(GenericOp generic) {
  Block &step = (generic.isReduction() ? generic.getCombiner() : generic.getBody()).front();
  if (!isa<arith::AddFOp>(step.front()) || !llvm::hasSingleElement(step.without_terminator()))
    return false;
  return generic.isReduction()
             ? generic.getInputs().size() == 1 && !generic.getCombines() && holdsNonnegatives(generic.getInputs()[0])
             : sched::matrixStepsOf(generic, /*isSafe=*/true) == sched::MatrixSteps::Sums &&
                   llvm::any_of(generic.getInputs(), isFarFromInfinite);
}

bool hasNarrowOperands(GenericOp contraction) {
  auto sizeOf = [&](unsigned operand) {
    ConstantIntRanges range = rangeOfTensor(contraction.getInputs()[operand], kFarthestProducer);
    return std::max<int64_t>({-range.smin().getSExtValue(), range.smax().getSExtValue(), 1});
  };
  return contraction.getTiling() == Tiling::Contract && elementTypeOf(contraction.getInputs()[0]).isInteger(32) &&
         sizeOf(0) * sizeOf(1) < 1 << 17;
}

} // namespace tilewright::tt
