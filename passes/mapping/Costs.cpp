#include "passes/mapping/Costs.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int64_t kVectorsPerTile = 32;

int64_t instructionsOf(Operation *op) {
  if (isa<RoundOp, arith::ConstantOp, arith::BitcastOp, math::FmaOp, math::AbsFOp, arith::AddFOp, arith::SubFOp,
          arith::MulFOp, arith::NegFOp, arith::AddIOp, arith::SubIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return 1;
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return 200;
  if (isa<arith::DivFOp, arith::RemFOp, arith::MulIOp>(op) || op->getName().getDialectNamespace() == "math")
    return 20;
  return 4;
}

} // namespace

int64_t cyclesOf(Region &scalars) {
  int64_t instructions = 0;
  for (Operation &op : scalars.getOps())
    instructions += op.hasTrait<OpTrait::IsTerminator>() ? 0 : instructionsOf(&op);
  return instructions * kVectorsPerTile;
}

int64_t cyclesOf(ReadKind kind) {
  switch (kind) {
  case ReadKind::Position:
  case ReadKind::Row:
  case ReadKind::Whole:
    return kTileMoveCycles;
  case ReadKind::Transposed:
    return 2 * kTileMoveCycles;
  case ReadKind::Runs:
    return 700;
  case ReadKind::Elements:
    return 50000;
  }
  llvm_unreachable("every kind is listed");
}

int64_t cyclesOf(const TileAccess &read) {
  constexpr int64_t kClearingRuns = 3;
  return read.kind == ReadKind::Runs ? cyclesOfRuns(read.runsPerTile() + (read.keptColumns != 0 ? kClearingRuns : 0))
                                     : cyclesOf(read.kind);
}

} // namespace tilewright::tt
