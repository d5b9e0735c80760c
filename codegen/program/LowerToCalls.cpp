#include "codegen/device/Operands.h"
#include "codegen/program/Emit.h"
#include "codegen/program/Meetings.h"
#include "codegen/program/Threads.h"
#include "tilewright/binary/Exchange.h"
#include "tilewright/binary/Loops.h"
#include "tilewright/codegen/Check.h"
#include "tilewright/codegen/Program.h"
#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Control.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_LOWERTOCALLS
#include "tilewright/codegen/Program.h.inc"

namespace {

using namespace tensix;

constexpr bool same(auto here, auto onDevice) { return llvm::to_underlying(here) == llvm::to_underlying(onDevice); }
static_assert(same(tt::Format::F32, device::Format::F32) && same(tt::Format::BF16, device::Format::BF16) &&
              same(tt::Format::BFP8, device::Format::BFP8) && same(tt::Format::I32, device::Format::I32) &&
              same(tt::Format::BFP4, device::Format::BFP4));
static_assert(same(Space::L1, device::Space::L1) && same(Space::Dram, device::Space::Dram));
static_assert(same(Axis::Columns, device::Axis::Columns));
static_assert(same(Group::Second, MeshAxes::Second) && same(Group::Both, MeshAxes::Both));
static_assert(same(Pattern::Scatter, ExchangePattern::Scatter) && same(Pattern::Permute, ExchangePattern::Permute));
static_assert(same(LoadMode::Transposed, device::LoadMode::Transposed) && same(LoadMode::Row, device::LoadMode::Row));

/// Appends an operation's integer, enum and array attributes, in the order of their names. To the math
/// thread, windows are like any tiles.
void appendAttributes(OpBuilder &builder, Operation *op, Thread thread, SmallVectorImpl<Value> &arguments) {
  if (auto sweeps = op->getAttrOfType<DenseI32ArrayAttr>("sweeps"); sweeps && thread == Thread::Math)
    arguments.push_back(arith::ConstantIntOp::create(builder, op->getLoc(), windowsIn(sweeps), 32));
  for (StringAttr name : op->getName().getAttributeNames()) {
    auto value = op->getAttrOfType<IntegerAttr>(name);
    if (auto pack = dyn_cast<PackOp>(op); pack && name == pack.getRectifiesAttrName())
      value = builder.getI32IntegerAttr(static_cast<int32_t>(pack.getRectifies()));
    if (value)
      arguments.push_back(arith::ConstantOp::create(builder, op->getLoc(), value));
    if (auto array = op->getAttrOfType<DenseI32ArrayAttr>(name); array && thread != Thread::Math)
      for (int32_t number : array.asArrayRef())
        arguments.push_back(arith::ConstantIntOp::create(builder, op->getLoc(), number, 32));
  }
}

/// A routine takes the operation's operands and then its attributes. A FIFO is passed as its geometry.
SmallVector<Value> argumentsOf(OpBuilder &builder, Operation *op, Thread thread) {
  SmallVector<Value> arguments;
  for (Value operand : needsOperands(op, thread) ? ValueRange(op->getOperands()) : ValueRange()) {
    if (auto fifo = operand.getDefiningOp<FifoOp>())
      for (uint32_t value : {fifo.getNumber(), fifo.getAddress(), fifo.getStride(), fifo.getPages()})
        arguments.push_back(arith::ConstantIntOp::create(builder, op->getLoc(), value, 32));
    else
      arguments.push_back(operand);
  }
  appendAttributes(builder, op, thread, arguments);
  return arguments;
}

/// Loads a launch argument beside each use: a thousand of them, all live at once, would overflow the stack.
void reloadAtEachUse(ArgumentOp argument) {
  for (OpOperand &use : llvm::make_early_inc_range(argument->getUses()))
    use.set(OpBuilder(use.getOwner()).clone(*argument)->getResult(0));
  argument.erase();
}

struct LowerToCalls : impl::LowerToCallsBase<LowerToCalls> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, func::FuncDialect, LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    MeetingTables tables(symbols);
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (failed(lower(function, symbols, tables)))
        return signalPassFailure();
  }

  static func::CallOp call(OpBuilder &builder, Location location, SymbolTable &symbols, StringRef routine,
                           ValueRange arguments, TypeRange results) {
    if (!symbols.lookup(routine)) {
      auto declaration = func::FuncOp::create(location, routine, builder.getFunctionType(arguments, results));
      declaration.setPrivate();
      symbols.insert(declaration);
    }
    return func::CallOp::create(builder, location, routine, results, arguments);
  }

  static void lowerPairs(func::FuncOp function, Thread thread, SymbolTable &symbols) {
    MatmulOp upper;
    function.walk([&](MatmulOp op) {
      if (!upper) {
        upper = op.getPairs() ? op : nullptr;
        return;
      }
      OpBuilder builder(op);
      SmallVector<Value> arguments;
      if (needsOperands(op, thread))
        arguments.push_back(upper.getLeft());
      arguments.push_back(arith::ConstantIntOp::create(builder, op.getLoc(), upper.getSlot(), 32));
      llvm::append_range(arguments, argumentsOf(builder, op, thread));
      call(builder, op.getLoc(), symbols, (routineOf(op, thread) + "Pair").str(), arguments, {});
      std::exchange(upper, nullptr).erase();
      op.erase();
    });
  }

  /// Where regions may run more or less than once, the profile must be told which one does.
  static void markRegions(func::FuncOp main, SymbolTable &symbols) {
    SmallVector<func::CallOp> regions;
    main.walk([&](func::CallOp kernel) {
      if (regionOf(kernel, symbols))
        regions.push_back(kernel);
    });
    if (llvm::all_of(regions, [&](func::CallOp region) { return region->getParentOp() == main; }))
      return;
    auto mark = [&](Operation *before, uint32_t number) {
      OpBuilder builder(before);
      Value word = arith::ConstantIntOp::create(builder, before->getLoc(), static_cast<int32_t>(number), 32);
      call(builder, before->getLoc(), symbols, "markRegion", word, {});
    };
    for (auto [number, region] : llvm::enumerate(regions))
      mark(region, number);
    mark(main.front().getTerminator(), kNoRegion);
  }

  static void lowerRounds(func::FuncOp main, SymbolTable &symbols) {
    main.walk([&](DecideOp decision) {
      if (!decision->hasAttr(tt::kRoundsAttribute))
        return;
      OpBuilder builder(decision);
      Value chips = decision.getBase();
      decision->replaceAllUsesWith(call(builder, decision.getLoc(), symbols, kEndRoundRoutine, chips, chips.getType()));
      decision.erase();
    });
  }

  static LogicalResult lower(func::FuncOp function, SymbolTable &symbols, MeetingTables &tables) {
    std::optional<Thread> thread = threadOf(function);
    if (!thread)
      return function.emitOpError("belongs to no thread; run tensix-split-threads first");
    SmallVector<ArgumentOp> arguments;
    function.walk([&](ArgumentOp argument) { arguments.push_back(argument); });
    llvm::for_each(arguments, reloadAtEachUse);

    if (function.getName() == "main.reader") {
      markRegions(function, symbols);
      lowerRounds(function, symbols);
    }
    if (function.getName() == "main.reader" && function->getParentOp()->hasAttr(kWatchAttribute)) {
      OpBuilder builder(function.getBody());
      call(builder, function.getLoc(), symbols, "startWatch", {}, {});
    }

    function.walk([&](BeforePackOp region) {
      OpBuilder builder(region);
      call(builder, region.getLoc(), symbols, routineOf(region, *thread), {}, {});
      region->getBlock()->getOperations().splice(region->getIterator(), region.getBody().front().getOperations());
      call(builder, region.getLoc(), symbols, "leaveBeforePack", {}, {});
      region.erase();
    });

    for (AwaitExchangeOp await : llvm::to_vector(function.getOps<AwaitExchangeOp>())) {
      if (auto barrier = dyn_cast<BarrierOp>(await->getNextNode())) {
        OpBuilder builder(await);
        call(builder, barrier.getLoc(), symbols, "barrierAfterExchange", {}, {});
        await.erase();
        barrier.erase();
      }
    }

    lowerPairs(function, *thread, symbols);

    bool fetches = function.walk([](FetchOp) { return WalkResult::interrupt(); }).wasInterrupted();
    bool forwards =
        *thread == Thread::Writer && function.walk([](ForwardOp) { return WalkResult::interrupt(); }).wasInterrupted();
    WalkResult walk = function.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
      if (!isa_and_present<TensixDialect>(op->getDialect()) || isa<FifoOp, IssueOp>(op))
        return WalkResult::advance();
      StringRef routine = routineOf(op, *thread);
      if (routine.empty())
        return op->emitOpError() << "has no routine on the " << stringifyThread(*thread) << " thread";
      OpBuilder builder(op);
      if (forwards && isa<EndOp>(op))
        call(builder, op->getLoc(), symbols, "endForwarding", {}, {});
      auto meeting = dyn_cast<MeetOp>(op);
      SmallVector<Value> given = meeting ? tables.argumentsOf(builder, meeting) : argumentsOf(builder, op, *thread);
      op->replaceAllUsesWith(call(builder, op->getLoc(), symbols, routine, given, op->getResultTypes()));
      if (fetches && isa<BeginOp>(op))
        call(builder, op->getLoc(), symbols, "emptyFetchCache", {}, {});
      op->erase();
      return WalkResult::skip();
    });
    if (walk.wasInterrupted())
      return failure();
    function.walk([](FifoOp fifo) { fifo.erase(); });
    return success();
  }
};

} // namespace
} // namespace tilewright
