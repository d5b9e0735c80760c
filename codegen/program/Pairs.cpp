#include "codegen/program/Pairs.h"

#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tensix/KernelOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright {
namespace {

using namespace tensix;

/// Guards count too, or a watched program would add in another order and give other bits.
bool canBePassed(Operation *op) {
  auto visit = [](Operation *inner) {
    bool isHarmless =
        !isa_and_present<TensixDialect>(inner->getDialect()) || isPure(inner) || isa<FaultOp, WaypointOp>(inner);
    return isHarmless && !isa<func::CallOp>(inner) ? WalkResult::advance() : WalkResult::interrupt();
  };
  return !op->walk(visit).wasInterrupted();
}

/// A guard gives an address back as it is, unless it reports a fault.
Value beforeGuard(Value address) {
  auto guard = address.getDefiningOp<scf::IfOp>();
  if (!guard)
    return address;
  bool reports = guard.getElseRegion().walk([](FaultOp) { return WalkResult::interrupt(); }).wasInterrupted();
  return reports || matchPattern(guard.getCondition(), m_One())
             ? guard.thenYield().getOperand(cast<OpResult>(address).getResultNumber())
             : address;
}

bool canPair(MatmulOp upper, MatmulOp lower) {
  auto shapeOf = [](MatmulOp op) {
    return std::tuple(beforeGuard(op.getRight()), op.getRightFormat(), op.getRightMode(), op.getDepth(), op.getWidth(),
                      op.getGap(), op.getPhases());
  };
  return shapeOf(upper) == shapeOf(lower) && upper.getWidth() % 2 == 0 &&
         lower.getSlot() >= upper.getSlot() + upper.getWidth();
}

} // namespace

void markPairs(func::FuncOp function) {
  MatmulOp taken;
  function.walk([&](MatmulOp upper) {
    Operation *next = upper->getNextNode();
    while (next && canBePassed(next))
      next = next->getNextNode();
    upper.setPairs(false);
    if (auto lower = dyn_cast_if_present<MatmulOp>(next); lower && upper != taken && canPair(upper, lower)) {
      upper.setPairs(true);
      taken = lower;
    }
  });
}

} // namespace tilewright
