#include "codegen/vector/Repeat.h"

#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Target.h"

using namespace mlir;

namespace tilewright::vector {
namespace {

const InstructionTable &tableOf(Region &region) { return tt::chipOf(region.getParentOp()).instructionSet->table; }

Instructions readInstructions(Region &region) {
  const InstructionTable &table = tableOf(region);
  Instructions instructions;
  for (Operation &op : region.front()) {
    if (auto half = dyn_cast<tensix::IssueHalfOp>(op))
      instructions.emplace_back(Instruction::decode(table, half.getWord())).scalar = half.getScalar();
    else
      instructions.push_back(Instruction::decode(table, cast<tensix::IssueOp>(op).getWord()));
  }
  return instructions;
}

void writeInstructions(Region &region, const Instructions &instructions) {
  OpBuilder builder = OpBuilder::atBlockEnd(&region.emplaceBlock());
  const InstructionTable &table = tableOf(region);
  for (const Instruction &instruction : instructions) {
    uint32_t word = instruction.encode(table);
    if (instruction.scalar)
      tensix::IssueHalfOp::create(builder, region.getLoc(), word, instruction.scalar);
    else
      tensix::IssueOp::create(builder, region.getLoc(), word);
  }
}

} // namespace

Repeat Repeat::read(tensix::RepeatOp op) {
  return {readLevels(op.getTrips(), op.getSteps()), op.getRow(), op.getColumn(), readInstructions(op.getSetup()),
          readInstructions(op.getBody())};
}

void Repeat::write(OpBuilder &builder, Location location) const {
  auto [trips, steps] = splitLevels(levels);
  auto op = tensix::RepeatOp::create(builder, location, trips, steps, optionalAttribute(builder, row),
                                     optionalAttribute(builder, column));
  writeInstructions(op.getSetup(), setup);
  writeInstructions(op.getBody(), body);
}

} // namespace tilewright::vector
