#include "passes/precision/PositionBiases.h"

#include "passes/precision/Readers.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/StoredData.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Whether `tensor` is a constant whose last row rises or falls evenly, as folding leaves positions times a slope.
bool isRamp(Value tensor) {
  constexpr int64_t kFewestSteps = 8;
  if (!isConstant(tensor) || !elementTypeOf(tensor).isF32() || splatOf(tensor) || shapeOf(tensor).empty() ||
      shapeOf(tensor).back() <= kFewestSteps || typeOf(tensor).getNumElements() == 0)
    return false;
  std::optional<StoredData> data = StoredData::of(tensor);
  auto fromEnd = [&, last = typeOf(tensor).getNumElements() - 1](int64_t back) {
    return std::bit_cast<float>(static_cast<uint32_t>(data->bitsAt(last - back)));
  };
  float slope = data ? fromEnd(0) - fromEnd(1) : 0;
  return llvm::all_of(llvm::seq<int64_t>(1, shapeOf(tensor).back()), [&](int64_t back) {
    return slope != 0 && std::abs(fromEnd(back - 1) - fromEnd(back) - slope) < std::abs(slope) / 2;
  });
}

/// Integers that are multiplied by a large negative number are a mask instead.
bool slopesPositions(GenericOp map, const Origins &origins) {
  auto product = scalarOf(map->getResult(0)).getDefiningOp<arith::MulFOp>();
  return product && origins.of(product).origin == Origin::Position &&
         llvm::any_of(product->getOperands(), [&](Value operand) {
           Facts facts = origins.of(operand);
           return facts.origin == Origin::Constant && !facts.isWhole &&
                  (isa<BlockArgument>(operand) || std::abs(facts.lowest) < 1);
         });
}

bool passesOffsets(GenericOp map) {
  Value scalar = scalarOf(map->getResult(0));
  return !alternativesOf(scalar).empty() ||
         isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp, arith::NegFOp, arith::TruncFOp>(
             scalar.getDefiningOp());
}

} // namespace

DenseSet<Value> findPositionBiases(func::FuncOp function, const Origins &origins) {
  DenseSet<Value> carriers, found;
  SmallVector<Value> pending;
  auto addCarriers = [&](GenericOp generic) {
    for (Value input : generic.getInputs())
      if (Value source = sourceOf(input); carriers.contains(source) && found.insert(source).second)
        pending.push_back(source);
  };
  for (arith::ConstantOp constant : function.getOps<arith::ConstantOp>())
    if (isRamp(constant))
      carriers.insert(constant);
  for (GenericOp generic : function.getOps<GenericOp>()) {
    auto carries = [&](Value input) { return carriers.contains(sourceOf(input)); };
    if (generic.isReduction() && isa<arith::MaximumFOp>(generic.getCombiner().front().front()))
      addCarriers(generic);
    else if (!generic.isReduction() && generic.getNumResults() == 1 &&
             (slopesPositions(generic, origins) ||
              (passesOffsets(generic) && llvm::any_of(generic.getInputs(), carries))))
      carriers.insert(generic.getResult(0));
  }
  while (!pending.empty())
    if (auto generic = pending.pop_back_val().getDefiningOp<GenericOp>())
      addCarriers(generic);
  return found;
}

} // namespace tilewright::tt
