#include "codegen/program/Pairs.h"
#include "codegen/program/Rounds.h"
#include "codegen/program/Threads.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/tt/Target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_SPLITTHREADS
#include "tilewright/codegen/Program.h.inc"

namespace {

using tensix::Thread;

bool isTensix(Operation *op) { return isa_and_present<tensix::TensixDialect>(op->getDialect()); }
bool isControlFlow(Operation *op) { return isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op); }

std::string nameOfCopy(StringRef name, Thread thread) { return (name + "." + stringifyThread(thread)).str(); }

/// The reader empties all of a kernel's FIFOs, also those that its own slice no longer declares.
void countFifos(func::FuncOp function) {
  uint32_t fifos = 0;
  function.walk([&](tensix::FifoOp fifo) { fifos = std::max(fifos, fifo.getNumber() + 1); });
  function.walk([&](func::CallOp) { fifos = tt::chipOf(function).fifos; });
  function.walk([&](tensix::BeginOp begin) { begin.setFifos(fifos); });
}

/// The part of a function that one thread needs: its operations, and whatever computes or steers them.
class Slice {
public:
  /// `alone` names the kernels that only the reader calls.
  Slice(func::FuncOp function, Thread thread, const llvm::StringSet<> &alone)
      : function_(function), thread_(thread), alone_(alone) {}

  LogicalResult find() {
    function_.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isControlFlow(op))
        return WalkResult::advance();
      auto call = dyn_cast<func::CallOp>(op);
      if (call ? thread_ == Thread::Reader || !alone_.contains(call.getCallee())
               : isTensix(op) && !isPure(op) && takesPart(op, thread_))
        keep(op);
      return WalkResult::skip();
    });
    while (!pending_.empty()) {
      Value value = pending_.pop_back_val();
      if (auto argument = dyn_cast<BlockArgument>(value))
        keepSourcesOf(argument);
      else if (failed(keepSourcesOf(cast<OpResult>(value))))
        return failure();
    }
    return success();
  }

  func::FuncOp copy(OpBuilder &builder) {
    auto copy = func::FuncOp::create(builder, function_.getLoc(), nameOfCopy(function_.getName(), thread_),
                                     function_.getFunctionType());
    copy.setVisibility(function_.getVisibility());
    copy->setAttr(tensix::kThreadAttribute, builder.getStringAttr(stringifyThread(thread_)));
    Block *entry = copy.addEntryBlock();
    copies_.map(function_.getArguments(), entry->getArguments());
    OpBuilder inside = OpBuilder::atBlockEnd(entry);
    copyBlock(inside, function_.front());
    func::ReturnOp::create(inside, function_.getLoc());
    return copy;
  }

private:
  void need(Value value) {
    if (values_.insert(value).second)
      pending_.push_back(value);
  }

  void keep(Operation *op) {
    if (op == function_ || !ops_.insert(op).second)
      return;
    keep(op->getParentOp());
    ValueRange operands = op->getOperands();
    if (auto loop = dyn_cast<scf::ForOp>(op))
      operands = operands.take_front(loop.getNumControlOperands());
    else if (auto loop = dyn_cast<scf::WhileOp>(op))
      operands = loop.getConditionOp()->getOperands().take_front();
    if (needsOperands(op, thread_))
      llvm::for_each(operands, [&](Value operand) { need(operand); });
    if (!isControlFlow(op))
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) { need(use->get()); });
  }

  void keepSourcesOf(BlockArgument argument) {
    Operation *op = argument.getOwner()->getParentOp();
    unsigned number = argument.getArgNumber();
    keep(op);
    if (auto loop = dyn_cast<scf::ForOp>(op); loop && argument != loop.getInductionVar()) {
      need(loop.getTiedLoopResult(argument));
    } else if (auto loop = dyn_cast<scf::WhileOp>(op); loop && argument.getOwner() == loop.getAfterBody()) {
      need(loop.getResult(number));
    } else if (loop) {
      need(loop.getInits()[number]);
      need(loop.getYieldOp().getOperand(number));
    }
  }

  LogicalResult keepSourcesOf(OpResult result) {
    Operation *op = result.getOwner();
    unsigned number = result.getResultNumber();
    if (isTensix(op) && !takesPart(op, thread_))
      return op->emitOpError() << "gives a value that the " << stringifyThread(thread_)
                               << " thread needs but cannot compute";
    keep(op);
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      need(loop.getConditionOp().getArgs()[number]);
    else if (isControlFlow(op))
      for (mlir::Region &region : op->getRegions())
        need(region.front().getTerminator()->getOperand(number));
    if (auto loop = dyn_cast<scf::ForOp>(op))
      need(loop.getInitArgs()[number]);
    return success();
  }

  /// The copies of those `values`, one for each of `keys`, whose key is needed.
  SmallVector<Value> copiesFor(ValueRange keys, ValueRange values) {
    SmallVector<Value> copies;
    for (auto [key, value] : llvm::zip_equal(keys, values))
      if (values_.contains(key))
        copies.push_back(copies_.lookup(value));
    return copies;
  }

  void mapFor(ValueRange keys, ValueRange values, ValueRange copies) {
    auto next = copies.begin();
    for (auto [key, value] : llvm::zip_equal(keys, values))
      if (values_.contains(key))
        copies_.map(value, *next++);
  }

  /// `receivers` are what the body yields to.
  void copyBody(OpBuilder &builder, Block &body, ValueRange receivers) {
    copyBlock(builder, body);
    Operation *yield = body.getTerminator();
    scf::YieldOp::create(builder, yield->getLoc(), copiesFor(receivers, yield->getOperands()));
  }

  Operation *copyLoop(OpBuilder &builder, scf::ForOp loop) {
    auto copyInside = [&](OpBuilder &inside, Location, Value counter, ValueRange carried) {
      copies_.map(loop.getInductionVar(), counter);
      mapFor(loop.getResults(), loop.getRegionIterArgs(), carried);
      copyBody(inside, *loop.getBody(), loop.getResults());
    };
    return scf::ForOp::create(builder, loop.getLoc(), copies_.lookup(loop.getLowerBound()),
                              copies_.lookup(loop.getUpperBound()), copies_.lookup(loop.getStep()),
                              copiesFor(loop.getResults(), loop.getInitArgs()), copyInside, loop.getUnsignedCmp());
  }

  Operation *copyLoop(OpBuilder &builder, scf::WhileOp loop) {
    auto copyBefore = [&](OpBuilder &inside, Location location, ValueRange carried) {
      mapFor(loop.getBeforeArguments(), loop.getBeforeArguments(), carried);
      copyBlock(inside, *loop.getBeforeBody());
      scf::ConditionOp condition = loop.getConditionOp();
      scf::ConditionOp::create(inside, location, copies_.lookup(condition.getCondition()),
                               copiesFor(loop.getResults(), condition.getArgs()));
    };
    auto copyAfter = [&](OpBuilder &inside, Location, ValueRange carried) {
      mapFor(loop.getResults(), loop.getAfterArguments(), carried);
      copyBody(inside, *loop.getAfterBody(), loop.getBeforeArguments());
    };
    SmallVector<Type> types;
    for (Value result : loop.getResults())
      if (values_.contains(result))
        types.push_back(result.getType());
    return scf::WhileOp::create(builder, loop.getLoc(), types, copiesFor(loop.getBeforeArguments(), loop.getInits()),
                                copyBefore, copyAfter);
  }

  Operation *copyBranch(OpBuilder &builder, scf::IfOp branch) {
    auto copyThen = [&](OpBuilder &inside, Location) { copyBody(inside, *branch.thenBlock(), branch.getResults()); };
    auto copyElse = [&](OpBuilder &inside, Location) { copyBody(inside, *branch.elseBlock(), branch.getResults()); };
    using Copier = function_ref<void(OpBuilder &, Location)>;
    return scf::IfOp::create(builder, branch.getLoc(), copies_.lookup(branch.getCondition()), copyThen,
                             branch.elseBlock() ? Copier(copyElse) : nullptr);
  }

  void copyBlock(OpBuilder &builder, Block &block) {
    for (Operation &op : block) {
      if (!ops_.contains(&op))
        continue;
      Operation *copy = llvm::TypeSwitch<Operation *, Operation *>(&op)
                            .Case<scf::ForOp, scf::WhileOp>([&](auto loop) { return copyLoop(builder, loop); })
                            .Case([&](scf::IfOp branch) { return copyBranch(builder, branch); })
                            .Default([&](Operation *plain) { return copyPlain(builder, *plain); });
      if (isControlFlow(&op))
        mapFor(op.getResults(), op.getResults(), copy->getResults());
    }
  }

  Operation *copyPlain(OpBuilder &builder, Operation &op) {
    Value unused = needsOperands(&op, thread_) ? Value() : arith::ConstantIntOp::create(builder, op.getLoc(), 0, 32);
    Operation *copy = builder.clone(op, copies_);
    if (unused)
      copy->setOperands(SmallVector<Value>(op.getNumOperands(), unused));
    if (auto call = dyn_cast<func::CallOp>(copy))
      call.setCallee(nameOfCopy(call.getCallee(), thread_));
    return copy;
  }

  func::FuncOp function_;
  Thread thread_;
  const llvm::StringSet<> &alone_;
  DenseSet<Operation *> ops_;
  DenseSet<Value> values_;
  SmallVector<Value> pending_;
  IRMapping copies_;
};

LogicalResult checkSplittable(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || function.getNumResults() != 0)
    return function.emitOpError("must have one block and no results");
  bool isMain = function.getName() == "main";
  WalkResult walk = function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
    if (isTensix(op))
      return WalkResult::skip();
    if (auto call = dyn_cast<func::CallOp>(op))
      return isMain && call.getCallee() != "main" ? WalkResult::advance()
                                                  : op->emitOpError("must be a call of a kernel from @main");
    if (isControlFlow(op) || (op->getNumRegions() == 0 && isMemoryEffectFree(op)))
      return WalkResult::advance();
    return op->emitOpError("cannot run on a worker");
  });
  return failure(walk.wasInterrupted());
}

struct SplitThreads : impl::SplitThreadsBase<SplitThreads> {
  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>("main");
    if (!main || main.getNumArguments() != 0) {
      emitError(getOperation().getLoc(), "a program needs a function @main without arguments");
      return signalPassFailure();
    }
    endLoopsAtFaults(main);
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    llvm::StringSet<> alone;
    for (func::FuncOp function : functions)
      if (!function.isExternal() && runsAlone(function.front()))
        alone.insert(function.getName());
    for (func::FuncOp function : functions)
      if (failed(split(function, alone)))
        return signalPassFailure();
  }

  static LogicalResult split(func::FuncOp function, const llvm::StringSet<> &alone) {
    if (failed(checkSplittable(function)))
      return failure();
    countFifos(function);
    markPairs(function);
    OpBuilder builder(function);
    for (Thread thread : kThreads) {
      if (thread != Thread::Reader && alone.contains(function.getName()))
        continue;
      Slice slice(function, thread, alone);
      if (failed(slice.find()))
        return failure();
      slice.copy(builder);
    }
    function.erase();
    return success();
  }
};

} // namespace
} // namespace tilewright
