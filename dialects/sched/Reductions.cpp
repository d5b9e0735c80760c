#include "tilewright/sched/Reductions.h"

using namespace mlir;

namespace tilewright::sched {

namespace {

/// The only op of `scalars`, if it takes both arguments and need only be as accurate as bf16.
Operation *coarseStepOf(mlir::Region &scalars) {
  Block &block = scalars.front();
  auto step = dyn_cast<arith::ArithFastMathInterface>(block.front());
  bool isAlone = step && llvm::hasSingleElement(block.without_terminator()) && step->getNumOperands() == 2 &&
                 block.getNumArguments() == 2 && step->getOperand(0) != step->getOperand(1) &&
                 llvm::equal(block.getTerminator()->getOperands(), step->getResults());
  return isAlone && bitEnumContainsAll(step.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::afn) ? step
                                                                                                          : nullptr;
}

bool needsNoMask(const TileAccess &read) {
  TilesAttr tiles = tilesOf(read.access.source);
  return tiles && tiles.getFormat() == Format::BF16 && read.keptColumns == 0 && !read.access.fill;
}

bool isAddition(GenericOp map) {
  return isa_and_present<arith::AddFOp>(coarseStepOf(map.getBody())) &&
         tilesOf(map.getResult(0)).getFormat() == Format::BF16 &&
         llvm::all_of(map->getOpOperands(), [](OpOperand &term) { return needsNoMask(tileAccessOf(term)); });
}

} // namespace

MatrixSteps matrixStepsOf(GenericOp generic, bool isSafe) {
  if (generic.getPatches())
    return MatrixSteps::None;
  if (!generic.isReduction())
    return isSafe && isAddition(generic) ? MatrixSteps::Sums : MatrixSteps::None;
  if (generic.getInputs().size() != 1 || !isa<YieldOp>(generic.getBody().front().front()))
    return MatrixSteps::None;
  Operation *step = coarseStepOf(generic.getCombiner());
  TileAccess read = tileAccessOf(generic->getOpOperand(0));
  if (!step || !needsNoMask(read) || read.kind < ReadKind::Whole || read.kind == ReadKind::Transposed)
    return MatrixSteps::None;
  // A tile that is padded along the reduced axis goes to the vector unit.
  bool isAlongTiles = generic.getTiling() != Tiling::Lanewise;
  if (isAlongTiles && generic.getDomain().back() < kTileSide)
    return MatrixSteps::None;
  return isa<arith::AddFOp>(step) && isSafe             ? MatrixSteps::Sums
         : isa<arith::MaximumFOp>(step) && isAlongTiles ? MatrixSteps::Maxima
                                                        : MatrixSteps::None;
}

} // namespace tilewright::sched
