#include "codegen/vector/Emit.h"
#include "tilewright/codegen/Vector.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_SELECTVECTOR
#define GEN_PASS_DEF_ALLOCATEVECTOR
#define GEN_PASS_DEF_SCHEDULEVECTOR
#include "tilewright/codegen/Vector.h.inc"

namespace {

using namespace vector;

template <typename... Ops>
SmallVector<Operation *> collect(Operation *root) {
  SmallVector<Operation *> found;
  root->walk([&](Operation *op) {
    if (isa<Ops...>(op))
      found.push_back(op);
  });
  return found;
}

std::optional<SmallVector<Sweep, 2>> selectOrReport(Operation *op) {
  if (auto product = dyn_cast<tensix::ProductOp>(op))
    return spreadDiagonals(product);
  Operation *unsupported = nullptr;
  std::optional<SmallVector<Sweep, 2>> sweeps = selectSweeps(op, unsupported);
  if (!sweeps)
    unsupported->emitError() << "the vector unit cannot compute " << unsupported->getName() << " of ("
                             << unsupported->getOperandTypes() << ")";
  return sweeps;
}

std::optional<Allocation> allocateOrReport(Sweep sweep, Location location) {
  std::optional<Allocation> allocation = allocateRegisters(std::move(sweep));
  if (!allocation)
    emitError(location, "a transpose needs all eight vector registers, and leaves none for a row or column");
  return allocation;
}

struct SelectVector : impl::SelectVectorBase<SelectVector> {
  void runOnOperation() override {
    SmallVector<Operation *> ops = collect<tensix::MapOp, tensix::FoldOp, tensix::ProductOp>(getOperation());
    // Backwards, so that a map can still see the fold before it.
    for (Operation *op : llvm::reverse(ops)) {
      std::optional<SmallVector<Sweep, 2>> sweeps = selectOrReport(op);
      if (!sweeps)
        return signalPassFailure();
      OpBuilder builder(op);
      for (const Sweep &sweep : *sweeps)
        sweep.write(builder, op->getLoc());
      if (auto product = dyn_cast<tensix::ProductOp>(op))
        tensix::DiagonalProductOp::create(builder, op->getLoc(), product.getElementType(), product.getLeft(),
                                          product.getScratch(), product.getSum(), product.getRows());
      op->erase();
    }
  }
};

struct AllocateVector : impl::AllocateVectorBase<AllocateVector> {
  static LogicalResult allocate(tensix::SweepOp op) {
    std::optional<Allocation> allocation = allocateOrReport(Sweep::read(op), op.getLoc());
    if (!allocation)
      return failure();
    if (allocation->spills > 0 && !op.getScratch())
      return emitError(op.getLoc(), "the vector registers do not suffice, and there are no scratch slots to spill to");
    if (allocation->spills > kMaxSpills)
      return emitError(op.getLoc()) << allocation->spills << " values spill from the vector registers, but the scratch "
                                    << "slots hold " << kMaxSpills;
    OpBuilder builder(op);
    allocation->repeat.write(builder, op.getLoc());
    op.erase();
    return success();
  }

  void runOnOperation() override {
    for (Operation *op : collect<tensix::SweepOp>(getOperation()))
      if (failed(allocate(cast<tensix::SweepOp>(op))))
        return signalPassFailure();
  }
};

struct ScheduleVector : impl::ScheduleVectorBase<ScheduleVector> {
  void runOnOperation() override {
    SmallVector<Operation *> ops = collect<tensix::RepeatOp, tensix::DiagonalProductOp>(getOperation());
    bool entered = false;
    for (auto [index, op] : llvm::enumerate(ops)) {
      Emitter emitter(op);
      if (!entered)
        emitter.enter();
      if (auto repeat = dyn_cast<tensix::RepeatOp>(op))
        emitter.repeat(Repeat::read(repeat));
      else
        emitProduct(emitter, cast<tensix::DiagonalProductOp>(op));
      entered = index + 1 < ops.size() && previousEffect(ops[index + 1]) == op;
      if (!entered)
        emitter.leave();
      op->erase();
    }
  }
};

} // namespace

void addVectorPasses(OpPassManager &passes) {
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createSelectVector());
  functions.addPass(createAllocateVector());
  functions.addPass(createScheduleVector());
}

FailureOr<VectorCost> measureVectorOp(Operation *op) {
  std::optional<SmallVector<Sweep, 2>> sweeps = selectOrReport(op);
  if (!sweeps)
    return failure();
  VectorCost cost;
  for (Sweep &sweep : *sweeps) {
    std::optional<Allocation> allocation = allocateOrReport(std::move(sweep), op->getLoc());
    if (!allocation)
      return failure();
    cost = {std::max(cost.spills, allocation->spills), cost.cycles + allocation->cycles};
  }
  return cost;
}

} // namespace tilewright
