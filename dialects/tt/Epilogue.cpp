#include "tilewright/tt/Epilogue.h"

#include "tilewright/tt/Mesh.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// `x`, if `value` is the greater of `x` and zero.
Value rectified(Value value) {
  auto maximum = value.getDefiningOp<arith::MaximumFOp>();
  return maximum && value.hasOneUse() && matchPattern(maximum.getRhs(), m_PosZeroFloat()) ? maximum.getLhs() : nullptr;
}

/// `x`, if `value` is the lesser of `x` and a positive constant, and else `value`. Such a ceiling and a floor of zero
/// may come in either order.
Value belowCeiling(Value value) {
  auto minimum = value.getDefiningOp<arith::MinimumFOp>();
  APFloat ceiling(0.0F);
  bool isCeiling = minimum && value.hasOneUse() && matchPattern(minimum.getRhs(), m_ConstantFloat(&ceiling)) &&
                   ceiling > APFloat(0.0F);
  return isCeiling ? minimum.getLhs() : value;
}

} // namespace

Epilogue::Epilogue(GenericOp contraction)
    : contraction_(contraction), onMatrixUnit_(usesMatrixUnit(contraction) && contraction.getNumResults() == 1) {
  if (contraction.getEpilogue().empty())
    return;
  Block &block = contraction.getEpilogue().front();
  Value result = block.getTerminator()->getOperand(0);
  if (onMatrixUnit_) {
    findAddends();
    Value floored = belowCeiling(result);
    if (Value plain = rectified(floored); plain && tilesOf(contraction.getResult(0)).getFormat() == Format::BF16)
      rectifies = skipped_.try_emplace(floored, plain).second;
  }
  while (skipped_.contains(result))
    result = skipped_.at(result);
  hasRest = result != block.getArgument(0) || contraction.getNumResults() > 1 ||
            addends.size() != contraction.getEpilogueInputs().size();
  // The first result replaces the sum; further ones stay until the whole subblock is packed.
  slots = static_cast<int64_t>(
      std::max<size_t>(contraction.getEpilogueInputs().size() - addends.size(), contraction.getNumResults() - 1));
}

void Epilogue::findAddends() {
  MutableArrayRef<OpOperand> inputs = contraction_->getOpOperands().drop_front(2);
  for (Value sum = contraction_.getEpilogue().getArgument(0);
       sum.hasOneUse() && isa<arith::AddFOp>(*sum.user_begin());) {
    Operation *addition = *sum.user_begin();
    Value term = addition->getOperand(addition->getOperand(0) == sum ? 1 : 0);
    if (auto input = dyn_cast<BlockArgument>(term); input && input.hasOneUse())
      addends.push_back(&inputs[input.getArgNumber() - 1]);
    else if (!matchPattern(term, m_AnyZeroFloat()))
      break;
    skipped_[addition->getResult(0)] = sum;
    sum = addition->getResult(0);
  }
  auto kindOf = [&](size_t number) { return tileAccessOf(*addends[number]).kind; };
  if (addends.size() == 2 && kindOf(0) == ReadKind::Row)
    std::swap(addends[0], addends[1]);
  auto isNarrow = [](OpOperand *addend) {
    TilesAttr tiles = tilesOf(Access::of(addend->get()).source);
    return tiles && tiles.getFormat() == Format::BF16;
  };
  bool isTileAndRow = addends.size() == 2 && kindOf(1) == ReadKind::Row && kindOf(0) >= ReadKind::Whole &&
                      kindOf(0) != ReadKind::Transposed && boundedBias();
  if (addends.size() != inputs.size() || !llvm::all_of(addends, isNarrow) || (addends.size() > 1 && !isTileAndRow)) {
    addends.clear();
    skipped_.clear();
  }
}

WeightsOp Epilogue::boundedBias() const {
  if (addends.size() != 2)
    return nullptr;
  Access access = Access::of(addends[1]->get());
  WeightsOp right = rightWeightsOf(contraction_), bias = weightsBehind(access.source);
  if (!right || !bias || !access.isPlain())
    return nullptr;
  auto followsColumns = [&](const Access &read) {
    size_t column = access.shape.size() - 1;
    return shapeOf(read.source).back() == access.shape.back() &&
           read.map.getResults().back() == getAffineDimExpr(column, bias.getContext());
  };
  std::optional<MeshAxes> varies = variationOf(bias.getValues());
  return followsColumns(access) && followsColumns(Access::of(contraction_.getInputs()[1])) &&
                 (!varies || varies == variationOf(right.getValues()))
             ? bias
             : nullptr;
}

SmallVector<Value> Epilogue::buildRest(OpBuilder &builder, ValueRange values) const {
  Block &block = contraction_.getEpilogue().front();
  IRMapping mapping;
  mapping.map(block.getArguments().take_front(values.size()), values);
  for (Operation &op : block.without_terminator()) {
    if (Value operand = skipped_.lookup(op.getResult(0)))
      mapping.map(op.getResult(0), mapping.lookup(operand));
    else
      builder.clone(op, mapping);
  }
  return llvm::map_to_vector(block.getTerminator()->getOperands(), [&](Value value) { return mapping.lookup(value); });
}

int64_t Epilogue::largestSubblock() const {
  // Further results would need slots for each tile of a subblock.
  return !onMatrixUnit_ ? 1 : hasRest ? kValueSlots - slots : kDstSlots;
}

} // namespace tilewright::tt
