#include "codegen/vector/Emit.h"
#include "codegen/vector/Norms.h"
#include "codegen/vector/Sort.h"
#include "tilewright/codegen/Vector.h"
#include "tilewright/tensix/KernelOps.h"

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

std::optional<SmallVector<Sweep, 2>> selectOrReport(Operation *op, bool reportsErrors = true) {
  if (auto product = dyn_cast<tensix::ProductOp>(op))
    return spreadDiagonals(product);
  if (auto norm = dyn_cast<tensix::NormOp>(op))
    return selectNorms(norm);
  Operation *unsupported = nullptr;
  std::optional<SmallVector<Sweep, 2>> sweeps = selectSweeps(op, unsupported);
  if (!sweeps && reportsErrors)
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
    SmallVector<Operation *> ops =
        collect<tensix::MapOp, tensix::ReduceOp, tensix::NormOp, tensix::ProductOp>(getOperation());
    // Backwards, so that a map can still see the reduction before it.
    for (Operation *op : llvm::reverse(ops)) {
      std::optional<SmallVector<Sweep, 2>> sweeps = selectOrReport(op);
      if (!sweeps)
        return signalPassFailure();
      OpBuilder builder(op);
      for (const Sweep &sweep : *sweeps)
        sweep.write(builder, op->getLoc());
      if (auto product = dyn_cast<tensix::ProductOp>(op))
        finishProduct(builder, product);
      op->erase();
    }
    for (Operation *op : collect<tensix::TopKOp>(getOperation())) {
      OpBuilder builder(op);
      sortingNetworkOf(cast<tensix::TopKOp>(op)).write(builder, op->getLoc());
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

/// Whether `other` is a repeat that can run on the setup of `repeat`, and leaves it as it was.
bool sharesSetup(const Repeat &repeat, Operation *other) {
  auto op = dyn_cast<tensix::RepeatOp>(other);
  if (!op || op.getRow() || op.getColumn() || repeat.row || repeat.column)
    return false;
  Repeat twin = Repeat::read(op);
  auto isSame = [](Instruction a, Instruction b) { return a == b && !a.scalar; };
  return !repeat.levels.empty() && !twin.levels.empty() && repeat.levels.back().step == twin.levels.back().step &&
         llvm::equal(repeat.setup, twin.setup, isSame);
}

/// The outermost loop around `op` in which every op is harmless, or else `op`.
Operation *outermostLoop(Operation *op, function_ref<bool(Operation *)> isHarmless) {
  Operation *found = op;
  for (auto loop = op->getParentOfType<scf::ForOp>(); loop; loop = loop->getParentOfType<scf::ForOp>()) {
    WalkResult walk = loop.walk<WalkOrder::PreOrder>([&](Operation *inner) {
      if (!isHarmless(inner))
        return WalkResult::interrupt();
      return isa<tensix::RepeatOp>(inner) ? WalkResult::skip() : WalkResult::advance();
    });
    if (walk.wasInterrupted())
      break;
    found = loop;
  }
  return found;
}

/// Before which ops a repeat's setup and recording go. A null setup is one that an earlier repeat has made.
struct Preparation {
  Operation *setup = nullptr, *recording = nullptr;
};

Preparation prepare(tensix::RepeatOp op, llvm::SmallPtrSetImpl<Operation *> &preparedLoops) {
  Repeat repeat = Repeat::read(op);
  // Another thread may use the registers between two sections of Dst.
  bool isShared = llvm::any_of(op->getParentOfType<func::FuncOp>().getOps<tensix::BeginOp>(),
                               [](tensix::BeginOp begin) { return begin.getSharesVector(); });
  Operation *setup = outermostLoop(op, [&](Operation *other) {
    if (isa<tensix::CommitDstOp>(other))
      return !isShared;
    return !isa<tensix::RepeatOp, tensix::DiagonalProductOp, tensix::IssueOp, tensix::IssueWordOp>(other) ||
           sharesSetup(repeat, other);
  });
  Operation *recording = outermostLoop(op, [&](Operation *other) {
    return other == op || isa<arith::ArithDialect, scf::SCFDialect>(other->getDialect()) ||
           isa<tensix::LoadOp, tensix::WindowLoadOp, tensix::AcquireDstOp, tensix::CommitDstOp>(other);
  });
  Operation *previous = previousEffect(op);
  bool isMade = !preparedLoops.insert(setup).second || (previous && sharesSetup(repeat, previous));
  return {isMade ? nullptr : setup, recording};
}

struct ScheduleVector : impl::ScheduleVectorBase<ScheduleVector> {
  void runOnOperation() override {
    SmallVector<Operation *> ops = collect<tensix::RepeatOp, tensix::DiagonalProductOp>(getOperation());
    llvm::SmallPtrSet<Operation *, 4> preparedLoops;
    auto preparations = llvm::map_to_vector(ops, [&](Operation *op) {
      return isa<tensix::RepeatOp>(op) ? prepare(cast<tensix::RepeatOp>(op), preparedLoops) : Preparation{};
    });
    bool entered = false;
    for (auto [index, op, preparation] : llvm::enumerate(ops, preparations)) {
      Emitter emitter(op);
      if (!entered)
        emitter.enter();
      if (isa<tensix::RepeatOp>(op)) {
        Repeat repeat = Repeat::read(cast<tensix::RepeatOp>(op));
        if (preparation.setup)
          Emitter(preparation.setup).setUp(repeat);
        if (preparation.recording != op)
          Emitter(preparation.recording).recordStart(repeat);
        emitter.repeat(repeat, preparation.recording != op);
      } else {
        emitProduct(emitter, cast<tensix::DiagonalProductOp>(op));
      }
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

FailureOr<VectorCost> measureVectorOp(Operation *op, bool reportsErrors) {
  std::optional<SmallVector<Sweep, 2>> sweeps = selectOrReport(op, reportsErrors);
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
