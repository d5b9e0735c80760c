#include "codegen/program/Rounds.h"

#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {
namespace {

/// Puts a decision among so many chips before `next`, and returns whether loops may go on. The builder stays there.
Value endRound(OpBuilder &builder, Operation *next, uint32_t chips) {
  Location location = next->getLoc();
  if (auto barrier = dyn_cast_if_present<tensix::BarrierOp>(next->getPrevNode()))
    barrier.erase();
  builder.setInsertionPoint(next);
  Value zero = arith::ConstantIntOp::create(builder, location, 0, 32);
  auto decision = tensix::DecideOp::create(builder, location, zero.getType(), tensix::Space::Dram,
                                           arith::ConstantIntOp::create(builder, location, chips, 32));
  decision->setAttr(tt::kRoundsAttribute, builder.getUnitAttr());
  return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::ne, decision, zero);
}

void rebuild(scf::ForOp loop, uint32_t chips) {
  OpBuilder builder(loop);
  Location location = loop.getLoc();
  Value first = loop.getLowerBound(), end = loop.getUpperBound();
  auto made = scf::WhileOp::create(builder, location, first.getType(), first);
  Value counter = builder.createBlock(&made.getBefore(), {}, first.getType(), location)->getArgument(0);
  scf::ConditionOp::create(builder, location,
                           arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt, counter, end), counter);
  made.getAfter().takeBody(loop.getRegion());
  Value goesOn = endRound(builder, made.getYieldOp(), chips);
  Value next = arith::AddIOp::create(builder, location, made.getAfterArguments()[0], loop.getStep());
  made.getYieldOp()->setOperands({arith::SelectOp::create(builder, location, goesOn, next, end)});
  loop.erase();
}

void rebuild(scf::WhileOp loop, uint32_t chips) {
  OpBuilder builder(loop);
  Location location = loop.getLoc();
  Value always = arith::ConstantIntOp::create(builder, location, 1, 1);
  loop->setOperands(always);
  Value mayGoOn = loop.getBefore().addArgument(always.getType(), location);
  scf::ConditionOp condition = loop.getConditionOp();
  builder.setInsertionPoint(condition);
  condition.getConditionMutable().assign(arith::AndIOp::create(builder, location, condition.getCondition(), mayGoOn));
  loop.getYieldOp()->setOperands(endRound(builder, loop.getYieldOp(), chips));
}

/// The model's values lie in variables, so its loops carry nothing.
bool isLoopOfModel(Operation *op) {
  return isa<scf::ForOp, scf::WhileOp>(op) && op->hasAttr(tt::kRoundsAttribute) && op->getNumResults() == 0 &&
         cast<LoopLikeOpInterface>(op).getInits().empty();
}

bool holds(Operation &op, function_ref<bool(Operation *)> matches) {
  return op.walk([&](Operation *inner) { return matches(inner) ? WalkResult::interrupt() : WalkResult::advance(); })
      .wasInterrupted();
}

} // namespace

void endLoopsAtFaults(func::FuncOp main) {
  uint32_t chips = tt::meshOf(main).chips();
  // Chips that exchange nothing in any branch or loop do the same work there, and meet the same faults. They need only
  // learn of each other's earlier ones.
  bool keepsInStep = llvm::any_of(main.getOps(), [](Operation &op) {
    return op.getNumRegions() != 0 && holds(op, llvm::IsaPred<tensix::ExchangeOp>);
  });
  OpBuilder builder(main);
  for (Operation &op : main.getOps())
    if (chips > 1 && !keepsInStep && holds(op, isLoopOfModel))
      endRound(builder, &op, chips);
  main.walk([&](Operation *op) {
    if (isLoopOfModel(op))
      llvm::TypeSwitch<Operation *>(op).Case<scf::ForOp, scf::WhileOp>(
          [&](auto loop) { rebuild(loop, keepsInStep ? chips : 1); });
  });
}

} // namespace tilewright
