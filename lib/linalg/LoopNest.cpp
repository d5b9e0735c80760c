#include "lib/linalg/Lifter.h"
#include "lib/linalg/Translations.h"
#include "passes/front/Search.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright::importer {
namespace {

/// Writes `a - x` and `fma(x, y, a)` as sums, where `a` is what a reduction carries.
void spellOutSums(linalg::GenericOp op) {
  IRRewriter rewriter(op.getContext());
  for (Operation &step : llvm::make_early_inc_range(op.getBody()->without_terminator())) {
    bool subtracts = isa<arith::SubFOp, arith::SubIOp>(step);
    if ((!subtracts && !isa<math::FmaOp>(step)) ||
        !llvm::is_contained(op.getRegionOutputArgs(), step.getOperand(subtracts ? 0 : 2)))
      continue;
    rewriter.setInsertionPoint(&step);
    auto x = llvm::map_to_vector(step.getOperands(), [&](Value operand) { return Scalar(rewriter, operand); });
    if (x[0].type().isIntOrFloat())
      rewriter.replaceOp(&step, (subtracts ? x[0] + -x[1] : x[2] + x[0] * x[1]).value());
  }
}

/// One linalg.generic, over a domain that has the loops of its results first.
class LoopNest {
public:
  LoopNest(const Emitter &emit, linalg::GenericOp op) : emit_(emit), op_(op) {}

  /// Empty after an error.
  SmallVector<Value> translate() {
    AffineMap written = op_.getMatchingIndexingMap(op_.getDpsInitOperand(0));
    if (!written.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        !llvm::all_equal(llvm::drop_begin(op_.getIndexingMapsArray(), op_.getNumDpsInputs()))) {
      op_.emitOpError("needs one projected permutation as the map of all its results");
      return {};
    }
    Shape order;
    for (AffineExpr coordinate : written.getResults())
      if (auto loop = dyn_cast<AffineDimExpr>(coordinate))
        order.push_back(loop.getPosition());
    size_t kept = order.size();
    for (int64_t loop : llvm::seq<int64_t>(op_.getNumLoops()))
      if (!written.isFunctionOfDim(loop))
        order.push_back(loop);
    reduced_ = order.size() - kept;
    places_ = invertPermutationVector(order);
    domain_ = Shape(applyPermutation(op_.getStaticLoopRanges(), order));
    if (reduced_ > 0) {
      spellOutSums(op_);
      findCarried();
    }
    SmallVector<Value> results;
    if (reduced_ > 0 && !llvm::all_of(llvm::seq(op_.getNumResults()),
                                      [&](size_t number) { return reductionOf(number).second || isSearch(number); })) {
      results = takeStepsInOrder();
    } else if (Lifter lifter(emit_, domain_);
               defineOperands(lifter, op_->getOpOperands(), [](Value whole) { return whole; })) {
      for (linalg::IndexOp counter : op_.getBody()->getOps<linalg::IndexOp>())
        lifter.defineCounter(counter, places_[counter.getDim()]);
      for (size_t number : llvm::seq(op_.getNumResults()))
        if (!results.emplace_back(reduced_ == 0 ? lifter.lift(stepOf(number)) : reduce(lifter, number)))
          return {};
    }
    for (auto [result, declared] : llvm::zip(results, op_.getResults()))
      result = emit_.reshape(result, shapeOf(declared));
    return results;
  }

private:
  /// Gives the arguments of these operands what `pick` makes of their tensors over the domain.
  bool defineOperands(Lifter &lifter, MutableArrayRef<OpOperand> operands, function_ref<Value(Value)> pick) {
    AffineMap loops = emit_.mapOf(domain_.size(), applyPermutation(emit_.dimensions(domain_.size()), places_));
    for (OpOperand &operand : operands) {
      AffineMap map = op_.getMatchingIndexingMap(&operand).compose(loops);
      Value tensor = op_.isScalar(&operand) ? lifter.lift(operand.get())
                                            : pick(emit_.view(operand.get(), domain_, map.getResults()));
      if (!tensor)
        return false;
      lifter.define(op_.getMatchingBlockArgument(&operand), tensor);
    }
    return true;
  }

  Value yielded(size_t number) { return op_.getBody()->getTerminator()->getOperand(number); }

  /// Also finds the guard: one condition under which alone all results take their steps.
  void findCarried() {
    for (Operation &inner : *op_.getBody())
      if (llvm::any_of(inner.getOperands(), [&](Value operand) { return isCarried(operand); }))
        carried_.insert(&inner);
    auto conditions = llvm::map_to_vector(llvm::seq(op_.getNumResults()), [&](size_t number) -> Value {
      auto select = yielded(number).getDefiningOp<arith::SelectOp>();
      return select && select.getFalseValue() == op_.getRegionOutputArgs()[number] ? select.getCondition() : nullptr;
    });
    if (conditions[0] && llvm::all_equal(conditions) && !isCarried(conditions[0]))
      guard_ = conditions[0];
  }

  /// What result `number` becomes where the guard holds.
  Value stepOf(size_t number) { return guard_ ? yielded(number).getDefiningOp()->getOperand(1) : yielded(number); }

  /// A term over the domain, with the neutral value where the guard does not hold. Null after an error.
  Value liftTerm(Lifter &lifter, Value term, const Emitter &emit, StringRef kind) {
    Value values = widen(lifter.lift(term)), holds = guard_ ? lifter.lift(guard_) : values;
    if (!values || !holds || !guard_)
      return holds ? values : nullptr;
    return emit.map(domain_, {holds, values},
                    [&](Scalars x) { return x[0].select(x[1], x[1].constant(emit.identity(kind, x[1].type()))); });
  }

  /// A body that no reduction knows need not be associative, so it runs once for each step, in a loop on the device.
  SmallVector<Value> takeStepsInOrder() {
    OpBuilder &builder = emit_.builder();
    Location location = emit_.location();
    Shape kept(ArrayRef(domain_).drop_back(reduced_));
    int64_t steps = ShapedType::getNumElements(ArrayRef(domain_).take_back(reduced_));
    auto starts = llvm::map_to_vector(op_.getOutputs(), [&](Value start) { return emit_.reshape(start, kept); });
    if (steps == 0)
      return starts;
    starts.push_back(emit_.splat({}, builder.getI32IntegerAttr(0)));
    auto number = [&](int64_t value) -> Value { return arith::ConstantIntOp::create(builder, location, value, 64); };
    Value first = number(0), end = number(steps), stride = number(1);
    auto loop = scf::ForOp::create(builder, location, first, end, stride, starts);
    OpBuilder::InsertionGuard restore(builder);
    builder.setInsertionPointToStart(loop.getBody());
    Value step = loop.getRegionIterArgs().back();
    auto pick = [&](Value whole) -> Value {
      return GatherOp::create(builder, location, typeOf(whole).clone(kept),
                              emit_.reshape(whole, extendedBy(kept, steps)), step, kept.size(), false);
    };
    Lifter lifter(emit_, kept);
    for (auto [argument, carried] : llvm::zip(op_.getRegionOutputArgs(), loop.getRegionIterArgs()))
      lifter.define(argument, carried);
    for (linalg::IndexOp counter : op_.getBody()->getOps<linalg::IndexOp>())
      lifter.define(counter,
                    emit_.convert(pick(emit_.coordinates(domain_, places_[counter.getDim()])), builder.getI64Type()));
    bool isWell = defineOperands(lifter, op_->getOpOperands().take_front(op_.getNumDpsInputs()), pick);
    SmallVector<Value> nexts;
    for (size_t result = 0; isWell && result < op_.getNumResults(); ++result)
      isWell = nexts.emplace_back(lifter.lift(yielded(result))) != nullptr;
    nexts.push_back(emit_.map({}, step, [](Scalars x) { return x[0] + 1; }));
    scf::YieldOp::create(builder, location, isWell ? ValueRange(nexts) : ValueRange(loop.getRegionIterArgs()));
    return isWell ? SmallVector<Value>(loop.getResults().drop_back()) : SmallVector<Value>();
  }

  /// Whether a scalar depends on what earlier steps of a reduction have left.
  bool isCarried(Value scalar) {
    return llvm::is_contained(op_.getRegionOutputArgs(), scalar) || carried_.contains(scalar.getDefiningOp());
  }

  /// The kind of reduction that makes result `number`, with its term; or no term.
  std::pair<StringRef, Value> reductionOf(size_t number) {
    Operation *step = stepOf(number).getDefiningOp();
    Value accumulator = op_.getRegionOutputArgs()[number];
    if (!step || step->getNumOperands() != 2 || !llvm::is_contained(step->getOperands(), accumulator))
      return {};
    bool onBooleans = accumulator.getType().isInteger(1);
    StringRef kind = llvm::TypeSwitch<Operation *, StringRef>(step)
                         .Case<arith::AddFOp, arith::AddIOp>([](auto) { return "sum"; })
                         .Case<arith::MulFOp, arith::MulIOp>([](auto) { return "prod"; })
                         .Case<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>([](auto) { return "max"; })
                         .Case<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>([](auto) { return "min"; })
                         .Case([](arith::MaxNumFOp) { return "maxnum"; })
                         .Case([](arith::MinNumFOp) { return "minnum"; })
                         .Case([&](arith::OrIOp) { return onBooleans ? "max" : "or"; })
                         .Case([&](arith::AndIOp) { return onBooleans ? "min" : "and"; })
                         .Case([](arith::XOrIOp) { return "xor"; })
                         .Default(StringRef());
    Value term = step->getOperand(step->getOperand(0) == accumulator ? 1 : 0);
    return {kind, kind.empty() || isCarried(term) ? nullptr : term};
  }

  Value widen(Value tensor) const {
    return tensor && isHalf(elementTypeOf(tensor)) ? emit_.convert(tensor, emit_.builder().getF32Type()) : tensor;
  }

  /// The tensor that result `number` starts from, in the shape of `reduced`.
  Value startOf(size_t number, Value reduced) { return emit_.reshape(op_.getOutputs()[number], shapeOf(reduced)); }

  Value reduce(Lifter &lifter, size_t number) {
    auto [name, term] = reductionOf(number);
    if (!term)
      return searchFor(lifter, number);
    StringRef kind = name;
    bool skipsNan = kind.consume_back("num");
    Emitter emit(emit_.builder(), emit_.location(),
                 isa<arith::MaxUIOp, arith::MinUIOp>(stepOf(number).getDefiningOp()));
    // A product goes in whole, so that it is a contraction and is not rounded to 16 bits.
    Operation *product = term.getDefiningOp();
    bool isContraction = kind == "sum" && isa_and_present<arith::MulFOp, arith::MulIOp>(product);
    SmallVector<Value> inputs;
    for (Value scalar : isContraction ? ValueRange(product->getOperands()) : ValueRange(term))
      if (!inputs.emplace_back(liftTerm(lifter, scalar, emit, kind)))
        return nullptr;
    TypedAttr neutral = emit.identity(kind, elementTypeOf(inputs[0]));
    auto withoutNan = [&](Scalar x) { return skipsNan ? x.isNan().select(x.constant(neutral), x) : x; };
    Value reduced = emit.reduce(inputs, [&](Scalars x) { return isContraction ? x[0] * x[1] : withoutNan(x[0]); },
                                {kind, reduced_});
    if (splatOf(op_.getOutputs()[number]) != emit.identity(kind, term.getType()))
      reduced = emit.map(shapeOf(reduced), {reduced, widen(startOf(number, reduced))},
                         [&](Scalars x) { return combine(kind, x[0], withoutNan(x[1])); });
    return emit.convert(reduced, term.getType());
  }

  /// Whether a result takes the loop's position whenever a term beats the largest or smallest so far.
  bool isSearch(size_t number) {
    auto select = stepOf(number).getDefiningOp<arith::SelectOp>();
    auto position = select ? select.getTrueValue().getDefiningOp<arith::IndexCastOp>() : nullptr;
    auto counter = position ? position.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
    if (!counter || reduced_ != 1 || op_.getNumResults() != 2 || places_[counter.getDim()] != std::ssize(domain_) - 1 ||
        select.getFalseValue() != op_.getRegionOutputArgs()[number])
      return false;
    auto [kind, term] = reductionOf(1 - number);
    bool largest = kind.starts_with("max");
    Operation *test = select.getCondition().getDefiningOp();
    auto floats = dyn_cast_if_present<arith::CmpFOp>(test);
    auto integers = dyn_cast_if_present<arith::CmpIOp>(test);
    bool beats =
        (floats && floats.getPredicate() == (largest ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT)) ||
        (integers && integers.getPredicate() == (largest ? arith::CmpIPredicate::sgt : arith::CmpIPredicate::slt) &&
         isa_and_present<arith::MaxSIOp, arith::MinSIOp>(stepOf(1 - number).getDefiningOp()));
    return term && (largest || kind.starts_with("min")) && beats && test->getOperand(0) == term &&
           test->getOperand(1) == op_.getRegionOutputArgs()[1 - number];
  }

  Value searchFor(Lifter &lifter, size_t number) {
    auto [kind, term] = reductionOf(1 - number);
    bool largest = kind.starts_with("max");
    Value values = liftTerm(lifter, term, emit_, kind.take_front(3));
    if (!values)
      return nullptr;
    Value found = search(emit_, values, emit_.coordinates(shapeOf(values), shapeOf(values).size() - 1), 1, {largest});
    Value best = emit_.reduce(values, nullptr, {kind.take_front(3), 1});
    return emit_.map(
        shapeOf(found), {best, widen(startOf(1 - number, found)), startOf(number, found), found},
        [&](Scalars x) { return (largest ? x[0] <= x[1] : x[0] >= x[1]).select(x[2], x[3].to(x[2].type())); });
  }

  Emitter emit_;
  linalg::GenericOp op_;
  size_t reduced_ = 0;
  Shape domain_;
  /// Where each of the op's loops lies in the domain.
  SmallVector<int64_t> places_;
  Value guard_;
  DenseSet<Operation *> carried_;
};

} // namespace

SmallVector<Value> translateGeneric(const Emitter &emit, Operation *op) {
  return LoopNest(emit, cast<linalg::GenericOp>(op)).translate();
}

} // namespace tilewright::importer
