#include "codegen/vector/Emit.h"

#include "tilewright/tensix/KernelOps.h"

using namespace mlir;

namespace tilewright::vector {
namespace {

using enum Mnemonic;

/// How the registers for the row and column move on.
Instructions movePosition(const Repeat &repeat, int rows, int columns) {
  Instructions moves;
  for (auto [reg, distance] : {std::pair(repeat.row, rows), std::pair(repeat.column, columns)})
    if (reg && distance != 0)
      moves.push_back(addImmediate(static_cast<int>(*reg), static_cast<int>(*reg), distance));
  return moves;
}

/// One trip of the innermost loop, which leaves everything ready for the next.
Instructions tripOf(const Repeat &repeat) {
  Level inner = repeat.levels.back();
  Instructions trip = repeat.body;
  llvm::append_range(trip, movePosition(repeat, inner.rows(), inner.columns()));
  trip = schedule(trip);
  auto last = llvm::find_if(llvm::reverse(trip), [](Instruction instruction) { return instruction.accessesDst(); });
  if (last != trip.rend())
    *last = advancing(*last, Advance::Step);
  return trip;
}

} // namespace

void Emitter::enter() {
  stall(set_.block.vector, set_.untilIdle.matrix);
  issueWord(configure(set_.vectorAddressModes, 1));
}

void Emitter::leave() {
  stall(set_.block.matrix, set_.untilIdle.vector);
  issueWord(configure(set_.vectorAddressModes, 0));
}

void Emitter::setUp(const Repeat &repeat) {
  if (!repeat.levels.empty())
    setAdvance(Advance::Step, repeat.levels.back().step);
  issue(schedule(repeat.setup));
}

void Emitter::recordStart(const Repeat &repeat) {
  if (!repeat.levels.empty() && !repeat.body.empty())
    record(ArrayRef<Instruction>(tripOf(repeat)).take_front(kReplayedInstructions), /*execute=*/false);
}

void Emitter::repeat(const Repeat &repeat, bool isRecorded) {
  if (repeat.levels.empty()) {
    issue(schedule(repeat.body));
    return issue(Instructions(kStoreLatency, nop()));
  }
  if (repeat.body.empty())
    return;
  // While the start of a trip is replayed, the core has time for the loop's branch.
  Instructions trip = tripOf(repeat);
  size_t start = std::min<size_t>(trip.size(), kReplayedInstructions);
  if (!isRecorded && repeat.levels.size() == 1 && start == trip.size()) {
    record(trip, /*execute=*/true);
    loop(repeat.levels[0].trips - 1, [&](Value) { replay(start); });
  } else {
    if (!isRecorded)
      recordStart(repeat);
    nest(repeat, repeat.levels, [&] {
      replay(start);
      issue(ArrayRef(trip).drop_front(start));
    });
  }
  resetCounter();
}

void Emitter::nest(const Repeat &repeat, ArrayRef<Level> levels, function_ref<void()> trip) {
  loop(levels[0].trips, [&](Value) {
    if (levels.size() == 1)
      return trip();
    Level outer = levels[0], inner = levels[1];
    nest(repeat, levels.drop_front(), trip);
    moveCounter(outer.step - inner.trips * inner.step);
    issue(movePosition(repeat, outer.rows() - inner.trips * inner.rows(),
                       outer.columns() - inner.trips * inner.columns()));
  });
}

void Emitter::issue(Instruction instruction) {
  if (instruction.scalar)
    return issuePlus(instruction, sumOf({{instruction.scalar, instruction.loadsUpperHalf() ? 16 : 0, 16, 1}}));
  issueWord(instruction.encode(set_.table));
}

void Emitter::issueWord(uint32_t word, Value addend) {
  if (addend)
    tensix::IssueWordOp::create(builder_, location_,
                                arith::AddIOp::create(builder_, location_, addend, constant(word)));
  else
    tensix::IssueOp::create(builder_, location_, word);
}

void Emitter::issue(ArrayRef<Instruction> instructions) {
  for (Instruction instruction : instructions)
    issue(instruction);
}

void Emitter::issuePlus(Instruction instruction, Value addend) { issueWord(instruction.encode(set_.table), addend); }

void Emitter::record(ArrayRef<Instruction> instructions, bool execute) {
  issueWord(set_.table.encode(
      REPLAY, {{"count", static_cast<uint32_t>(instructions.size())}, {"execute", execute}, {"record", 1}}));
  issue(instructions);
}

void Emitter::replay(size_t count) { issueWord(set_.table.encode(REPLAY, {{"count", static_cast<uint32_t>(count)}})); }

void Emitter::setAdvance(Advance advance, int rows) {
  issueWord(configure(set_.dstSteps[llvm::to_underlying(advance)], rows));
}

void Emitter::setAdvance(Advance advance, Value rows) {
  issueWord(configure(set_.dstSteps[llvm::to_underlying(advance)], 0), rows);
}

void Emitter::resetCounter() {
  constexpr uint32_t kDstCounter = 4;
  issueWord(set_.table.encode(SETRWC, {{"mask", kDstCounter}}));
}

void Emitter::moveCounter(int rows) {
  auto longest = static_cast<int>(set_.table.formatOf(INCRWC).findField("dst")->limit() & ~1U);
  for (; rows > 0; rows -= longest)
    issueWord(set_.table.encode(INCRWC, {{"dst", static_cast<uint32_t>(std::min(rows, longest))}}));
}

void Emitter::stall(uint32_t blocked, uint32_t condition) {
  issueWord(set_.table.encode(STALLWAIT,
                              {{"block", set_.block.sync | set_.block.config | blocked}, {"condition", condition}}));
}

uint32_t Emitter::configure(InstructionSet::Setting setting, uint32_t value) const {
  return set_.table.encode(SETC16, {{"word", setting.word}, {"value", (value & setting.mask) << setting.shift}});
}

void Emitter::loop(int trips, function_ref<void(Value)> body) {
  Value first = constant(0), end = constant(trips), step = constant(1);
  auto op = scf::ForOp::create(builder_, location_, first, end, step);
  OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(op.getBody());
  body(op.getInductionVar());
}

Value Emitter::sumOf(ArrayRef<Digit> digits) {
  Value sum = constant(0);
  for (auto [index, shift, width, weight] : digits) {
    Value digit = builder_.createOrFold<arith::ShRUIOp>(location_, index, constant(shift));
    digit = builder_.createOrFold<arith::AndIOp>(location_, digit, constant((1U << width) - 1));
    digit = builder_.createOrFold<arith::MulIOp>(location_, digit, constant(weight));
    sum = builder_.createOrFold<arith::AddIOp>(location_, digit, sum);
  }
  return sum;
}

Value Emitter::constant(uint32_t value) {
  return arith::ConstantOp::create(builder_, location_, builder_.getI32IntegerAttr(static_cast<int32_t>(value)));
}

} // namespace tilewright::vector
