#include "codegen/vector/Repeat.h"

#include "tilewright/tensix/KernelOps.h"

using namespace mlir;

namespace tilewright::vector {
namespace {

Instructions readInstructions(Region &region) {
  Instructions instructions;
  for (Operation &op : region.front()) {
    if (auto half = dyn_cast<tensix::IssueHalfOp>(op))
      instructions.push_back({half.getWord(), half.getScalar()});
    else
      instructions.push_back({cast<tensix::IssueOp>(op).getWord()});
  }
  return instructions;
}

void writeInstructions(Region &region, const Instructions &instructions) {
  OpBuilder builder = OpBuilder::atBlockEnd(&region.emplaceBlock());
  for (auto [word, scalar] : instructions) {
    if (scalar)
      tensix::IssueHalfOp::create(builder, region.getLoc(), word, scalar);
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
