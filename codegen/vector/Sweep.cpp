#include "codegen/vector/Sweep.h"

using namespace mlir;

namespace tilewright::vector {

Levels readLevels(ArrayRef<int32_t> trips, ArrayRef<int32_t> steps) {
  Levels levels;
  for (auto [count, step] : llvm::zip(trips, steps))
    levels.push_back({count, step});
  return levels;
}

std::pair<SmallVector<int32_t>, SmallVector<int32_t>> splitLevels(const Levels &levels) {
  return {llvm::map_to_vector(levels, [](Level level) { return level.trips; }),
          llvm::map_to_vector(levels, [](Level level) { return level.step; })};
}

IntegerAttr optionalAttribute(Builder &builder, std::optional<uint32_t> value) {
  return value ? builder.getI32IntegerAttr(static_cast<int32_t>(*value)) : IntegerAttr();
}

Operation *previousEffect(Operation *op) {
  do
    op = op->getPrevNode();
  while (op && isa_and_nonnull<arith::ArithDialect>(op->getDialect()));
  return op;
}

Sweep Sweep::read(tensix::SweepOp op) {
  Sweep sweep{readLevels(op.getTrips(), op.getSteps()), op.getScratch()};
  DenseMap<Value, int> numbers;
  for (auto lanes : op.getBody().getOps<tensix::LanesOp>()) {
    Node &node = sweep.nodes.emplace_back(Node{lanes.getOpcode()});
    if (auto immediates = lanes.getImmediates())
      node.immediates.assign(*immediates);
    for (Value input : lanes.getInputs()) {
      if (node.opcode == LaneOpcode::Broadcast)
        node.scalar = input;
      else
        node.inputs.push_back(numbers.at(input));
    }
    for (Value output : lanes.getOutputs())
      node.outputs.push_back(numbers[output] = sweep.values++);
  }
  return sweep;
}

void Sweep::write(OpBuilder &builder, Location location) const {
  auto [trips, steps] = splitLevels(levels);
  auto op = tensix::SweepOp::create(builder, location, trips, steps, optionalAttribute(builder, scratch));
  OpBuilder body = OpBuilder::atBlockEnd(&op.getBody().emplaceBlock());
  SmallVector<Value> results(values);
  for (const Node &node : nodes) {
    auto inputs = llvm::map_to_vector(node.inputs, [&](int input) { return results[input]; });
    if (node.scalar)
      inputs.push_back(node.scalar);
    SmallVector<Type> types(node.outputs.size(), body.getI32Type());
    auto immediates = node.immediates.empty() ? DenseI32ArrayAttr() : body.getDenseI32ArrayAttr(node.immediates);
    auto lanes = tensix::LanesOp::create(body, location, types, node.opcode, immediates, inputs);
    for (auto [output, result] : llvm::zip(node.outputs, lanes.getOutputs()))
      results[output] = result;
  }
}

} // namespace tilewright::vector
