#include "passes/cost/VectorMeter.h"

#include "tilewright/tensor/Tiles.h"

using namespace mlir;

namespace tilewright::sched {

VectorMeter::VectorMeter(Operation *within)
    : scratch_(ModuleOp::create(within->getLoc())), builder_(OpBuilder::atBlockBegin(scratch_->getBody())) {
  tt::setTarget(*scratch_, tt::targetOf(within));
}

VectorCost VectorMeter::measure(Operation *op) {
  VectorCost cost = measureVectorOp(op, /*reportsErrors=*/false).value_or(VectorCost());
  op->erase();
  return cost;
}

VectorCost VectorMeter::measureMap(ArrayRef<Input> inputs, size_t outputs, tt::ScalarBuilder body, uint32_t rows,
                                   std::optional<tensix::Axis> reduces) {
  tensix::Slots slots =
      tensix::slotsFrom(0, llvm::map_to_vector(inputs, [](const Input &input) { return input.type; }));
  SmallVector<int32_t> rowValues, columnValues;
  for (auto [slot, input] : llvm::zip_equal(slots, inputs)) {
    if (input.isAlikeInRows)
      rowValues.push_back(slot.number);
    if (input.isAlikeInColumns)
      columnValues.push_back(slot.number);
  }
  tensix::MapOp map = tensix::buildMap(builder_, scratch_->getLoc(), slots, tensix::firstSlots(outputs), rows, body);
  if (!map)
    return {};
  map.setReduces(reduces);
  map.setRowValues(rowValues);
  map.setColumnValues(columnValues);
  return measure(map);
}

VectorCost VectorMeter::measureReduction(tensix::Axis axis, mlir::Region &combiner, uint32_t rows, int64_t parts) {
  tensix::Slots slots = tensix::slotsFrom(0, combiner.front().getTerminator()->getOperandTypes());
  tensix::ReduceOp reduction =
      tensix::buildReduction(builder_, scratch_->getLoc(), axis, slots, rows, tt::copyOf(combiner));
  if (parts != 0)
    reduction.setParts(parts);
  return measure(reduction);
}

int64_t VectorMeter::cyclesOf(Operation *scalar) {
  if (scalar->getNumOperands() == 0 || scalar->getNumResults() == 0)
    return 0;
  auto hashOfType = [](Value value) { return hash_value(value.getType()); };
  auto [entry, isNew] = scalars_.try_emplace(
      OperationEquivalence::computeHash(scalar, hashOfType, hashOfType, OperationEquivalence::IgnoreLocations));
  if (!isNew)
    return entry->second;
  auto inputs = llvm::map_to_vector(scalar->getOperandTypes(), [](Type type) { return Input{type}; });
  auto alone = [&](OpBuilder &builder, ValueRange values) {
    Operation *copy = builder.clone(*scalar);
    copy->setOperands(values);
    return SmallVector<Value>(copy->getResults());
  };
  // A tile is 32 vectors, and each load or store of one takes a cycle.
  int64_t moving = kTileSide * (scalar->getNumOperands() + scalar->getNumResults());
  return entry->second =
             std::max(measureMap(inputs, scalar->getNumResults(), alone, kTileSide).cycles - moving, kTileSide);
}

} // namespace tilewright::sched
