// Instruction selection: from the scalar bodies of maps and reductions to sweeps.
#include "codegen/vector/Functions.h"
#include "codegen/vector/Idioms.h"
#include "codegen/vector/Repeat.h"
#include "tilewright/tt/Primitives.h"
#include "tilewright/tt/Rough.h"

using namespace mlir;

namespace tilewright::vector {
namespace {

using enum LaneOpcode;
using enum Signedness;
using Values = SmallVector<Lanes, 4>;

bool isTruth(Value value) { return value.getType().isInteger(1); }

Condition compare(arith::CmpFPredicate predicate, Lanes a, Lanes b, bool mayBeNan) {
  using enum arith::CmpFPredicate;
  // Bit 3 of this numbering stands for "or unordered", and the complement of a predicate is its opposite.
  static constexpr arith::CmpFPredicate kByOutcomes[] = {AlwaysFalse, OEQ, OGT, OGE, OLT, OLE, ONE, ORD,
                                                         UNO,         UEQ, UGT, UGE, ULT, ULE, UNE, AlwaysTrue};
  Condition ordered = mayBeNan ? areNumbers(a, b) : Condition{};
  switch (predicate) {
  case AlwaysFalse:
    return !Condition{};
  case OEQ:
    return mayBeNan ? isEqualFloat(a, b) : isEqualNumber(a, b);
  case OGT:
    return ordered & isLessNumber(b, a);
  case OGE:
    return ordered & !isLessNumber(a, b);
  case OLT:
    return ordered & isLessNumber(a, b);
  case OLE:
    return ordered & !isLessNumber(b, a);
  case ONE:
    return ordered & !isEqualNumber(a, b);
  case ORD:
    return ordered;
  default:
    return !compare(kByOutcomes[15 - (llvm::find(kByOutcomes, predicate) - kByOutcomes)], a, b, mayBeNan);
  }
}

Condition compare(arith::CmpIPredicate predicate, Lanes a, Lanes b) {
  using enum arith::CmpIPredicate;
  if (predicate == eq)
    return isZero(subtractIntegers(a, b));
  if (predicate == slt || predicate == ult)
    return isLess(a, b, predicate == slt ? Signed : Unsigned);
  if (predicate == sgt || predicate == ugt)
    return isLess(b, a, predicate == sgt ? Signed : Unsigned);
  return !compare(arith::invertPredicate(predicate), a, b);
}

/// An op that maps whole words to a word. A unary op gets its operand twice.
struct Rule {
  StringLiteral name;
  Lanes (*select)(Lanes a, Lanes b, Accuracy accuracy);
};

#define RULE(Op, result) {Op::getOperationName(), [](Lanes a, Lanes b, Accuracy accuracy) { return result; }}
constexpr Rule kRules[] = {
    RULE(arith::AddFOp, a + b),
    RULE(arith::SubFOp, a - b),
    RULE(arith::MulFOp, (a * b)),
    RULE(arith::DivFOp, divide(a, b, accuracy)),
    RULE(arith::RemFOp, floatRemainder(a, b)),
    RULE(arith::NegFOp, -a),
    RULE(arith::MaximumFOp, maximum(a, b, accuracy)),
    RULE(arith::MinimumFOp, minimum(a, b, accuracy)),
    RULE(arith::MaxNumFOp, maximumNumber(a, b)),
    RULE(arith::MinNumFOp, minimumNumber(a, b)),
    RULE(arith::AddIOp, addIntegers(a, b)),
    RULE(arith::SubIOp, subtractIntegers(a, b)),
    RULE(arith::MulIOp, multiplyLow(a, b)),
    RULE(arith::DivSIOp, quotient(a, b, Signed)),
    RULE(arith::DivUIOp, quotient(a, b, Unsigned)),
    RULE(arith::RemSIOp, remainder(a, b, Signed)),
    RULE(arith::RemUIOp, remainder(a, b, Unsigned)),
    RULE(arith::MaxSIOp, extremeInteger(a, b, true, Signed)),
    RULE(arith::MaxUIOp, extremeInteger(a, b, true, Unsigned)),
    RULE(arith::MinSIOp, extremeInteger(a, b, false, Signed)),
    RULE(arith::MinUIOp, extremeInteger(a, b, false, Unsigned)),
    RULE(arith::ShLIOp, a << b),
    RULE(arith::ShRUIOp, a >> b),
    RULE(arith::ShRSIOp, shiftRightSigned(a, b)),
    RULE(arith::AndIOp, (a & b)),
    RULE(arith::OrIOp, a | b),
    RULE(arith::XOrIOp, a ^ b),
    RULE(arith::SIToFPOp, integerToFloat(a, Signed)),
    RULE(arith::UIToFPOp, integerToFloat(a, Unsigned)),
    RULE(arith::FPToSIOp, floatToInteger(a, Signed)),
    RULE(arith::FPToUIOp, floatToInteger(a, Unsigned)),
    RULE(arith::ExtSIOp, a),
    RULE(arith::TruncIOp, a),
    RULE(arith::BitcastOp, a),
    RULE(math::ExpOp, exp(a, accuracy)),
    RULE(math::ExpM1Op, expm1(a, accuracy)),
    RULE(math::LogOp, log(a, accuracy)),
    RULE(math::Log1pOp, log1p(a, accuracy)),
    RULE(math::SqrtOp, sqrt(a, accuracy)),
    RULE(math::RsqrtOp, rsqrt(a, accuracy)),
    RULE(math::TanhOp, tanh(a, accuracy)),
    RULE(math::ErfOp, erf(a, accuracy)),
    RULE(math::ErfcOp, erfc(a, accuracy)),
    RULE(math::SinOp, sin(a)),
    RULE(math::CosOp, cos(a)),
    RULE(math::PowFOp, pow(a, b)),
    RULE(math::AbsFOp, magnitude(a)),
    RULE(math::AbsIOp, apply(Absolute, {a})),
    RULE(math::FloorOp, floor(a)),
    RULE(math::CeilOp, -floor(-a)),
    RULE(math::TruncOp, withSign(floor(magnitude(a)), a)),
    RULE(math::RoundEvenOp, roundEven(a)),
    RULE(math::CopySignOp, withSign(a, b)),
    RULE(math::CountLeadingZerosOp, apply(LeadingZeros, {a})),
};
#undef RULE

/// Adds one copy of a scalar body to a sweep.
class BodySelector {
public:
  /// This copy works `offset` further on in Dst than the sweep's positions say.
  BodySelector(SweepBuilder &builder, Block &body, bool coarse, int offset = 0)
      : builder_(builder), body_(body), isCoarse_(coarse), offset_{1, offset} {}

  /// The yielded values. The first op that cannot be selected is left in `unsupported`.
  Values run(ArrayRef<Lanes> arguments, Operation *&unsupported) {
    for (auto [argument, lanes] : llvm::zip_equal(body_.getArguments(), arguments))
      words_[argument] = lanes;
    for (Operation &op : body_.without_terminator()) {
      if (!hasLaneTypes(op) || !select(op)) {
        unsupported = &op;
        return Values(body_.getTerminator()->getNumOperands(), builder_.constant(0));
      }
    }
    if (!hasLaneTypes(*body_.getTerminator()))
      unsupported = body_.getTerminator();
    return llvm::map_to_vector<4>(body_.getTerminator()->getOperands(), [&](Value value) { return word(value); });
  }

private:
  static std::optional<uint32_t> constantBits(Value value) {
    APInt integer;
    APFloat real(0.0F);
    if (matchPattern(value, m_ConstantInt(&integer)))
      return integer.getSExtValue();
    if (matchPattern(value, m_ConstantFloat(&real)))
      return real.bitcastToAPInt().getZExtValue();
    return std::nullopt;
  }

  Accuracy accuracyOf(Operation *op) const {
    auto flagged = dyn_cast_if_present<arith::ArithFastMathInterface>(op);
    bool mayApproximate =
        flagged && bitEnumContainsAll(flagged.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::afn);
    return isCoarse_ || mayApproximate ? Accuracy::Coarse : Accuracy::Precise;
  }

  bool hasLaneTypes(Operation &op) const {
    auto fits = [&](Value value) {
      bool isMadeHere = value.getParentBlock() == &body_ || matchPattern(value, m_Constant());
      return value.getType().isSignlessInteger(32) || (isMadeHere && (value.getType().isF32() || isTruth(value)));
    };
    return llvm::all_of(op.getOperands(), fits) && llvm::all_of(op.getResults(), fits);
  }

  /// An `i1` comes sign-extended, which keeps both its signed and its unsigned order.
  Lanes word(Value value) {
    if (auto found = words_.find(value); found != words_.end())
      return found->second;
    if (auto found = truths_.find(value); found != truths_.end())
      return choose(found->second, -1, builder_.constant(0));
    std::optional<uint32_t> bits = constantBits(value);
    return bits ? builder_.constant(*bits) : builder_.broadcast(value);
  }

  Condition truth(Value value) {
    auto found = truths_.find(value);
    return found != truths_.end() ? found->second : isNegative(word(value) << 31);
  }

  bool isReady(Value value) const {
    return words_.contains(value) || value.getParentBlock() != &body_ || matchPattern(value, m_Constant());
  }

  /// Also takes a later select on the same condition, so that the two share the lane flags.
  void selectChoice(arith::SelectOp op) {
    SmallVector<arith::SelectOp, 2> group{op};
    for (Operation *later = op->getNextNode(); later && group.size() < 2; later = later->getNextNode()) {
      auto other = dyn_cast<arith::SelectOp>(later);
      if (other && other.getCondition() == op.getCondition() && !isTruth(other) && !words_.contains(other) &&
          hasLaneTypes(*other) && isReady(other.getTrueValue()) && isReady(other.getFalseValue()))
        group.push_back(other);
    }
    Values chosen, otherwise;
    for (arith::SelectOp member : group) {
      chosen.push_back(word(member.getTrueValue()));
      otherwise.push_back(word(member.getFalseValue()));
    }
    for (auto [member, lanes] : llvm::zip(group, chooseEach(truth(op.getCondition()), chosen, otherwise)))
      words_[member] = lanes;
  }

  std::optional<Condition> selectTruth(Operation &op) {
    auto input = [&](int index) { return word(op.getOperand(index)); };
    auto holds = [&](int index) { return truth(op.getOperand(index)); };
    if (auto comparison = dyn_cast<arith::CmpFOp>(op))
      return compare(comparison.getPredicate(), input(0), input(1),
                     !bitEnumContainsAll(comparison.getFastmath(), arith::FastMathFlags::nnan));
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return compare(comparison.getPredicate(), input(0), input(1));
    if (isa<arith::AndIOp>(op))
      return holds(0) & holds(1);
    if (isa<arith::OrIOp>(op))
      return holds(0) | holds(1);
    if (isa<arith::XOrIOp>(op))
      return holds(0) ^ holds(1);
    if (isa<math::IsNaNOp>(op))
      return isNan(input(0));
    if (isa<math::IsInfOp>(op))
      return isInfinite(input(0));
    return std::nullopt;
  }

  /// A sum that takes in the product before it.
  std::optional<Lanes> selectFusedSum(Operation &op) {
    bool subtracts = isa<arith::SubFOp>(op);
    for (int side : {0, 1}) {
      Value term = op.getOperand(side);
      if (!term.hasOneUse() || !words_.contains(term))
        continue;
      // A function may end in a product too, but its precise errors are stated for its rounded result.
      Lanes product = word(term);
      auto written = term.getDefiningOp<arith::MulFOp>();
      if (product.definition().opcode != Mad || product.input(2).knownBits() != 0U ||
          (accuracyOf(term.getDefiningOp()) == Accuracy::Precise && (!written || matchGelu(written))))
        continue;
      Lanes left = product.input(0), right = product.input(1), other = word(op.getOperand(1 - side));
      if (subtracts)
        return side == 0 ? mad(left, right, -other) : mad(left, -right, other);
      return mad(left, right, other);
    }
    return std::nullopt;
  }

  std::optional<Lanes> selectWord(Operation &op) {
    auto input = [&](int index) { return word(op.getOperand(index)); };
    if (auto position = dyn_cast<tensix::PositionOp>(op))
      return position.getAxis() == tensix::Axis::Rows ? addIntegers(builder_.add(Row, {})[0], offset_.rows())
                                                      : addIntegers(builder_.add(Column, {})[0], offset_.columns());
    if (isa<arith::ExtUIOp, arith::UIToFPOp>(op) && isTruth(op.getOperand(0)))
      return choose(truth(op.getOperand(0)), isa<arith::ExtUIOp>(op) ? Operand(1) : 1.0F, builder_.constant(0));
    if (auto rounding = dyn_cast<tt::RoundOp>(op))
      return rounding.getFormat() == tt::Format::BF16 ? apply(ToBFloat16, {input(0)}) : input(0);
    Accuracy accuracy = accuracyOf(&op);
    if (std::optional<Gelu> found = matchGelu(&op))
      return accuracy == Accuracy::Coarse && found->function->hasAttr(tt::kRoughAttribute)
                 ? roughGelu(word(found->argument))
                 : gelu(word(found->argument), accuracy);
    if (auto found = accuracy == Accuracy::Coarse ? matchDecay(&op) : std::nullopt)
      return decay(word(found->first), found->second);
    if (isa<math::FmaOp>(op))
      return mad(input(0), input(1), input(2));
    if (isa<arith::AddFOp, arith::SubFOp>(op))
      if (std::optional<Lanes> fused = selectFusedSum(op))
        return fused;
    const Rule *rule =
        llvm::find_if(kRules, [&](const Rule &rule) { return rule.name == op.getName().getStringRef(); });
    if (rule == std::end(kRules))
      return std::nullopt;
    return rule->select(input(0), input(static_cast<int>(op.getNumOperands()) - 1), accuracy);
  }

  bool select(Operation &op) {
    if (op.getNumResults() == 0)
      return false;
    Value result = op.getResult(0);
    if (isa<arith::ConstantOp>(op) || words_.contains(result))
      return true;
    if (!isTruth(result) && isGreaterBySignAndMagnitude(&op)) {
      Operation *larger = op.getOperand(2).getDefiningOp();
      words_[result] = greater(word(larger->getOperand(0)), word(larger->getOperand(1)));
    } else if (auto choice = dyn_cast<arith::SelectOp>(op)) {
      selectChoice(choice);
    } else if (auto product = dyn_cast<arith::MulUIExtendedOp>(op); product && !isTruth(result)) {
      Lanes a = word(product.getLhs()), b = word(product.getRhs());
      words_[product.getLow()] = multiplyLow(a, b);
      words_[product.getHigh()] = multiplyHigh(a, b);
    } else if (std::optional<Condition> condition = isTruth(result) ? selectTruth(op) : std::nullopt) {
      truths_[result] = *condition;
    } else if (std::optional<Lanes> lanes = selectWord(op)) {
      if (isTruth(result))
        truths_[result] = isNegative(*lanes << 31);
      else
        words_[result] = *lanes;
    } else {
      return false;
    }
    return true;
  }

  SweepBuilder &builder_;
  Block &body_;
  bool isCoarse_;
  Level offset_;
  DenseMap<Value, Lanes> words_;
  DenseMap<Value, Condition> truths_;
};

Values loadAll(SweepBuilder &builder, ArrayRef<int32_t> slots, int offset) {
  return llvm::map_to_vector<4>(slots, [&](int slot) { return builder.load(slot * kSlotRows + offset); });
}

void storeAll(SweepBuilder &builder, ArrayRef<int32_t> slots, int offset, ArrayRef<Lanes> values) {
  for (auto [slot, value] : llvm::zip_equal(slots, values))
    builder.store(slot * kSlotRows + offset, value);
}

/// Loops over the vectors that hold the first `rows` rows, in the first column of vectors or in all four.
Levels loopsOver(uint32_t rows, bool allColumns) {
  int groups = static_cast<int>(rows + 3) / 4, across = allColumns ? 2 : 1;
  Levels levels{{groups > 4 ? 2 : 1, 32}, {across, 16}, {std::min(groups, 4), 4}, {across, 2}};
  llvm::erase_if(levels, [](Level level) { return level.trips == 1; });
  return levels;
}

/// Joins the loops that follow on from each other. A position would not move evenly in the result.
Levels joined(const Levels &levels) {
  Levels result;
  for (Level level : levels) {
    if (!result.empty() && result.back().step == level.trips * level.step)
      level.trips *= result.pop_back_val().trips;
    result.push_back(level);
  }
  return result;
}

/// The axis along which a reduction has just made all the inputs constant.
std::optional<tensix::Axis> constantAxis(tensix::MapOp op) {
  auto reduction = dyn_cast_or_null<tensix::ReduceOp>(previousEffect(op));
  if (!reduction ||
      !llvm::all_of(op.getInputs(), [&](int32_t slot) { return llvm::is_contained(reduction.getSlots(), slot); }))
    return std::nullopt;
  return reduction.getAxis();
}

class MapSelector {
public:
  MapSelector(tensix::MapOp op, Operation *&unsupported) : op_(op), unsupported_(unsupported) {}

  Sweep fastest() {
    Levels levels = loopsOver(op_.getRows(), /*allColumns=*/true);
    if (std::optional<tensix::Axis> axis = hasPosition() || op_.getReduces() ? std::nullopt : constantAxis(op_))
      return onceForEachLine(*axis);
    Sweep best = unrolled(levels, {0}, {});
    std::optional<int> bestCycles;
    for (tensix::Axis axis : {tensix::Axis::Columns, tensix::Axis::Rows}) {
      if (unsupported_ || (op_.getReduces() != axis && slotsAlikeAlong(axis).empty()))
        continue;
      if (!bestCycles)
        bestCycles = cyclesOf(best);
      Levels rest = levels;
      SmallVector<int> offsets{0};
      for (Level level : llvm::reverse(levels)) {
        if ((axis == tensix::Axis::Rows ? level.rows() : level.columns()) == 0)
          continue;
        llvm::erase_if(rest, [&](Level other) { return other.step == level.step; });
        for (size_t index = 0, added = offsets.size() * (level.trips - 1), each = offsets.size(); index < added;
             ++index)
          offsets.push_back(offsets[offsets.size() - each] + level.step);
        Sweep next = unrolled(rest, offsets, axis);
        if (int cycles = cyclesOf(next); cycles < *bestCycles)
          std::tie(best, bestCycles) = std::pair(std::move(next), cycles);
      }
    }
    return best;
  }

private:
  static int cyclesOf(const Sweep &sweep) {
    std::optional<Allocation> allocation = allocateRegisters(sweep);
    return allocation && allocation->spills == 0 ? allocation->cycles : INT32_MAX;
  }

  bool hasPosition() { return !op_.getBody().getOps<tensix::PositionOp>().empty(); }

  ArrayRef<int32_t> slotsAlikeAlong(tensix::Axis axis) {
    return (axis == tensix::Axis::Columns ? op_.getRowValues() : op_.getColumnValues()).value_or(ArrayRef<int32_t>());
  }

  Values compute(SweepBuilder &builder, ArrayRef<Lanes> arguments, int offset) {
    return BodySelector(builder, op_.getBody().front(), op_.getCoarse(), offset).run(arguments, unsupported_);
  }

  Sweep onceForEachLine(tensix::Axis axis) {
    bool ofRows = axis == tensix::Axis::Rows;
    SweepBuilder builder(joined(loopsOver(ofRows ? 1 : op_.getRows(), /*allColumns=*/ofRows)), op_.getScratch());
    Values results = compute(builder, loadAll(builder, op_.getInputs(), 0), 0);
    for (int offset : ofRows ? ArrayRef(kDown) : ArrayRef(kAcross))
      storeAll(builder, op_.getOutputs(), offset, results);
    return builder.finish();
  }

  /// Each trip takes several vectors along `axis`. Accumulators, and values that do not change, stay in registers.
  Sweep unrolled(const Levels &levels, ArrayRef<int> offsets, std::optional<tensix::Axis> axis) {
    SweepBuilder builder(hasPosition() ? levels : joined(levels), op_.getScratch());
    size_t accumulators = axis && op_.getReduces() == axis ? op_.getOutputs().size() : 0;
    Values arguments(op_.getInputs().size()), results;
    for (int offset : offsets) {
      for (auto [index, slot] : llvm::enumerate(op_.getInputs())) {
        if (offset != 0 && index < accumulators)
          arguments[index] = results[index];
        else if (offset == 0 || !llvm::is_contained(slotsAlikeAlong(*axis), slot))
          arguments[index] = builder.load(slot * kSlotRows + offset);
      }
      results = compute(builder, arguments, offset);
      if (accumulators == 0)
        storeAll(builder, op_.getOutputs(), offset, results);
    }
    if (accumulators != 0)
      storeAll(builder, op_.getOutputs(), 0, results);
    return builder.finish();
  }

  tensix::MapOp op_;
  Operation *&unsupported_;
};

class ReduceSelector {
public:
  ReduceSelector(tensix::ReduceOp op, Operation *&unsupported)
      : op_(op), slots_(op.getSlots()), unsupported_(unsupported) {}

  /// Rotating by 4, then 2, then 1 pairs the lanes alike in every column, so that all round alike.
  Sweep reduceColumns() {
    SweepBuilder builder(loopsOver(op_.getRows(), /*allColumns=*/false), op_.getScratch());
    Values total = combineAt(builder, kAcross);
    for (int distance : {4, 2, 1})
      total = combine(builder, total, llvm::map_to_vector<4>(total, [&](Lanes x) { return rotated(x, distance); }));
    for (int offset : ArrayRef(kAcross).take_front(op_.getCompacts() ? 1 : std::size(kAcross)))
      storeAll(builder, slots_, offset, total);
    return builder.finish();
  }

  /// Column `g` of the first vector takes the results of the `g`th four rows.
  Sweep compact() {
    SweepBuilder builder({}, op_.getScratch());
    for (int slot : slots_) {
      Lanes all = builder.load(slot * kSlotRows);
      for (int group = 1; group < rowGroups(); ++group)
        all = choose(isZero(addIntegers(columnBits(builder, kColumnsPerVector - 1), -2 * group)),
                     builder.load(slot * kSlotRows + kDown[group]), all);
      builder.store(slot * kSlotRows, all);
    }
    return builder.finish();
  }

  Sweep combineParts() {
    constexpr int kPartRows = kSlotRows / tensix::ReduceOp::kPartsPerTile;
    SweepBuilder builder({}, op_.getScratch());
    SmallVector<int> offsets;
    for (int row = 0; offsets.size() < op_.getParts(); row += kPartRows)
      offsets.push_back(row / kSlotRows * static_cast<int>(slots_.size()) * kSlotRows + row % kSlotRows);
    storeAll(builder, slots_, 0, combineAt(builder, offsets));
    return builder.finish();
  }

  /// Undoes `compact`, and repeats each result along its row.
  Sweep expand() {
    SweepBuilder builder({}, op_.getScratch());
    for (int slot : slots_)
      spread(builder.load(slot * kSlotRows), slot, 0, kColumnsPerVector);
    return builder.finish();
  }

  /// Reduces the 32 rows into the first four.
  Sweep reduceRowGroups() {
    SweepBuilder builder(loopsOver(1, /*allColumns=*/true), op_.getScratch());
    storeAll(builder, slots_, 0, combineAt(builder, kDown));
    return builder.finish();
  }

  /// A transpose gives each of those four rows a vector of its own. Another spreads the rows of their total.
  Sweep reduceLastRows() {
    SweepBuilder builder({}, op_.getScratch());
    auto transpose = [&](int slot, ArrayRef<int> sources, ArrayRef<int> copies) {
      auto inputs = llvm::map_to_vector(sources, [&](int offset) { return builder.load(slot * kSlotRows + offset); });
      for (auto [across, lanes] : llvm::zip(kAcross, builder.add(Transpose, inputs, {}, 4)))
        for (int down : copies)
          builder.store(slot * kSlotRows + across + down, lanes);
    };
    for (int slot : slots_)
      transpose(slot, kAcross, 0);
    storeAll(builder, slots_, 0, combineAt(builder, kAcross));
    for (int slot : slots_)
      transpose(slot, {0, 0, 0, 0}, kDown);
    return builder.finish();
  }

private:
  static constexpr int kColumnsPerVector = 8;

  /// Twice those bits of each lane's column in its vector that `mask` has.
  static Lanes columnBits(SweepBuilder &builder, int mask) { return builder.add(Lane, {})[0] & 2 * mask; }

  int rowGroups() { return static_cast<int>(op_.getRows() + 3) / 4; }

  /// `lanes` holds the results of `count` groups from `first` on, over and over.
  void spread(Lanes lanes, int slot, int first, int count) {
    if (first >= rowGroups())
      return;
    if (count == 1) {
      for (int across : kAcross)
        lanes.builder->store(slot * kSlotRows + kDown[first] + across, lanes);
      return;
    }
    Lanes other = rotated(lanes, count / 2);
    Values halves = chooseEach(isZero(columnBits(*lanes.builder, count / 2)), {lanes, other}, {other, lanes});
    spread(halves[0], slot, first, count / 2);
    spread(halves[1], slot, first + count / 2, count / 2);
  }

  Values combine(SweepBuilder &builder, Values arguments, const Values &more) {
    arguments.append(more);
    return BodySelector(builder, op_.getBody().front(), op_.getCoarse()).run(arguments, unsupported_);
  }

  Values combineAt(SweepBuilder &builder, ArrayRef<int> offsets) {
    Values total = loadAll(builder, slots_, offsets.front());
    for (int offset : offsets.drop_front())
      total = combine(builder, total, loadAll(builder, slots_, offset));
    return total;
  }

  tensix::ReduceOp op_;
  ArrayRef<int32_t> slots_;
  Operation *&unsupported_;
};

} // namespace

std::optional<SmallVector<Sweep, 2>> selectSweeps(Operation *op, Operation *&unsupported) {
  unsupported = nullptr;
  SmallVector<Sweep, 2> sweeps;
  if (auto reduction = dyn_cast<tensix::ReduceOp>(op)) {
    ReduceSelector selector(reduction, unsupported);
    if (reduction.getParts())
      sweeps = {selector.combineParts(), selector.expand()};
    else if (reduction.getCompacts())
      sweeps = {selector.reduceColumns(), selector.compact()};
    else if (reduction.getAxis() == tensix::Axis::Columns)
      sweeps = {selector.reduceColumns()};
    else
      sweeps = {selector.reduceRowGroups(), selector.reduceLastRows()};
  } else {
    sweeps = {MapSelector(cast<tensix::MapOp>(op), unsupported).fastest()};
  }
  return unsupported ? std::nullopt : std::optional(std::move(sweeps));
}

} // namespace tilewright::vector
