#include "tilewright/sched/Reductions.h"

using namespace mlir;

namespace tilewright::sched {

MatrixSteps matrixStepsOf(GenericOp generic, bool isNonnegative) {
  if (!generic.isReduction() || generic.getInputs().size() != 1 || generic.getIdentities()->size() != 1 ||
      generic.getPatches() || !isa<YieldOp>(generic.getBody().front().front()))
    return MatrixSteps::None;
  Block &combiner = generic.getCombiner().front();
  auto step = dyn_cast<arith::ArithFastMathInterface>(combiner.front());
  TileAccess read = tileAccessOf(generic->getOpOperand(0));
  TilesAttr tiles = tilesOf(read.access.source);
  if (!step || !bitEnumContainsAll(step.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::afn) ||
      !llvm::hasSingleElement(combiner.without_terminator()) || !tiles || tiles.getFormat() != Format::BF16 ||
      read.keptColumns != 0 || read.access.fill || read.kind < ReadKind::Whole || read.kind == ReadKind::Transposed)
    return MatrixSteps::None;
  // A tile that is padded along the reduced axis goes to the vector unit.
  bool isAlongTiles = generic.getTiling() != Tiling::Lanewise;
  if (isAlongTiles && generic.getDomain().back() < kTileSide)
    return MatrixSteps::None;
  return isa<arith::AddFOp>(step) && isNonnegative      ? MatrixSteps::Sums
         : isa<arith::MaximumFOp>(step) && isAlongTiles ? MatrixSteps::Maxima
                                                        : MatrixSteps::None;
}

} // namespace tilewright::sched
