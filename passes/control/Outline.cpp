// A variable is like state that the segments feed each other, so the passes that follow lay it out alike in all of
// them.

#include "tilewright/passes/Control.h"
#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tilewright {
#define GEN_PASS_DEF_OUTLINESEGMENTS
#include "tilewright/passes/Control.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

Value flagOf(Value condition) { return condition.getDefiningOp<tensor::ExtractOp>().getTensor(); }

WalkResult check(Operation *op) {
  if ((isControlFlow(op) || isa<tensor::ExtractOp, tensor::EmptyOp>(op)) && !isCanonicalControl(op))
    return op->emitOpError("is not in the form that tt-outline-segments takes; tt-compile --emit=tt gives that");
  return WalkResult::advance();
}

/// A segment puts this value into that variable.
using Write = std::pair<Value, StringAttr>;

class Outliner {
public:
  explicit Outliner(func::FuncOp model) : model_(model), builder_(model) {
    model.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isControlFlow(op) && llvm::all_of(op->getOperands(), [&](Value operand) { return isConstant(operand); }))
        constants_.insert(op);
      return op == model || isControlFlow(op) ? WalkResult::advance() : WalkResult::skip();
    });
  }

  /// The last segment of the block writes what it yields to `variables`.
  void outline(Block &block, ArrayRef<StringAttr> variables) {
    SetVector<Operation *> run;
    for (Operation &op : block) {
      if (auto branch = dyn_cast<scf::IfOp>(op)) {
        endRun(run, &op, writesFor(flagOf(branch.getCondition())));
        outline(branch);
      } else if (auto loop = dyn_cast<LoopLikeOpInterface>(op); loop && isControlFlow(&op)) {
        SmallVector<StringAttr> carried = nameAnew(loop.getRegionIterArgs());
        endRun(run, &op, writesOf(loop.getInits(), carried));
        isa<scf::ForOp>(op) ? outline(cast<scf::ForOp>(op), carried) : outline(cast<scf::WhileOp>(op), carried);
      } else if (auto condition = dyn_cast<scf::ConditionOp>(op)) {
        SmallVector<Value> passed(condition.getArgs());
        passed.push_back(flagOf(condition.getCondition()));
        endRun(run, &op, writesFor(passed));
      } else if (isa<scf::YieldOp>(op)) {
        endRun(run, &op, writesOf(op.getOperands(), variables));
      } else if (isa<func::ReturnOp>(op)) {
        addSegment(run, op.getOperands(), op.getLoc()).setResAttrsAttr(model_.getResAttrsAttr());
      } else if (!isa<tensor::ExtractOp>(op) && !constants_.contains(&op)) {
        run.insert(&op);
      }
    }
  }

private:
  /// What depends on no input is made anew by each segment that needs it, so that weights stay weights.
  bool isConstant(Value value) const { return constants_.contains(value.getDefiningOp()); }

  StringAttr newVariable() { return builder_.getStringAttr("variable " + Twine(variables_++)); }

  SmallVector<StringAttr> nameAnew(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return names_[value] = newVariable(); });
  }

  void nameAlike(ValueRange values, ValueRange originals) {
    for (auto [value, original] : llvm::zip_equal(values, originals)) {
      StringAttr name = names_.lookup(original);
      names_[value] = name;
    }
  }

  SmallVector<Write> writesOf(ValueRange values, ArrayRef<StringAttr> variables) const {
    SmallVector<Write> writes;
    for (auto [value, variable] : llvm::zip_equal(values, variables))
      if (names_.lookup(value) != variable && !value.getDefiningOp<tensor::EmptyOp>())
        writes.emplace_back(value, variable);
    return writes;
  }

  /// Has each of `values` lie in some variable. A constant may have got one where this place has not come by.
  SmallVector<Write> writesFor(ValueRange values) {
    SmallVector<Write> writes;
    for (Value value : SetVector<Value>(llvm::from_range, values))
      if (isConstant(value) || !names_.contains(value))
        writes.emplace_back(value, names_[value] = newVariable());
    return writes;
  }

  /// Makes a segment of the ops before `end`, which does `writes` and leaves in variables what later ops read.
  void endRun(SetVector<Operation *> &run, Operation *end, SmallVector<Write> writes) {
    SmallVector<Value> made(isFirst_ ? ValueRange(model_.getArguments()) : ValueRange());
    for (Operation *op : run)
      llvm::append_range(made, op->getResults());
    for (Value value : made)
      if (!names_.contains(value) &&
          llvm::any_of(value.getUsers(), [&](Operation *user) { return user != end && !run.contains(user); }))
        writes.emplace_back(value, names_[value] = newVariable());
    if (!writes.empty() || isFirst_) {
      func::FuncOp segment = addSegment(run, llvm::to_vector(llvm::make_first_range(writes)), end->getLoc());
      for (auto [number, write] : llvm::enumerate(writes))
        segment.setResultAttrs(number, variablePort(model_, write.first, write.second, /*isWritten=*/true));
    }
    run.clear();
  }

  func::FuncOp addSegment(const SetVector<Operation *> &run, ValueRange results, Location location) {
    auto module = ModuleOp::create(builder_, location);
    module->setAttrs(model_->getParentOp()->getAttrDictionary());
    OpBuilder builder(module.getBodyRegion());
    auto segment = func::FuncOp::create(builder, model_.getLoc(), model_.getName(), builder.getFunctionType({}, {}));
    Block *body = segment.addEntryBlock();
    builder.setInsertionPointToEnd(body);
    IRMapping copies;
    SmallVector<DictionaryAttr> ports;
    if (std::exchange(isFirst_, false)) {
      segment->setDiscardableAttrs(model_->getDiscardableAttrDictionary());
      model_.getAllArgAttrs(ports);
      for (Value input : model_.getArguments())
        copies.map(input, body->addArgument(input.getType(), input.getLoc()));
    }

    DenseMap<StringAttr, Value> arguments;
    auto bring = [&](Value wanted) {
      for (SmallVector<Value> pending{wanted}; !pending.empty();) {
        Value value = pending.back();
        Operation *op = value.getDefiningOp();
        if (copies.contains(value)) {
          pending.pop_back();
        } else if (!isConstant(value)) {
          auto [argument, isNew] = arguments.try_emplace(names_.at(value));
          if (isNew) {
            argument->second = body->addArgument(value.getType(), value.getLoc());
            ports.push_back(variablePort(model_, value, argument->first, /*isWritten=*/false));
          }
          copies.map(value, argument->second);
        } else if (llvm::all_of(op->getOperands(), [&](Value operand) { return copies.contains(operand); })) {
          builder.clone(*op, copies);
        } else {
          llvm::append_range(pending, op->getOperands());
        }
      }
      return copies.lookup(wanted);
    };
    for (Operation *op : run) {
      llvm::for_each(op->getOperands(), bring);
      builder.clone(*op, copies);
    }
    func::ReturnOp::create(builder, location, llvm::map_to_vector(results, bring));
    segment.setFunctionType(builder.getFunctionType(body->getArgumentTypes(), results.getTypes()));
    segment.setAllArgAttrs(ports);
    return segment;
  }

  Value word(int64_t value, Location location) { return arith::ConstantIntOp::create(builder_, location, value, 32); }

  Value decide(Value condition, Location location) {
    Value zero = word(0, location);
    auto decision = tensix::DecideOp::create(builder_, location, zero.getType(), tensix::Space::Dram, zero);
    decision->setAttr(kFlagAttribute, names_.at(flagOf(condition)));
    return arith::CmpIOp::create(builder_, location, arith::CmpIPredicate::ne, decision, zero);
  }

  void outlineInto(Block *target, Block &block, ArrayRef<StringAttr> variables) {
    OpBuilder::InsertionGuard restore(builder_);
    builder_.setInsertionPointToStart(target);
    outline(block, variables);
  }

  void outline(scf::IfOp branch) {
    Value condition = decide(branch.getCondition(), branch.getLoc());
    auto made = scf::IfOp::create(builder_, branch.getLoc(), condition, /*withElseRegion=*/true);
    SmallVector<StringAttr> results = nameAnew(branch.getResults());
    outlineInto(made.thenBlock(), *branch.thenBlock(), results);
    if (branch.elseBlock())
      outlineInto(made.elseBlock(), *branch.elseBlock(), results);
  }

  void outline(scf::ForOp loop, ArrayRef<StringAttr> carried) {
    Location location = loop.getLoc();
    auto rounds = static_cast<int64_t>(loop.getStaticTripCount()->getLimitedValue(INT32_MAX));
    Value first = word(0, location), end = word(rounds, location), step = word(1, location);
    outlineInto(scf::ForOp::create(builder_, location, first, end, step).getBody(), *loop.getBody(), carried);
    nameAlike(loop.getResults(), loop.getRegionIterArgs());
  }

  void outline(scf::WhileOp loop, ArrayRef<StringAttr> carried) {
    Location location = loop.getLoc();
    auto made = scf::WhileOp::create(builder_, location, TypeRange(), ValueRange());
    OpBuilder::InsertionGuard restore(builder_);
    builder_.createBlock(&made.getBefore());
    outline(*loop.getBeforeBody(), {});
    scf::ConditionOp condition = loop.getConditionOp();
    scf::ConditionOp::create(builder_, location, decide(condition.getCondition(), location), ValueRange());
    nameAlike(loop.getAfterArguments(), condition.getArgs());
    nameAlike(loop.getResults(), condition.getArgs());
    builder_.createBlock(&made.getAfter());
    outline(*loop.getAfterBody(), carried);
    scf::YieldOp::create(builder_, location);
  }

  func::FuncOp model_;
  OpBuilder builder_;
  DenseSet<Operation *> constants_;
  DenseMap<Value, StringAttr> names_;
  int64_t variables_ = 0;
  bool isFirst_ = true;
};

struct OutlineSegmentsPass : impl::OutlineSegmentsBase<OutlineSegmentsPass> {
  static LogicalResult outline(ModuleOp module) {
    func::FuncOp model = *module.getOps<func::FuncOp>().begin();
    if (!llvm::hasSingleElement(*module.getBody()) || !model.getBody().hasOneBlock())
      return emitError(model.getLoc(), "a model with control flow must be one function of one block");
    if (model->hasAttr(kPerChipAttribute))
      return emitError(model.getLoc(), "a function that is marked tt.per_chip cannot branch or loop, since its chips "
                                       "could disagree");
    if (model.walk(check).wasInterrupted())
      return failure();
    Outliner(model).outline(model.front(), {});
    model.erase();
    return success();
  }

  void runOnOperation() override {
    if (hasControlFlow(getOperation()) && failed(outline(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::tt
