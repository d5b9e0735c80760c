#include "codegen/program/Threads.h"
#include "tilewright/codegen/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_SPLITTHREADS
#include "tilewright/codegen/Program.h.inc"

namespace {

using tensix::Thread;

bool isTensix(Operation *op) { return isa_and_present<tensix::TensixDialect>(op->getDialect()); }
bool isControlFlow(Operation *op) { return isa<scf::ForOp, scf::IfOp>(op); }

std::string nameOfCopy(StringRef name, Thread thread) { return (name + "." + stringifyThread(thread)).str(); }

/// The part of a function that one thread needs: its operations, and whatever computes or steers them.
class Slice {
public:
  Slice(func::FuncOp function, Thread thread) : function_(function), thread_(thread) {}

  LogicalResult find() {
    function_.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isControlFlow(op))
        return WalkResult::advance();
      if (isa<func::CallOp>(op) || (isTensix(op) && !isPure(op) && takesPart(op, thread_)))
        keep(op);
      return WalkResult::skip();
    });
    while (!pending_.empty())
      if (failed(keepSourcesOf(pending_.pop_back_val())))
        return failure();
    return success();
  }

  func::FuncOp copy(OpBuilder &builder) {
    auto copy = func::FuncOp::create(builder, function_.getLoc(), nameOfCopy(function_.getName(), thread_),
                                     function_.getFunctionType());
    copy.setVisibility(function_.getVisibility());
    copy->setAttr(kThreadAttribute, builder.getStringAttr(stringifyThread(thread_)));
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
    if (needsOperands(op, thread_))
      llvm::for_each(operands, [&](Value operand) { need(operand); });
    if (!isControlFlow(op))
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) { need(use->get()); });
  }

  LogicalResult keepSourcesOf(Value value) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      if (auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp()); loop && value != loop.getInductionVar())
        need(loop.getTiedLoopResult(argument));
      return success();
    }
    auto result = cast<OpResult>(value);
    Operation *op = result.getOwner();
    if (isTensix(op) && !takesPart(op, thread_))
      return op->emitOpError() << "gives a value that the " << stringifyThread(thread_)
                               << " thread needs but cannot compute";
    keep(op);
    if (isControlFlow(op))
      for (mlir::Region &region : op->getRegions())
        need(region.front().getTerminator()->getOperand(result.getResultNumber()));
    if (auto loop = dyn_cast<scf::ForOp>(op))
      need(loop.getInitArgs()[result.getResultNumber()]);
    return success();
  }

  /// The copies of those `values`, one for each result of `op`, whose result is needed.
  SmallVector<Value> copiesForResults(Operation *op, ValueRange values) {
    SmallVector<Value> copies;
    for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
      if (values_.contains(result))
        copies.push_back(copies_.lookup(value));
    return copies;
  }

  void mapForResults(Operation *op, ValueRange values, ValueRange copies) {
    auto next = copies.begin();
    for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
      if (values_.contains(result))
        copies_.map(value, *next++);
  }

  void copyBody(OpBuilder &builder, Block &body) {
    copyBlock(builder, body);
    Operation *yield = body.getTerminator();
    scf::YieldOp::create(builder, yield->getLoc(), copiesForResults(body.getParentOp(), yield->getOperands()));
  }

  Operation *copyLoop(OpBuilder &builder, scf::ForOp loop) {
    auto copyInside = [&](OpBuilder &inside, Location, Value counter, ValueRange carried) {
      copies_.map(loop.getInductionVar(), counter);
      mapForResults(loop, loop.getRegionIterArgs(), carried);
      copyBody(inside, *loop.getBody());
    };
    return scf::ForOp::create(builder, loop.getLoc(), copies_.lookup(loop.getLowerBound()),
                              copies_.lookup(loop.getUpperBound()), copies_.lookup(loop.getStep()),
                              copiesForResults(loop, loop.getInitArgs()), copyInside, loop.getUnsignedCmp());
  }

  Operation *copyBranch(OpBuilder &builder, scf::IfOp branch) {
    auto copyThen = [&](OpBuilder &inside, Location) { copyBody(inside, *branch.thenBlock()); };
    auto copyElse = [&](OpBuilder &inside, Location) { copyBody(inside, *branch.elseBlock()); };
    using Copier = function_ref<void(OpBuilder &, Location)>;
    return scf::IfOp::create(builder, branch.getLoc(), copies_.lookup(branch.getCondition()), copyThen,
                             branch.elseBlock() ? Copier(copyElse) : nullptr);
  }

  void copyBlock(OpBuilder &builder, Block &block) {
    for (Operation &op : block) {
      if (!ops_.contains(&op))
        continue;
      if (auto loop = dyn_cast<scf::ForOp>(op))
        mapForResults(loop, loop.getResults(), copyLoop(builder, loop)->getResults());
      else if (auto branch = dyn_cast<scf::IfOp>(op))
        mapForResults(branch, branch.getResults(), copyBranch(builder, branch)->getResults());
      else
        copyPlain(builder, op);
    }
  }

  void copyPlain(OpBuilder &builder, Operation &op) {
    Value unused = needsOperands(&op, thread_) ? Value() : arith::ConstantIntOp::create(builder, op.getLoc(), 0, 32);
    Operation *copy = builder.clone(op, copies_);
    if (unused)
      copy->setOperands(SmallVector<Value>(op.getNumOperands(), unused));
    if (auto call = dyn_cast<func::CallOp>(copy))
      call.setCallee(nameOfCopy(call.getCallee(), thread_));
  }

  func::FuncOp function_;
  Thread thread_;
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
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (failed(split(function)))
        return signalPassFailure();
  }

  static LogicalResult split(func::FuncOp function) {
    if (failed(checkSplittable(function)))
      return failure();
    OpBuilder builder(function);
    for (Thread thread : kThreads) {
      Slice slice(function, thread);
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
