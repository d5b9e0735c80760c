#include "codegen/check/Bytecode.h"

#include "tilewright/tensix/MeshOps.h"
#include "tilewright/tt/Primitives.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilewright::check {
namespace {

using namespace tensix;

std::optional<Code> arithmeticOf(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Code>>(op)
      .Case([](arith::AddIOp) { return Code::Add; })
      .Case([](arith::SubIOp) { return Code::Subtract; })
      .Case([](arith::MulIOp) { return Code::Multiply; })
      .Case([](arith::DivUIOp) { return Code::Divide; })
      .Case([](arith::RemUIOp) { return Code::Remainder; })
      .Case([](arith::DivSIOp) { return Code::DivideSigned; })
      .Case([](arith::RemSIOp) { return Code::RemainderSigned; })
      .Case([](arith::MinSIOp) { return Code::Minimum; })
      .Case([](arith::MaxSIOp) { return Code::Maximum; })
      .Case([](arith::MinUIOp) { return Code::MinimumUnsigned; })
      .Case([](arith::MaxUIOp) { return Code::MaximumUnsigned; })
      .Case([](arith::AndIOp) { return Code::And; })
      .Case([](arith::OrIOp) { return Code::Or; })
      .Case([](arith::XOrIOp) { return Code::Xor; })
      .Case([](arith::ShLIOp) { return Code::ShiftLeft; })
      .Case([](arith::ShRUIOp) { return Code::ShiftRight; })
      .Case([](arith::ShRSIOp) { return Code::ShiftRightSigned; })
      .Default(std::nullopt);
}

/// Also says whether the operands change places.
std::pair<Code, bool> comparisonOf(arith::CmpIPredicate predicate) {
  using enum Code;
  constexpr std::pair<Code, bool> kInOrder[] = {
      {Equal, false},       {Unequal, false},           {Less, false},         {LessOrEqual, false},
      {Less, true},         {LessOrEqual, true},        {LessUnsigned, false}, {LessOrEqualUnsigned, false},
      {LessUnsigned, true}, {LessOrEqualUnsigned, true}};
  return kInOrder[static_cast<size_t>(predicate)];
}

std::optional<Code> synchronisationOf(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Code>>(op)
      .Case([](ReserveOp) { return Code::Reserve; })
      .Case([](PushOp) { return Code::Push; })
      .Case([](FrontOp) { return Code::Front; })
      .Case([](PopOp) { return Code::Pop; })
      .Case([](SendOp) { return Code::Send; })
      .Case([](ReceiveOp) { return Code::Receive; })
      .Case([](ForwardOp) { return Code::Forward; })
      .Case([](AcquireDstOp) { return Code::Acquire; })
      .Case([](CommitDstOp) { return Code::Commit; })
      .Case([](ReleaseDstOp) { return Code::Release; })
      .Case([](BeginOp) { return Code::Begin; })
      .Case([](EndOp) { return Code::End; })
      .Case([](BarrierOp) { return Code::Barrier; })
      .Case([](MeetOp) { return Code::Meet; })
      .Case([](PrefetchOp) { return Code::Prefetch; })
      .Case([](AwaitPrefetchOp) { return Code::AwaitPrefetch; })
      .Case([](EndPreparationOp) { return Code::EndPreparation; })
      .Case([](ExchangeOp) { return Code::Exchange; })
      .Case([](AwaitExchangeOp) { return Code::AwaitExchange; })
      .Default(std::nullopt);
}

bool isControlFlow(Operation *op) { return isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op); }

/// Null unless `condition` only compares the answer of a decision with 0.
DecideOp decisionBehind(Value condition) {
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  return comparison && matchPattern(comparison.getRhs(), m_Zero()) ? comparison.getLhs().getDefiningOp<DecideOp>()
                                                                   : nullptr;
}

/// Whether a branch holds all that its kernel does, so that leaving it out leaves an empty kernel.
bool isWholeKernel(scf::IfOp branch) {
  Operation *before = branch->getPrevNode();
  while (before && (isa<DecideOp>(before) || isMemoryEffectFree(before)))
    before = before->getPrevNode();
  return isa_and_present<BeginOp>(before) && isa<EndOp>(branch->getNextNode()) && !branch.elseBlock();
}

bool liesInKernel(Operation *op) {
  for (; !isa<func::FuncOp>(op); op = op->getParentOp())
    for (Operation *before = op->getPrevNode(); before && !isa<EndOp, func::CallOp>(before);
         before = before->getPrevNode())
      if (isa<BeginOp>(before))
        return true;
  return false;
}

/// Whether all rounds of a loop of kernels are alike, and there is at least one.
bool onlyRepeats(scf::ForOp loop) {
  std::optional<APInt> rounds = loop.getStaticTripCount();
  return rounds && rounds->ugt(1) && loop.getInductionVar().use_empty() && loop.getNumResults() == 0 &&
         loop.walk([](func::CallOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Whether a value is only data to its user.
bool isPayload(OpOperand &use) {
  Operation *user = use.getOwner();
  if (!isa<func::FuncOp, BeforePackOp>(user->getParentOp()) && !isControlFlow(user->getParentOp()))
    return true;
  if (isa<FillOp>(user))
    return use.getOperandNumber() == 1;
  if (isa<CheckIndexOp>(user))
    return use.getOperandNumber() != 1;
  return isa<ClearPaddingOp>(user) ? use.getOperandNumber() != 0 : isa<IssueWordOp, RouteOp, FaultOp>(user);
}

class Compiler {
public:
  explicit Compiler(Bytecode &program) : program_(program) {}

  LogicalResult compile(ModuleOp module) {
    auto main = module.lookupSymbol<func::FuncOp>("main");
    if (!main || main.isExternal() || main.getNumArguments() != 0)
      return emitError(module.getLoc(), "a program needs a function @main without arguments");
    // No two kernels run at once, so they share their registers.
    for (func::FuncOp function : module.getOps<func::FuncOp>()) {
      next_ = 1;
      if (function != main && !function.isExternal())
        compileFunction(function, Code::Return);
    }
    next_ = static_cast<Register>(program_.registers);
    program_.entry = program_.code.size();
    compileFunction(main, Code::Finish);
    return failure(hasFailed_);
  }

private:
  /// Where a value lives, and within how many loops it changes.
  struct Home {
    Register value = 0;
    std::optional<Register> origin;
    size_t depth = 0;
  };

  Register fresh() {
    program_.registers = std::max<size_t>(program_.registers, next_ + 1);
    return next_++;
  }
  Register freshRange() { return static_cast<Register>(program_.ranges++); }

  Register constant(uint32_t value) {
    auto [entry, isNew] = constants_.try_emplace(value, ~static_cast<Register>(program_.constants.size()));
    if (isNew)
      program_.constants.push_back(value);
    return entry->second;
  }

  size_t depth() const { return levels_.size() - 1; }
  int32_t here() const { return static_cast<int32_t>(levels_.back().size()); }
  void emit(Instruction instruction) { levels_.back().push_back(instruction); }
  void aimHere(int32_t jump) { levels_.back()[jump].distance = here() - jump; }

  Site &emitSite(Code code, Operation *op, Register result = 0) {
    emit({code, result, 0, 0, static_cast<int32_t>(program_.sites.size())});
    return program_.sites.emplace_back(Site{op});
  }
  void giveUp(Operation *op) { emitSite(Code::GiveUp, op); }

  bool isNeeded(Value value) const { return needed_.contains(value); }
  bool isVague(Value value) const { return value && vague_.contains(value); }

  const Home &homeOf(Value value, Operation *user) {
    if (isVague(value) || !homes_.contains(value)) {
      giveUp(user);
      return unknown_;
    }
    return homes_.find(value)->second;
  }
  Register registerOf(Value value, Operation *user) { return homeOf(value, user).value; }
  Register originOf(Value value) { return homes_.lookup(value).origin.value_or(constant(kNoOrigin)); }

  Register rangeOf(Value value, Operation *user) {
    if (isVague(value))
      return homes_.lookup(value).value;
    return lift(registerOf(value, user));
  }
  Register lift(Register exact) {
    Register range = freshRange();
    emit({Code::Lift, range, exact});
    return range;
  }

  /// A value that control flow assigns. Those of loops are mostly counters, and have an origin only if they start so.
  void addVariable(Value value, bool hasOrigin) {
    homes_[value] =
        isVague(value) ? Home{freshRange()} : Home{fresh(), hasOrigin ? std::optional(fresh()) : std::nullopt, depth()};
  }

  void assign(const Home &to, Value from, Operation *user) {
    emit({Code::Move, to.value, registerOf(from, user)});
    if (to.origin)
      emit({Code::Move, *to.origin, originOf(from)});
    else if (std::optional<Register> origin = homes_.lookup(from).origin)
      requirePlain(*origin, user);
  }

  void assignAll(ValueRange targets, ValueRange sources, Operation *user) {
    SmallVector<Instruction> late;
    for (auto [target, source] : llvm::zip_equal(targets, sources)) {
      if (!isNeeded(target))
        continue;
      Home home = homes_.lookup(target);
      if (isVague(target)) {
        emit({Code::OnRanges, home.value, rangeOf(source, user), 0, static_cast<int32_t>(Code::Move)});
        continue;
      }
      // A later source may be this very target.
      Home first = sources.size() == 1 ? home : Home{fresh(), home.origin ? std::optional(fresh()) : std::nullopt};
      assign(first, source, user);
      if (first.value != home.value)
        late.push_back({Code::Move, home.value, first.value});
      if (first.origin != home.origin)
        late.push_back({Code::Move, *home.origin, *first.origin});
    }
    llvm::append_range(levels_.back(), late);
  }

  void requirePlain(Register origin, Operation *op) {
    emitSite(Code::RequirePlain, op);
    levels_.back().back().left = origin;
  }

  /// Finds the values that steer anything, and those that depend on data.
  void analyse(func::FuncOp function) {
    SmallVector<Value> pending;
    auto need = [&](Value value) {
      if (needed_.insert(value).second)
        pending.push_back(value);
    };
    function.getBody().walk([&](Operation *op) {
      bool isYield = isa<scf::YieldOp>(op) && isa<scf::IfOp>(op->getParentOp());
      for (OpOperand &use : op->getOpOperands()) {
        if (isVague(use.get()) && (isYield || isa<arith::ArithDialect>(op->getDialect())))
          vague_.insert(isYield ? op->getParentOp()->getResult(use.getOperandNumber()) : op->getResult(0));
        if (!isYield && !isPayload(use) &&
            (isa<BufferOp>(op) || op->hasTrait<OpTrait::IsTerminator>() || !isMemoryEffectFree(op)))
          need(use.get());
      }
      if (isa<FetchOp, PeekOp, CheckIndexOp, ChipOp, DecideOp>(op))
        vague_.insert(op->getResult(0));
    });
    while (!pending.empty()) {
      auto result = dyn_cast<OpResult>(pending.pop_back_val());
      if (!result || isa<CheckIndexOp>(result.getOwner()))
        continue;
      llvm::for_each(result.getOwner()->getOperands(), need);
      if (auto branch = dyn_cast<scf::IfOp>(result.getOwner()))
        for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
          need(yield.getOperand(result.getResultNumber()));
    }
  }

  void compileFunction(func::FuncOp function, Code last) {
    analyse(function);
    levels_.assign(1, {});
    for (Value argument : function.getArguments())
      addVariable(argument, /*hasOrigin=*/true);
    if (!function.getBody().hasOneBlock())
      giveUp(function);
    compileBlock(function.front());
    emitSite(last, function.front().getTerminator());
    entries_[function.getName()] = {function, program_.code.size()};
    llvm::append_range(program_.code, levels_.back());
  }

  void compileBlock(Block &block) {
    std::optional<int32_t> begin;
    for (Operation &op : block.without_terminator()) {
      compileOp(&op);
      if (isa<BeginOp>(op) && !begin)
        begin = here() - 1;
      else if (isa<EndOp>(op) && begin)
        describeKernel(*std::exchange(begin, std::nullopt), &op);
      else if (isa<BeginOp, EndOp>(op))
        reportUnpaired(&op);
    }
    if (begin)
      reportUnpaired(program_.sites[levels_.back()[*begin].distance].op);
  }

  void reportUnpaired(Operation *op) {
    if (!std::exchange(hasFailed_, true))
      op->emitOpError("is not one of a pair of tensix.begin and tensix.end in one block");
  }

  void describeKernel(int32_t begin, Operation *end) {
    Site &site = program_.sites[levels_.back()[begin].distance];
    site.length = here() - 1 - begin;
    auto isInside = [&](Operation *op) {
      op = op ? end->getBlock()->findAncestorOpInBlock(*op) : nullptr;
      return op && site.op->isBeforeInBlock(op) && op->isBeforeInBlock(end);
    };
    SetVector<Value> inputs;
    for (Operation *op = site.op; op != end; op = op->getNextNode())
      op->walk([&](Operation *user) {
        for (Value value : user->getOperands())
          if (isNeeded(value) && homes_.contains(value) &&
              !isInside(isa<OpResult>(value) ? value.getDefiningOp() : value.getParentBlock()->getParentOp()))
            inputs.insert(value);
        // The run of a kernel that reaches outside itself stands for no other.
        if (isa<BufferOp, ArgumentOp, func::CallOp>(user) ||
            llvm::any_of(user->getUsers(), [&](Operation *later) { return !isInside(later); }))
          site.isVague = true;
      });
    for (Value input : inputs) {
      site.isVague |= isVague(input);
      if (!isVague(input) && (homes_[input].value > 0 || homes_[input].origin))
        site.inputs.emplace_back(homes_[input].value, originOf(input));
    }
  }

  void compileOp(Operation *op) {
    bool isUnused = llvm::none_of(op->getResults(), [&](Value result) { return isNeeded(result); });
    if (isUnused && !isa<BufferOp>(op) && isMemoryEffectFree(op))
      return;
    TypeSwitch<Operation *>(op)
        .Case<scf::ForOp, scf::WhileOp, scf::IfOp, func::CallOp, BufferOp, arith::SelectOp>(
            [&](auto known) { compile(known); })
        .Case([&](WorkerOp worker) { homes_[worker] = {}; })
        .Case([&](WorkerByBankOp worker) {
          // A program must hold under any numbering; this one shares no worker's own number.
          Register next = (homes_[worker] = {fresh()}).value;
          levels_[0].push_back({Code::Add, next, 0, constant(1)});
          levels_[0].push_back({Code::Remainder, next, next, constant(tt::workersOf(worker))});
        })
        .Case([&](ArgumentOp argument) { homes_[argument] = {constant(0), constant(originFor(argument))}; })
        .Case([&](CheckIndexOp check) {
          emit({Code::Below, (homes_[check] = {freshRange()}).value, registerOf(check.getBound(), op)});
        })
        // The preparation is followed, and then a launch that comes after it.
        .Case([&](IsUnpreparedOp question) { homes_[question] = {constant(1)}; })
        .Case([&](BeforePackOp region) {
          for (Operation &inner : region.getBody().front())
            compileOp(&inner);
        })
        .Case([&](ChipOp chip) { homes_[chip] = {freshRange()}; })
        .Case([&](DecideOp decision) {
          Site &site = emitSite(liesInKernel(op) ? Code::Access : Code::Decide, op);
          site.remote = {decision.getSpace(), tt::Format::BF16};
          site.tileBytes = tileBytesOf(tt::Format::BF16);
          site.elementBytes = elementBytesOf(tt::Format::BF16);
          site.firstOrigin = constant(kNoOrigin);
          site.secondOrigin = originOf(decision.getBase());
          site.registers.assign(Site::kParts, constant(0));
          site.registers[Site::kBase] = registerOf(decision.getBase(), op);
          homes_[decision] = {freshRange()};
        })
        .Case<FifoOp, IssueOp, IssueWordOp, RouteOp, WaypointOp, FaultOp>([](Operation *) {})
        .Default([&](Operation *) { compileOther(op); });
  }

  void compileOther(Operation *op) {
    if (APInt value; matchPattern(op, m_ConstantInt(&value)) && value.getBitWidth() <= 32)
      homes_[op->getResult(0)] = {constant(value.getZExtValue())};
    else if (isa<arith::ArithDialect>(op->getDialect()))
      compileArithmetic(op);
    else if (std::optional<Code> code = synchronisationOf(op))
      compileSynchronisation(*code, op);
    else if (Uses uses = usesOf(op); !uses.empty())
      compileAccess(op, uses);
    else
      giveUp(op);
  }

  void compileArithmetic(Operation *op) {
    Value result = op->getResult(0);
    std::optional<Code> code = isa<arith::ExtUIOp>(op) ? Code::Move : arithmeticOf(op);
    bool isSwapped = false;
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      std::tie(code, isSwapped) = comparisonOf(comparison.getPredicate());
    // Registers hold a truth value as 0 or 1, which only logic keeps so.
    bool isLogic = isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::ExtUIOp>(op);
    if (!code || !(op->getOperand(0).getType().isInteger(32) || isLogic)) {
      homes_[result] = {isVague(result) ? freshRange() : fresh()};
      return giveUp(op);
    }
    Value first = op->getOperands().front(), second = op->getOperands().back();
    if (isSwapped)
      std::swap(first, second);
    Home home = isVague(result) ? Home{freshRange(), std::nullopt, depth()} : Home{fresh()};
    Home left = isVague(result) ? homes_.lookup(first) : homeOf(first, op);
    Home right = isVague(result) ? homes_.lookup(second) : homeOf(second, op);
    if (isVague(result)) {
      Register leftRange = rangeOf(first, op), rightRange = rangeOf(second, op);
      emit({Code::OnRanges, home.value, leftRange, rightRange, static_cast<int32_t>(*code)});
    } else {
      // It goes before the loops in which it does not change.
      home.depth = std::max(left.depth, right.depth);
      levels_[home.depth].push_back({*code, home.value, left.value, right.value});
    }
    if (*code == Code::Add && left.origin && right.origin)
      levels_[home.depth].push_back({Code::Maximum, home.origin.emplace(fresh()), *left.origin, *right.origin});
    else if (*code == Code::Add)
      home.origin = left.origin ? left.origin : right.origin;
    else if (*code == Code::Subtract)
      home.origin = left.origin;
    for (std::optional<Register> lost : {*code == Code::Subtract ? std::nullopt : left.origin, right.origin})
      if (lost && *code != Code::Add)
        requirePlain(*lost, op);
    homes_[result] = home;
  }

  void compile(arith::SelectOp select) {
    addVariable(select, /*hasOrigin=*/true);
    Home home = homes_[select];
    if (isVague(select)) {
      Register left = rangeOf(select.getTrueValue(), select), right = rangeOf(select.getFalseValue(), select);
      if (originOf(select.getTrueValue()) != constant(kNoOrigin) ||
          originOf(select.getFalseValue()) != constant(kNoOrigin))
        giveUp(select);
      return emit({Code::OnRanges, home.value, left, right, static_cast<int32_t>(Code::MoveIf)});
    }
    Register condition = registerOf(select.getCondition(), select);
    assign(home, select.getFalseValue(), select);
    emit({Code::MoveIf, home.value, condition, registerOf(select.getTrueValue(), select)});
    emit({Code::MoveIf, *home.origin, condition, originOf(select.getTrueValue())});
  }

  /// A branch on data that only moves bytes changes no wait, so both of its sides count as what may happen.
  bool compileBothSides(scf::IfOp branch) {
    auto steers = [](Operation *op) {
      bool isBound = synchronisationOf(op) || usesOf(op).slots || isa<func::CallOp, BufferOp>(op);
      return isBound ? WalkResult::interrupt() : WalkResult::advance();
    };
    if (llvm::any_of(branch.getResults(), [&](Value result) { return isNeeded(result); }) ||
        branch->walk(steers).wasInterrupted())
      return false;
    llvm::SaveAndRestore uncertain(isUncertain_, true);
    for (mlir::Region &side : branch->getRegions())
      for (Block &block : side)
        compileBlock(block);
    return true;
  }

  /// All workers take the same side of a branch on a decision, so the check takes one after the other.
  bool compileDecided(scf::IfOp branch) {
    if (!decisionBehind(branch.getCondition()) || branch.getNumResults() != 0)
      return false;
    if (liesInKernel(branch)) {
      if (isWholeKernel(branch))
        compileBlock(*branch.thenBlock());
      return isWholeKernel(branch);
    }
    emitSite(Code::Fork, branch);
    compileBlock(*branch.thenBlock());
    if (branch.elseBlock()) {
      emitSite(Code::Otherwise, branch);
      compileBlock(*branch.elseBlock());
    }
    emitSite(Code::Join, branch);
    return true;
  }

  /// Of rounds that are alike, each leaves memory as the first does. So the second shows all that one can do to the
  /// next, and the loops within it have shown that already.
  void compileAlikeRounds(function_ref<void()> round) {
    round();
    if (llvm::SaveAndRestore again(isRepeating_, true); !again.get())
      round();
  }

  bool compileDecided(scf::WhileOp loop) {
    if (!decisionBehind(loop.getConditionOp().getCondition()) || loop.getNumOperands() + loop.getNumResults() != 0 ||
        liesInKernel(loop))
      return false;
    emitSite(Code::FirstRound, loop);
    compileBlock(*loop.getBeforeBody());
    emitSite(Code::Fork, loop);
    compileAlikeRounds([&] {
      compileBlock(*loop.getAfterBody());
      emitSite(Code::NextRound, loop);
      compileBlock(*loop.getBeforeBody());
    });
    emitSite(Code::Join, loop);
    return true;
  }

  void compile(scf::IfOp branch) {
    if (compileDecided(branch))
      return;
    if (isVague(branch.getCondition()) && compileBothSides(branch))
      return;
    for (Value result : branch.getResults())
      addVariable(result, /*hasOrigin=*/true);
    Register condition = registerOf(branch.getCondition(), branch);
    int32_t jump = here();
    emit({Code::JumpUnless, 0, condition});
    compileBlock(*branch.thenBlock());
    assignAll(branch.getResults(), branch.thenYield().getOperands(), branch);
    if (branch.elseBlock()) {
      emit({Code::Jump});
      aimHere(std::exchange(jump, here() - 1));
      compileBlock(*branch.elseBlock());
      assignAll(branch.getResults(), branch.elseYield().getOperands(), branch);
    }
    aimHere(jump);
  }

  /// Starts a loop's body, whose `variables` begin as `inits`.
  void enterLoop(ValueRange variables, ValueRange inits, Operation *loop) {
    for (auto [variable, init] : llvm::zip_equal(variables, inits)) {
      needed_.insert(variable);
      addVariable(variable, homes_.lookup(init).origin.has_value());
      ++homes_[variable].depth;
    }
    assignAll(variables, inits, loop);
    levels_.emplace_back();
  }

  void nameAlike(ValueRange values, ValueRange originals, size_t changesAt) {
    for (auto [value, original] : llvm::zip_equal(values, originals)) {
      Home home = homeOf(original, original.getParentBlock()->getParentOp());
      home.depth = changesAt;
      homes_[value] = home;
    }
  }

  void compile(scf::ForOp loop) {
    if (Code start = Code::FirstRound; onlyRepeats(loop))
      return compileAlikeRounds([&] {
        emitSite(std::exchange(start, Code::NextRound), loop);
        compileBlock(*loop.getBody());
      });
    Register from = registerOf(loop.getLowerBound(), loop), to = registerOf(loop.getUpperBound(), loop);
    Register step = registerOf(loop.getStep(), loop), counter = fresh(), runs = fresh();
    for (Value bound : loop->getOperands().take_front(loop.getNumControlOperands()))
      if (std::optional<Register> origin = homes_.lookup(bound).origin)
        requirePlain(*origin, loop);
    if (loop.getUnsignedCmp())
      giveUp(loop);
    enterLoop(loop.getRegionIterArgs(), loop.getInitArgs(), loop);
    homes_[loop.getInductionVar()] = {counter, std::nullopt, depth()};
    compileBlock(*loop.getBody());
    assignAll(loop.getRegionIterArgs(), loop.getYieldedValues(), loop);
    emit({Code::Loop, counter, to, step, -here()});
    std::vector<Instruction> body = levels_.pop_back_val();
    emit({Code::Move, counter, from});
    emit({Code::Less, runs, from, to});
    emit({Code::JumpUnless, 0, runs, 0, static_cast<int32_t>(body.size()) + 1});
    llvm::append_range(levels_.back(), body);
    nameAlike(loop.getResults(), loop.getRegionIterArgs(), depth());
  }

  void compile(scf::WhileOp loop) {
    if (compileDecided(loop))
      return;
    enterLoop(loop.getBeforeArguments(), loop.getInits(), loop);
    compileBlock(*loop.getBeforeBody());
    scf::ConditionOp condition = loop.getConditionOp();
    nameAlike(loop.getAfterArguments(), condition.getArgs(), depth());
    nameAlike(loop.getResults(), condition.getArgs(), depth() - 1);
    Register goesOn = registerOf(condition.getCondition(), loop);
    int32_t exit = here();
    emit({Code::JumpUnless, 0, goesOn});
    compileBlock(*loop.getAfterBody());
    assignAll(loop.getBeforeArguments(), loop.getYieldOp().getOperands(), loop);
    emit({Code::Jump, 0, 0, 0, -here()});
    aimHere(exit);
    std::vector<Instruction> body = levels_.pop_back_val();
    llvm::append_range(levels_.back(), body);
  }

  void compile(func::CallOp call) {
    auto callee = entries_.find(call.getCallee());
    if (callee == entries_.end() || call.getNumResults() != 0 ||
        call->getParentOfType<func::FuncOp>().getName() != "main")
      return giveUp(call);
    auto [function, entry] = callee->second;
    for (auto [argument, operand] : llvm::zip_equal(function.getArguments(), call.getOperands()))
      if (isNeeded(argument))
        assign(homes_.lookup(argument), operand, call);
    emitSite(Code::Call, call, static_cast<Register>(entry));
  }

  Origin originFor(Operation *op) {
    auto [entry, isNew] = origins_.try_emplace(op->getAttrDictionary(), program_.buffers.size());
    if (!isNew)
      return entry->second;
    if (auto buffer = dyn_cast<BufferOp>(op))
      program_.buffers.push_back({.declaration = buffer,
                                  .role = buffer.getRole(),
                                  .space = buffer.getSpace(),
                                  .tiles = buffer.getTiles(),
                                  .tileBytes = tileBytesOf(buffer.getFormat())});
    else
      program_.buffers.push_back({.argument = cast<ArgumentOp>(op).getNumber(), .isPlaced = true});
    return entry->second;
  }

  void compile(BufferOp buffer) {
    Home home = homeOf(buffer.getAddress(), buffer);
    Site &site = emitSite(Code::Declare, buffer);
    site.registers = {home.value};
    site.firstOrigin = originOf(buffer.getAddress());
    home.origin = site.secondOrigin = constant(originFor(buffer));
    homes_[buffer] = home;
  }

  void compileSynchronisation(Code code, Operation *op) {
    Site site{op};
    for (Value operand : op->getOperands()) {
      if (auto fifo = operand.getDefiningOp<FifoOp>())
        site.fifo = {fifo.getNumber(),   fifo.getAddress(), fifo.getPageBytes(), fifo.getPages(),    fifo.getProducer(),
                     fifo.getConsumer(), fifo.getStride(),  fifo.getNoc(),       fifo.getForwarded()};
      else
        site.registers.push_back(registerOf(operand, op));
    }
    if (auto exchange = dyn_cast<ExchangeOp>(op)) {
      site.firstOrigin = originOf(exchange.getFromBase());
      site.secondOrigin = originOf(exchange.getToBase());
    }
    if (isa<PrefetchOp, AwaitPrefetchOp>(op))
      site.firstOrigin = originOf(op->getOperand(0));
    if (auto block = dyn_cast<PrefetchOp>(op)) {
      site.secondOrigin = originOf(block.getBase());
      site.local = usesOf(op).local.front();
    }
    Register result = op->getNumResults() == 0 ? 0 : fresh();
    if (result != 0)
      homes_[op->getResult(0)] = {result, constant(kFirstFifoOrigin + site.fifo.number), depth()};
    emitSite(code, op, result) = site;
  }

  void compileAccess(Operation *op, const Uses &uses) {
    if (isa<FetchOp, PeekOp>(op))
      homes_[op->getResult(0)] = {freshRange()};
    for (size_t index = 0; index < std::max<size_t>(uses.local.size(), 1); ++index) {
      Site site{.op = op, .firstOrigin = constant(kNoOrigin), .secondOrigin = constant(kNoOrigin)};
      std::array<Value, Site::kParts> parts{};
      if (index < uses.local.size()) {
        site.local = uses.local[index];
        parts = {site.local->address->get(), site.local->count};
        site.firstOrigin = originOf(parts[Site::kAddress]);
      }
      if ((site.remote = uses.remote)) {
        llvm::copy(std::array{uses.remote->base, uses.remote->tile, uses.remote->offset}, &parts[Site::kBase]);
        site.secondOrigin = originOf(uses.remote->base);
        site.tileBytes = tileBytesOf(uses.remote->format);
        site.elementBytes = elementBytesOf(uses.remote->format);
      }
      site.slots = index == 0 ? uses.slots : std::nullopt;
      site.packs = isa<PackOp>(op) || op->getParentOfType<BeforePackOp>();
      site.isVague = isUncertain_ || llvm::any_of(parts, [&](Value part) { return isVague(part); });
      for (Value part : parts)
        site.registers.push_back(site.isVague ? (part ? rangeOf(part, op) : lift(constant(1)))
                                              : (part ? registerOf(part, op) : constant(1)));
      emitSite(Code::Access, op) = site;
    }
  }

  Bytecode &program_;
  /// The code so far of the function, and of each loop that is still open.
  SmallVector<std::vector<Instruction>> levels_;
  DenseMap<Value, Home> homes_;
  const Home unknown_;
  DenseSet<Value> needed_, vague_;
  DenseMap<uint64_t, Register> constants_;
  DenseMap<Attribute, Origin> origins_;
  llvm::StringMap<std::pair<func::FuncOp, size_t>> entries_;
  Register next_ = 1;
  /// Whether data decides if the current operation runs.
  bool isUncertain_ = false;
  /// Whether it lies in the second round of a loop.
  bool isRepeating_ = false;
  bool hasFailed_ = false;
};

} // namespace

std::string Buffer::name() const {
  return declaration ? BufferOp(declaration).getLabel().str() : "launch argument " + std::to_string(argument);
}

llvm::FailureOr<Bytecode> compileBytecode(ModuleOp module) {
  Bytecode program;
  if (failed(Compiler(program).compile(module)))
    return failure();
  return program;
}

} // namespace tilewright::check
