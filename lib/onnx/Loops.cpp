#include "lib/onnx/Loops.h"

#include "lib/onnx/CarriedTypes.h"
#include "lib/onnx/Padded.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

using Body = function_ref<Loop::Outcome(const Step &, ArrayRef<Value>)>;

Location locationOf(Node &node) { return locationNamed(node.data().name, *node.builder().getContext()); }

/// A block in which a node builds until it is finished. No op is erased meanwhile, since the extents remember them; a
/// draft that nobody takes is left as dead code.
class Draft {
public:
  explicit Draft(Node &node)
      : builder_(node.builder()), live_(node.live()), outside_(builder_.saveInsertionPoint()),
        checked_(live_.enterRegion()) {
    builder_.getContext()->loadDialect<scf::SCFDialect, tensor::TensorDialect>();
    holder_ = scf::ExecuteRegionOp::create(builder_, locationOf(node), TypeRange());
    builder_.createBlock(&holder_.getRegion());
  }

  Value addArgument(Type type) { return holder_.getRegion().addArgument(type, holder_.getLoc()); }

  void pause() {
    builder_.restoreInsertionPoint(outside_);
    live_.leaveRegion(checked_);
  }
  void resume() {
    builder_.setInsertionPointToEnd(&holder_.getRegion().front());
    checked_ = live_.enterRegion();
  }
  void finish(ValueRange yielded) {
    scf::YieldOp::create(builder_, holder_.getLoc(), yielded);
    pause();
  }

  void moveTo(Region &region) {
    region.takeBody(holder_.getRegion());
    holder_.erase();
  }

private:
  OpBuilder &builder_;
  LiveExtents &live_;
  OpBuilder::InsertPoint outside_;
  LiveExtents::Checked checked_;
  scf::ExecuteRegionOp holder_;
};

/// Tensors as a region hands them on: padded, with their extents known outside it.
struct Cargo {
  Cargo(Node &node, ArrayRef<Value> tensors) {
    for (Value tensor : tensors) {
      if (node.hasFailed() ||
          !node.require(isa<RankedTensorType>(tensor.getType()) && !isLowBit(tt::elementTypeOf(tensor)),
                        node.data().operatorName + " runs on the device here, and can hand on only plain tensors"))
        return;
      Padded padded(node, {node, tensor});
      data.push_back(padded.data.value());
      axes.push_back(padded.axes);
    }
  }

  bool isLike(const Cargo &other) const {
    return axes == other.axes && llvm::equal(ValueRange(data).getTypes(), ValueRange(other.data).getTypes());
  }

  /// Takes an axis to be like `to` if their extents can be equal, and fails each call in which they are not.
  void settle(Node &node, size_t number, int64_t axis, const LiveAxis &to) {
    Padded padded(node, {node, data[number]}, axes[number]);
    Extent excess = padded.axes[axis].extent() - to.extent();
    if (node.hasFailed() || excess.lowest() > 0 || excess.highest() < 0)
      return;
    node.requireEqual(padded.axes[axis].extent(), to.extent());
    padded.align(axis, to);
    if (!node.hasFailed())
      std::tie(data[number], axes[number]) = std::pair(padded.data.value(), padded.axes);
  }

  /// Other values with the same extents.
  Values mark(Node &node, ValueRange padded) const {
    Values marked;
    for (auto [value, own] : llvm::zip(padded, axes))
      marked.push_back(Padded(node, {node, value}, own).marked().value());
    return marked;
  }

  Values data;
  SmallVector<LiveAxes, 1> axes;
};

/// Nothing if it depends on an input. A null condition holds.
std::optional<bool> valueOf(Node &node, Tensor condition) {
  if (!condition)
    return true;
  Tensor known = node.fold(condition);
  return known ? std::optional(tt::ConstantData::of(underlyingConstant(known.value()))->bitsAt(0) != 0) : std::nullopt;
}

int64_t countWork(Block::iterator first, Block::iterator end) {
  return std::count_if(first, end, [](Operation &op) { return !isa<arith::ConstantOp>(op); });
}

/// A loop on the device. It carries its count of steps, the node's values and what it collects, and, if that depends on
/// data, whether it goes on.
class RolledLoop {
public:
  RolledLoop(Node &node, const Loop &loop)
      : node_(node), builder_(node.builder()), location_(locationOf(node)), loop_(loop),
        count_(loop.count.clamp(0, INT32_MAX)), isLimited_(count_.lowest() < INT32_MAX), firsts_(node, loop.carried),
        zero_(node.scalar(0)), limit_(node.scalar(count_)), starts_(goesOn(loop.starts, zero_)), draft_(node) {}

  Values build(Body body) {
    Values yielded = node_.hasFailed() ? Values() : translate(body);
    draft_.finish(node_.hasFailed() ? Values() : yielded);
    if (node_.hasFailed())
      return {};
    for (auto [first, last] : llvm::zip_equal(starting_, yielded))
      first = first ? first : tensor::EmptyOp::create(builder_, location_, last.getType(), ValueRange());
    ValueRange lasts = followsCount_ && count_.known() ? repeat() : repeatWhileLastHolds();
    if (checksAt_)
      node_.live().keepCheck(lasts[*checksAt_]);
    Values results = firsts_.mark(node_, lasts.drop_front());
    if (collectedAxes_.empty())
      return results;
    for (auto [slice, axis, place] : commonExtents_) {
      LiveAxis &live = collectedAxes_[slice][axis];
      live = {node_.live().elementsOf(node_, {node_, lasts[place]}).front().clamp(0, live.bound()), live.bound()};
    }
    Extent steps = followsCount_ ? count_ : node_.live().elementsOf(node_, {node_, lasts.front()}).front();
    for (auto [all, axes] : llvm::zip(lasts.drop_front(1 + results.size()), collectedAxes_)) {
      axes.insert(axes.begin(), {steps.clamp(0, capacity_), capacity_});
      results.push_back(Padded(node_, {node_, all}, axes).marked().value());
    }
    return results;
  }

private:
  /// What the body yields.
  Values translate(Body body) {
    Tensor number = carry(zero_.value(), zero_.value().getType());
    auto carried =
        llvm::map_to_vector(firsts_.data, [&](Value first) { return carry(first, first.getType()).value(); });
    Loop::Outcome outcome = body({number}, firsts_.mark(node_, carried));
    Cargo nexts(node_, outcome.carried);
    for (auto [place, axes] : llvm::enumerate(ArrayRef(firsts_.axes).take_front(nexts.axes.size())))
      for (int64_t axis = 0; axis < std::ssize(axes) && axes.size() == nexts.axes[place].size(); ++axis)
        nexts.settle(node_, place, axis, axes[axis]);
    if (!node_.require(node_.hasFailed() || nexts.isLike(firsts_),
                       "this loop runs on the device, so what it carries must keep its shape and type"))
      return {};
    followsCount_ = isLimited_ && valueOf(node_, loop_.starts) == true && valueOf(node_, outcome.goesOn) == true;
    Tensor next = number + 1;
    Values yielded{next.value()};
    yielded.append(nexts.data);
    for (auto [slice, isReversed] : llvm::zip(outcome.collected, loop_.areReversed))
      yielded.push_back(collect(slice, Step{number}.position(count_, isReversed)));
    for (auto [slice, axes] : llvm::enumerate(collectedAxes_)) {
      for (auto [axis, live] : llvm::enumerate(axes)) {
        if (!live.extent().comesFromData())
          continue;
        commonExtents_.push_back({slice, axis, yielded.size()});
        yielded.push_back(carryCommon(live.extent(), number));
      }
    }
    if (Tensor checks = node_.live().takeChecks(node_)) {
      checksAt_ = yielded.size();
      yielded.push_back((carry(zero_.value(), zero_.value().getType()) | checks).value());
    }
    if (!(followsCount_ && count_.known()) && !node_.hasFailed()) {
      Tensor holds = goesOn(outcome.goesOn, next);
      // The step that exceeds the bound fails the call, which it can do only if the loop ends.
      if (!collectedAxes_.empty() && capacity_ < count_.highest())
        holds = holds & (number < Extent(capacity_));
      yielded.push_back(holds.value());
      carry(starts_.value(), RankedTensorType::get({}, builder_.getI1Type()));
    }
    return yielded;
  }

  /// Without a `first` value it starts as garbage.
  Tensor carry(Value first, Type type) {
    starting_.push_back(first);
    return {node_, draft_.addArgument(type)};
  }

  /// Hands on an extent of a collected slice, which all steps must share.
  Value carryCommon(const Extent &extent, Tensor number) {
    Tensor now = node_.scalar(extent), before = carry(zero_.value(), zero_.value().getType());
    node_.live().check(node_, (now.apply("ne", {before}) & (zero_ < number)).asWords() * 2, 1,
                       "node '" + node_.data().name +
                           "' needs all its steps to collect the same shape, but they do not");
    return now.value();
  }

  /// Whether the step of that `number` runs.
  Tensor goesOn(Tensor condition, Tensor number) const {
    if (!isLimited_)
      return condition ? condition : node_.constant({}, builder_.getI1Type(), 1);
    return condition ? condition & (number < limit_) : number < limit_;
  }

  /// If the graph gives out something that the loop collects, and says how long that is.
  std::optional<int64_t> declaredSteps() const {
    for (const Declaration &output : node_.graph().outputs)
      if (llvm::is_contained(llvm::drop_begin(node_.data().outputs, loop_.carried.size()), output.name) &&
          output.dimensions && !output.dimensions->empty() && output.dimensions->front().extent > 0)
        return output.dimensions->front().extent;
    return std::nullopt;
  }

  /// The compiler updates the tensor in place.
  Value collect(Tensor slice, Tensor position) {
    bool needsBound = count_.highest() == INT32_MAX;
    std::optional<int64_t> bound = node_.live().boundGivenTo(node_, needsBound);
    if (!bound && needsBound)
      bound = declaredSteps();
    node_.require(bound || !needsBound, "this loop collects results, and nothing bounds its steps; pass --bound '" +
                                            node_.data().name + "=N', with the most that a call may take");
    capacity_ = std::max<int64_t>(std::min(bound.value_or(INT32_MAX), count_.highest()), 1);
    Cargo part(node_, slice.value());
    for (int64_t axis = 0; axis < slice.rank() && !node_.hasFailed(); ++axis)
      if (LiveAxis live = part.axes[0][axis]; live.extent().comesFromData())
        part.settle(node_, 0, axis, {live.extent(), live.bound()});
    if (node_.hasFailed())
      return nullptr;
    collectedAxes_.push_back(part.axes[0]);
    slice = Tensor(node_, part.data[0]).unsqueeze(0);
    Shape shape = slice.shape();
    shape.front() = capacity_;
    if (!node_.checkShape(shape))
      return nullptr;
    Tensor all = node_.make(
        "scatter",
        {carry(nullptr, RankedTensorType::get(shape, slice.element())), position.broadcast(slice.shape()), slice},
        {{"kind", StringRef("replace")}, {"axis", int64_t{0}}});
    return withFault(all, "step {} exceeds the bound " + Twine(capacity_) + " of node '" + node_.data().name +
                              "'; compile with a larger --bound")
        .value();
  }

  ValueRange repeat() {
    auto word = [&](int64_t value) -> Value { return arith::ConstantIntOp::create(builder_, location_, value, 32); };
    Value first = word(0), end = word(*count_.known()), step = word(1);
    auto loop = scf::ForOp::create(builder_, location_, first, end, step, starting_);
    draft_.moveTo(loop.getRegion());
    loop.getRegion().insertArgument(0U, first.getType(), location_);
    return loop.getResults();
  }

  ValueRange repeatWhileLastHolds() {
    auto types = llvm::to_vector(ValueRange(starting_).getTypes());
    auto loop = scf::WhileOp::create(builder_, location_, types, starting_);
    OpBuilder inner(builder_.getContext());
    Block *before = inner.createBlock(&loop.getBefore(), {}, types, SmallVector<Location>(types.size(), location_));
    Value holds = tensor::ExtractOp::create(inner, location_, before->getArguments().back(), ValueRange());
    scf::ConditionOp::create(inner, location_, holds, before->getArguments());
    draft_.moveTo(loop.getAfter());
    return loop.getResults();
  }

  Node &node_;
  OpBuilder &builder_;
  Location location_;
  const Loop &loop_;
  /// No deadline lets a loop count further than an i32 does.
  Extent count_;
  bool isLimited_;
  Cargo firsts_;
  Tensor zero_, limit_, starts_;
  Draft draft_;
  Values starting_;
  SmallVector<LiveAxes, 1> collectedAxes_;
  /// An axis of a collected slice whose extent comes from data, and which of the carried values holds that.
  struct CommonExtent {
    size_t slice = 0, axis = 0, place = 0;
  };
  SmallVector<CommonExtent> commonExtents_;
  /// For how many steps what is collected has room.
  int64_t capacity_ = 0;
  /// Which of the carried values needs the checks of extents, if there are any.
  std::optional<size_t> checksAt_;
  /// Whether only its count ends it.
  bool followsCount_ = false;
};

Tensor stackSteps(Node &node, SmallVector<Tensor> steps, bool isReversed) {
  if (isReversed)
    std::ranges::reverse(steps);
  return node.stack(steps, 0);
}

/// A loop that only its constant count ends, in rounds of several steps, which share the cost of a round's edges. The
/// steps that are left over follow it.
Values rollInRounds(Node &node, const Loop &loop, Body body, int64_t stepsOfRound) {
  auto takeSteps = [&](Tensor first, int64_t count, ArrayRef<Value> carried) {
    Loop::Outcome last{Values(carried)};
    SmallVector<SmallVector<Tensor>, 1> collected(loop.areReversed.size());
    Step::Round round{first + node.iota(count)};
    for (int64_t step = 0; step < count && !node.hasFailed(); ++step) {
      last = body({first + static_cast<double>(step), std::nullopt, &round, step}, last.carried);
      node.require(node.hasFailed() || valueOf(node, last.goesOn) == true, "its condition may end the loop");
      for (auto [steps, slice] : llvm::zip(collected, last.collected))
        steps.push_back(slice);
    }
    Loop::Outcome all{last.carried};
    for (auto [steps, isReversed] : llvm::zip_equal(collected, loop.areReversed))
      all.collected.push_back(stackSteps(node, steps, isReversed));
    return all;
  };
  int64_t count = loop.count.constant(), inRounds = count - count % stepsOfRound;
  Loop rounds{count / stepsOfRound, {}, loop.carried, loop.areReversed};
  Values results = RolledLoop(node, rounds).build([&](const Step &round, ArrayRef<Value> carried) {
    return takeSteps(round.number * static_cast<double>(stepsOfRound), stepsOfRound, carried);
  });
  if (node.hasFailed())
    return {};
  MutableArrayRef<Value> collected = MutableArrayRef(results).drop_front(loop.carried.size());
  for (Value &all : collected)
    all = Tensor(node, all).reshapeAxes(0, 2, inRounds).value();
  if (inRounds == count)
    return results;
  Loop::Outcome rest =
      takeSteps(node.scalar(inRounds), count - inRounds, ArrayRef(results).drop_back(collected.size()));
  if (node.hasFailed())
    return {};
  llvm::copy(rest.carried, results.begin());
  for (auto [all, last, isReversed] : llvm::zip_equal(collected, rest.collected, loop.areReversed))
    all = node.concat({isReversed ? last : Tensor(node, all), isReversed ? Tensor(node, all) : last}, 0).value();
  return results;
}

/// Nothing if the body cannot run on the device. So many of its steps have room in the code.
std::optional<Values> tryToRoll(Node &node, const Loop &loop, Body body, int64_t stepsWithRoom) {
  // More would gain little, and take longer to compile.
  constexpr int64_t kMostStepsOfRound = 8;
  int64_t count = loop.count.constant(), most = std::min({kMostStepsOfRound, stepsWithRoom / 2, count / 2});
  int64_t steps = count < INT32_MAX ? most : 1;
  Values results;
  if ((steps > 1 && node.attempt([&] { results = rollInRounds(node, loop, body, steps); })) ||
      node.attempt([&] { results = RolledLoop(node, loop).build(body); }))
    return results;
  return std::nullopt;
}

/// One side of a branch on the device.
struct Side {
  Side(Node &node, function_ref<Values()> translate)
      : draft(node), results(node, translate()), checks(node.live().takeChecks(node)) {
    draft.pause();
  }

  /// Yields its results in the `shapes` that hold those of both sides, then the extents along `unlike` axes, and then,
  /// if it `hasChecks`, what needs those.
  Values finish(Node &node, ArrayRef<Shape> shapes, ArrayRef<std::pair<size_t, int64_t>> unlike, bool hasChecks) {
    draft.resume();
    Values yielded, extents;
    for (auto [number, shape] : llvm::enumerate(shapes)) {
      Padded padded(node, {node, results.data[number]}, results.axes[number]);
      for (auto [owner, axis] : unlike) {
        if (owner != number)
          continue;
        padded.closeGaps(axis);
        extents.push_back(node.scalar(padded.axes[axis].extent()).value());
        if (int64_t missing = shape[axis] - padded.data.extent(axis))
          padded.data = padded.data.padAxis(axis, 0, missing);
      }
      yielded.push_back(padded.data.value());
    }
    yielded.append(extents);
    if (hasChecks)
      yielded.push_back((checks ? checks : node.scalar(0)).value());
    draft.finish(node.hasFailed() ? Values() : yielded);
    return yielded;
  }

  Draft draft;
  Cargo results;
  Tensor checks;
};

/// A side, or why there is none.
struct Attempt {
  Attempt(Node &node, function_ref<Values()> translate) {
    MLIRContext *context = node.builder().getContext();
    node.attempt([&] {
      ScopedDiagnosticHandler hold(context, [&](Diagnostic &said) { diagnostics.push_back(std::move(said)); });
      side.emplace(node, translate);
      if (node.hasFailed())
        abandon(node);
    });
  }

  /// Leaves its ops as dead code.
  void abandon(Node &node) {
    if (side)
      side->finish(node, {}, {}, false);
    side.reset();
  }

  /// Whether it has failed, and only because no extents suit it.
  bool isMisfit() {
    return !side && !diagnostics.empty() && llvm::all_of(diagnostics, [](Diagnostic &said) {
      return said.getSeverity() != DiagnosticSeverity::Error || StringRef(said.str()).ends_with(kNeverSuits) ||
             !said.getMetadata().empty();
    });
  }

  /// Makes a side that fails each call which takes it, with results like those of `other`.
  void failCalls(Node &node, Tensor condition, const Cargo &other) {
    const Diagnostic &error = *llvm::find_if(
        diagnostics, [](const Diagnostic &said) { return said.getSeverity() == DiagnosticSeverity::Error; });
    side.emplace(node, [&] {
      // A constant would be found out of range while compiling.
      node.live().check(node, condition.asWords() + 2, 1, tt::placeNameOf(error.getLocation()) + ": " + error.str());
      Values zeros;
      for (auto [data, own] : llvm::zip_equal(other.data, other.axes)) {
        LiveAxes axes = own;
        for (LiveAxis &axis : axes)
          axis = axis.extent().comesFromData() ? LiveAxis(axis.bound()) : axis;
        Tensor zero = node.constant({}, tt::elementTypeOf(data), 0).broadcast(tt::shapeOf(data));
        zeros.push_back(Padded(node, zero, axes).marked().value());
      }
      return zeros;
    });
    diagnostics.clear();
  }

  /// Says what was held back, and fails the node if there is no side.
  void conclude(Node &node) {
    MLIRContext *context = node.builder().getContext();
    for (Diagnostic &said : diagnostics)
      context->getDiagEngine().emit(std::move(said));
    ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
    node.require(side.has_value(), "");
  }

  std::optional<Side> side;
  std::vector<Diagnostic> diagnostics;
};

} // namespace

Values branchOn(Node &node, Tensor condition, function_ref<Values()> ifTrue, function_ref<Values()> ifFalse) {
  if (std::optional<bool> known = valueOf(node, condition))
    return *known ? ifTrue() : ifFalse();
  Attempt taken(node, ifTrue), passed(node, ifFalse);
  for (auto [own, other] : {std::pair(&taken, &passed), {&passed, &taken}})
    if (own->isMisfit() && other->side)
      own->failCalls(node, condition, other->side->results);
  taken.conclude(node);
  passed.conclude(node);
  if (!taken.side || !passed.side) {
    taken.abandon(node);
    passed.abandon(node);
    return {};
  }
  Side &first = *taken.side, &second = *passed.side;
  SmallVector<Shape> shapes;
  SmallVector<std::pair<size_t, int64_t>> unlike;
  for (size_t number = 0; !node.hasFailed() && number < first.results.data.size(); ++number) {
    Value one = first.results.data[number], other = second.results.data[number];
    if (!node.require(tt::elementTypeOf(one) == tt::elementTypeOf(other) &&
                          tt::shapeOf(one).size() == tt::shapeOf(other).size(),
                      "the condition depends on an input, so both branches must give the same ranks and types"))
      break;
    Shape &shape = shapes.emplace_back(tt::shapeOf(one));
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      shape[axis] = std::max(shape[axis], tt::shapeOf(other)[axis]);
      if (first.results.axes[number][axis] != second.results.axes[number][axis])
        unlike.emplace_back(number, axis);
    }
  }
  bool hasChecks = first.checks || second.checks;
  Values yielded = first.finish(node, shapes, unlike, hasChecks);
  second.finish(node, shapes, unlike, hasChecks);
  if (node.hasFailed())
    return {};

  OpBuilder &builder = node.builder();
  Location location = locationOf(node);
  Value holds = tensor::ExtractOp::create(builder, location, condition.value(), ValueRange());
  auto branch = scf::IfOp::create(builder, location, ValueRange(yielded).getTypes(), holds);
  first.draft.moveTo(branch.getThenRegion());
  second.draft.moveTo(branch.getElseRegion());
  if (hasChecks)
    node.live().keepCheck(branch.getResults().back());
  for (auto [place, extent] : llvm::zip(unlike, branch.getResults().drop_front(shapes.size()))) {
    int64_t bound = shapes[place.first][place.second];
    LiveAxis &axis = first.results.axes[place.first][place.second];
    int64_t least = std::min(axis.extent().lowest(), second.results.axes[place.first][place.second].extent().lowest());
    axis = {node.live().elementsOf(node, {node, extent}).front().clamp(least, bound), bound};
  }
  return first.results.mark(node, branch.getResults());
}

SmallVector<Tensor> stepsAround(Node &node) {
  SmallVector<Tensor> steps;
  // A loop carries its count first, and the side of a branch has no arguments.
  for (Block *block = node.builder().getBlock(); !isa<func::FuncOp>(block->getParentOp());
       block = block->getParentOp()->getBlock())
    if (block->getNumArguments() > 0)
      steps.emplace_back(node, block->getArgument(0));
  return steps;
}

Tensor Step::pick(Tensor x, int64_t axis, bool isBackward) const {
  Extent count = x.liveExtent(axis);
  if (round) {
    Tensor &slices = round->slices[{x.value(), axis, isBackward}];
    if (!slices)
      slices = x.gather(Step{round->numbers}.position(count, isBackward), axis);
    return slices.at(axis, placeInRound);
  }
  return known ? x.at(axis, isBackward ? count.constant() - 1 - *known : *known)
               : x.gather(position(count, isBackward), axis);
}

Values Loop::run(Node &node, Body body) const {
  // Each op of each step is at least the call of a kernel, on five cores.
  constexpr int64_t kCodeBytesOfOp = 80;
  Block &block = *node.builder().getBlock();
  int64_t room = defaultChip().codeLimit / kCodeBytesOfOp - countWork(block.begin(), block.end());
  Outcome last{carried, {}, starts};
  SmallVector<SmallVector<Tensor>, 1> collected(areReversed.size());
  bool canRoll = true;
  int64_t step = 0;
  for (int64_t work = 0; !node.hasFailed() && step < count.highest(); ++step) {
    std::optional<bool> goesOn = valueOf(node, last.goesOn);
    if (goesOn == false)
      break;
    if (!goesOn || !count.known())
      return RolledLoop(node, *this).build(body);
    int64_t foreseen = count.constant() < INT32_MAX ? count.constant() : step + 1;
    if (step > 0 && work / step * foreseen > room && std::exchange(canRoll, false))
      if (std::optional<Values> results = tryToRoll(node, *this, body, room / (work / step)))
        return *results;
    if (!node.checkSteps(step + 1))
      break;
    Tensor number = node.constant({}, node.builder().getI32Type(), static_cast<double>(step));
    auto first = std::prev(block.end());
    last = body({number, step}, last.carried);
    work += 1 + countWork(first, block.end());
    for (auto [steps, slice] : llvm::zip(collected, last.collected))
      steps.push_back(slice);
  }
  if (!node.require(step > 0 || collected.empty(), "a loop of no steps cannot collect results"))
    return {};
  for (auto [steps, isReversed] : llvm::zip_equal(collected, areReversed))
    last.carried.push_back(stackSteps(node, steps, isReversed).value());
  return last.carried;
}

} // namespace tilewright::importer
