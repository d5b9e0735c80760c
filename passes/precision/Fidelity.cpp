#include "passes/precision/Fidelity.h"

#include "passes/precision/OnePhase.h"
#include "tilewright/tt/Builders.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/Rough.h"
#include "tilewright/tt/Scalar.h"
#include "tilewright/tt/StoredData.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// To nearest. Ties are common among values of bf16, so they must go to even, unless a gain has broken them.
Value roundedTo(int bits, OpBuilder &builder, Value real) {
  int dropped = 24 - bits, half = 1 << (dropped - 1);
  bool isRight = bits == kRightPhaseBits;
  Scalar value(builder, real);
  Scalar word = (isRight ? value * kOnePhaseGain : value).bitcast(builder.getI32Type()).asUnsigned();
  Scalar raised = isRight ? word + half : word + ((word >> dropped) & 1) + (half - 1);
  return (raised & -(1 << dropped)).bitcast(real.getType()).value();
}

/// Whether rounding gives all of these weights back, so that they cannot carry a gain.
bool fitOnePhase(Value weights) {
  constexpr uint64_t kDroppedBits = (1 << (24 - kRightPhaseBits)) - 1;
  std::optional<StoredData> data = StoredData::of(weights);
  return data && llvm::none_of(llvm::seq(typeOf(weights).getNumElements()),
                               [&](int64_t position) { return (data->bitsAt(position) & kDroppedBits) != 0; });
}

bool isReturned(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    return isa<GenericOp>(user) ? false : !isa<ViewOp>(user) || isReturned(user->getResult(0));
  });
}

/// Rounds the results of a map to fewer bits than bf16 has. A maximum with zero stays last, where the packer can take
/// it.
void roundResults(GenericOp map, int bits) {
  OpOperand *result = &map.getBody().front().back().getOpOperand(0);
  if (auto maximum = result->get().getDefiningOp<arith::MaximumFOp>();
      maximum && maximum->hasOneUse() && matchPattern(maximum.getRhs(), m_PosZeroFloat()))
    result = &maximum.getLhsMutable();
  OpBuilder builder(result->getOwner());
  result->set(roundedTo(bits, builder, result->get()));
}

/// In the element-wise work that follows products of one phase, and brings in no other data that may outweigh theirs.
void markRoughFunctions(func::FuncOp function) {
  DenseSet<Operation *> noisy;
  for (GenericOp generic : function.getOps<GenericOp>()) {
    auto isNoisy = [&](Value input) { return noisy.contains(Access::of(input).source.getDefiningOp()); };
    auto isOtherData = [&](Value input) { return !isNoisy(input) && !isConstant(Access::of(input).source); };
    if (generic.isReduction()
            ? generic.getFidelity() != Fidelity::LoFi
            : llvm::none_of(generic.getInputs(), isNoisy) || llvm::any_of(generic.getInputs(), isOtherData))
      continue;
    noisy.insert(generic);
    for (Operation &op : generic.getBody().getOps())
      if (isa<math::ErfOp, math::ErfcOp>(op))
        op.setAttr(kRoughAttribute, UnitAttr::get(op.getContext()));
  }
}

class OperandRounder {
public:
  void round(OpOperand &operand, int bits) {
    Access access = Access::of(operand.get());
    OpBuilder builder(operand.getOwner());
    Location location = operand.getOwner()->getLoc();
    // A gather takes little of its table.
    if (!access.indices.empty()) {
      auto [gather, expansion] = withoutRepeats(access);
      Value gathered = roundedFrom(gather.build(builder, location), bits);
      return operand.set(buildView(builder, location, gathered, expansion, access.shape));
    }
    Value &rounded = rounded_[{access.source, bits}];
    if (!rounded)
      rounded = roundedFrom(access.source, bits);
    access.source = rounded;
    operand.set(access.build(builder, location));
  }

private:
  static Value roundedFrom(Value tensor, int bits) {
    // One bit less costs the tensor's other readers little, and a second tensor would cost time.
    auto map = tensor.getDefiningOp<GenericOp>();
    if (bits != kLeftPhaseBits || !map || map.isReduction() || map.getNumResults() != 1 || isReturned(tensor)) {
      OpBuilder builder(tensor.getContext());
      builder.setInsertionPointAfterValue(tensor);
      map = buildCopy(builder, tensor.getLoc(), tensor).getDefiningOp<GenericOp>();
      map.setResultFormat(Format::BF16);
    }
    roundResults(map, bits);
    return map.getResult(0);
  }

  DenseMap<std::pair<Value, int>, Value> rounded_;
};

} // namespace

void roundForFidelity(func::FuncOp function) {
  markRoughFunctions(function);
  OperandRounder rounder;
  for (GenericOp product : llvm::to_vector(function.getOps<GenericOp>())) {
    if (product.getFidelity() >= Fidelity::HiFi3)
      continue;
    Access right = Access::of(product.getInputs()[1]);
    bool isOnePhase = product.getFidelity() == Fidelity::LoFi,
         isPacked = isConstant(right.source) && right.indices.empty();
    if (!isOnePhase || (isPacked && fitOnePhase(right.source)))
      rounder.round(product->getOpOperand(0), kLeftPhaseBits);
    if (isOnePhase && !isPacked)
      rounder.round(product->getOpOperand(1), kRightPhaseBits);
  }
}

} // namespace tilewright::tt
