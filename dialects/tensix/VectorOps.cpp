#include "tilewright/tensix/VectorOps.h"

#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Target.h"

#include "tilewright/tensix/VectorEnums.cpp.inc"

#define GET_OP_CLASSES
#include "tilewright/tensix/VectorOps.cpp.inc"

using namespace mlir;

namespace tilewright::tensix {
namespace {

/// Slots that an op uses for one purpose.
struct SlotRun {
  int64_t first;
  int count = 1;
};

LogicalResult verifySlots(Operation *op, ArrayRef<SlotRun> runs) {
  int64_t slots = tt::chipOf(op).dstSlots;
  unsigned taken = 0;
  for (auto [first, count] : runs) {
    for (int64_t slot = first; slot < first + count; ++slot) {
      if (slot < 0 || slot >= slots)
        return op->emitOpError() << "uses slot " << slot << ", but Dst has " << slots;
      if (taken >> slot & 1)
        return op->emitOpError() << "uses slot " << slot << " for two things";
      taken |= 1U << slot;
    }
  }
  return success();
}

LogicalResult verifySlots(Operation *op, ArrayRef<int32_t> slots, std::optional<uint32_t> scratch) {
  auto runs = llvm::map_to_vector(slots, [](int32_t slot) { return SlotRun{slot}; });
  if (scratch)
    runs.push_back({*scratch, 2});
  return verifySlots(op, runs);
}

bool fitsLane(Type type) { return type.isF32() || type.isSignlessInteger(32); }

LogicalResult verifyProduct(Operation *op, Type elementType, ArrayRef<SlotRun> runs) {
  if (!fitsLane(elementType))
    return op->emitOpError("multiplies only f32 or i32");
  return verifySlots(op, runs);
}

LogicalResult verifyScalarBody(Operation *op, size_t arguments, size_t results) {
  Block &body = op->getRegion(0).front();
  if (body.getNumArguments() != arguments || !llvm::all_of(body.getArgumentTypes(), fitsLane))
    return op->emitOpError() << "needs a region that takes " << arguments << " values of type f32 or i32";
  auto yield = dyn_cast<YieldOp>(body.getTerminator());
  if (!yield || yield.getNumOperands() != results || !llvm::all_of(yield.getOperandTypes(), fitsLane))
    return op->emitOpError() << "needs a region that yields " << results << " values of type f32 or i32";
  return success();
}

LogicalResult verifyLoops(Operation *op, ArrayRef<int32_t> trips, ArrayRef<int32_t> steps, bool hasPosition) {
  if (trips.size() != steps.size())
    return op->emitOpError("needs one step for each loop");
  int64_t covered = 2;
  for (auto [count, step] : llvm::reverse(llvm::zip(trips, steps))) {
    if (count < 1 || step < covered || step % 2 != 0 || int64_t{count} * step > kSlotRows)
      return op->emitOpError("needs loops that move forward by whole vectors within one slot");
    covered = int64_t{count} * step;
    // Bits 2 and 3 of an address both count rows. Any other carry changes the axis.
    if (hasPosition && (!llvm::isPowerOf2_32(step) || count > (step == 4 ? 4 : 2)))
      return op->emitOpError("needs loops that move the row and column evenly");
  }
  return success();
}

struct Signature {
  size_t immediates, inputs, outputs;
  bool operator==(const Signature &) const = default;
};

Signature signatureOf(LaneOpcode opcode, Signature found) {
  using enum LaneOpcode;
  auto among = [&](std::initializer_list<LaneOpcode> opcodes) { return llvm::is_contained(opcodes, opcode); };
  if (opcode == Choose) {
    size_t tests = std::clamp<size_t>(found.immediates, 1, 3), outputs = std::clamp<size_t>(found.outputs, 1, 2);
    return {tests, tests + 2 * outputs, outputs};
  }
  Signature signature{among({Constant, Load, Store, AddImmediate, ShiftImmediate, SetSign, SetExponent, SetMantissa}),
                      !among({Constant, Load, Row, Column, Lane}), opcode != Store};
  if (among({Add, SubtractFrom, And, Or, Xor, Shift, CopySign, CopyExponent, CopyMantissa}))
    signature.inputs = 2;
  if (opcode == Mad)
    signature.inputs = 3;
  if (among({Sort, Transpose}))
    signature.inputs = signature.outputs = opcode == Sort ? 2 : 4;
  return signature;
}

bool canEncode(LaneOpcode opcode, int32_t immediate, const Chip &chip) {
  using enum LaneOpcode;
  switch (opcode) {
  case Constant:
    return true;
  case Load:
  case Store:
    return immediate >= 0 && immediate < chip.dstSlots * kSlotRows && immediate % 2 == 0;
  case Choose:
    return (immediate & ~6) == 0;
  case SetSign:
    return llvm::isUInt<1>(immediate);
  case SetExponent:
    return llvm::isUInt<8>(immediate);
  case SetMantissa:
    return llvm::isUInt<12>(immediate);
  default:
    return llvm::isInt<12>(immediate);
  }
}

} // namespace

void TensixDialect::registerVectorOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/tensix/VectorOps.cpp.inc"
      >();
}

LogicalResult MapOp::verifyRegions() {
  if (failed(verifySlots(*this, getOutputs(), getScratch())))
    return failure();
  for (int32_t input : getInputs())
    if (failed(verifySlots(*this, input, getScratch())))
      return failure();
  if (getReduces() && getInputs().take_front(getOutputs().size()) != getOutputs())
    return emitOpError("reduces, so its outputs must be its first inputs");
  return verifyScalarBody(*this, getInputs().size(), getOutputs().size());
}

SmallVector<int32_t> ReduceOp::getSources() {
  SmallVector<int32_t> sources;
  int64_t slots = tt::chipOf(*this).dstSlots;
  for (int32_t set = 0; set * kPartsPerTile < static_cast<int32_t>(getParts().value_or(1)) && set <= slots; ++set)
    for (int32_t slot : getSlots())
      sources.push_back(slot + set * static_cast<int32_t>(getSlots().size()));
  return sources;
}

LogicalResult ReduceOp::verifyRegions() {
  size_t count = getSlots().size();
  if ((getCompacts() || getParts()) &&
      (getAxis() != Axis::Columns || (getCompacts() && getParts()) || getSources().empty()))
    return emitOpError("can either compact or have parts, and only if it reduces columns");
  if (failed(verifySlots(*this, getSources(), getScratch())) || failed(verifyScalarBody(*this, 2 * count, count)))
    return failure();
  Block &body = getBody().front();
  for (BlockArgument argument : body.getArguments())
    if (argument.getType() != body.getTerminator()->getOperand(argument.getArgNumber() % count).getType())
      return emitOpError("must yield the types that it combines");
  return success();
}

LogicalResult TopKOp::verify() {
  if (getBest() == getOthers())
    return emitOpError("needs two different slots");
  return verifySlots(*this, {static_cast<int32_t>(getBest()), static_cast<int32_t>(getOthers())}, std::nullopt);
}

LogicalResult NormOp::verify() {
  if (getSlots().empty() || (getSide() != Side::Left && getSlots().size() != 1))
    return emitOpError("needs one slot, or more for a left operand");
  return verifySlots(*this, getSlots(), std::nullopt);
}

LogicalResult ProductOp::verify() {
  if (getNarrow() && getElementType().isF32())
    return emitOpError("can be narrow only for i32");
  return verifyProduct(*this, getElementType(), {{getLeft()}, {getRight()}, {getSum()}, {getScratch(), 4}});
}

LogicalResult DiagonalProductOp::verify() {
  return verifyProduct(*this, getElementType(), {{getLeft()}, {getSum()}, {getDiagonals(), 4}});
}

LogicalResult SweepOp::verifyRegions() {
  if (!llvm::all_of(getBody().front(), llvm::IsaPred<LanesOp>))
    return emitOpError("may hold only tensix.lanes");
  if (failed(verifySlots(*this, {}, getScratch())))
    return failure();
  bool hasPosition = llvm::any_of(getBody().getOps<LanesOp>(), [](LanesOp op) {
    return op.getOpcode() == LaneOpcode::Row || op.getOpcode() == LaneOpcode::Column;
  });
  return verifyLoops(*this, getTrips(), getSteps(), hasPosition);
}

LogicalResult LanesOp::verify() {
  Signature found{getImmediates() ? getImmediates()->size() : 0, getNumOperands(), getNumResults()};
  Signature wanted = signatureOf(getOpcode(), found);
  if (found != wanted)
    return emitOpError() << stringifyEnum(getOpcode()) << " needs " << wanted.immediates << " immediates, "
                         << wanted.inputs << " operands and " << wanted.outputs << " results";
  for (int32_t immediate : getImmediates().value_or(ArrayRef<int32_t>()))
    if (!canEncode(getOpcode(), immediate, tt::chipOf(*this)))
      return emitOpError() << "has an immediate that " << stringifyEnum(getOpcode()) << " cannot encode";
  for (Value input : getInputs())
    if ((input.getParentBlock() != (*this)->getBlock()) != (getOpcode() == LaneOpcode::Broadcast))
      return emitOpError("takes a value from outside the sweep if, and only if, it is a broadcast");
  return success();
}

LogicalResult RepeatOp::verifyRegions() {
  for (Region *region : getRegions())
    if (!llvm::all_of(region->front(), llvm::IsaPred<IssueOp, IssueHalfOp>))
      return emitOpError("may hold only tensix.issue and tensix.issue_half");
  if (uint32_t highest = std::max(getRow().value_or(0), getColumn().value_or(0));
      highest >= tt::chipOf(*this).vectorRegisters)
    return emitOpError() << "keeps a position in register " << highest << ", but only those below "
                         << tt::chipOf(*this).vectorRegisters << " can be written";
  return verifyLoops(*this, getTrips(), getSteps(), getRow() || getColumn());
}

} // namespace tilewright::tensix
