#include "passes/mapping/Blocking.h"

using namespace mlir;

namespace tilewright::tt {

ContractionShape::ContractionShape(GenericOp contraction) {
  ArrayRef<int64_t> domain = contraction.getDomain(), matrix = domain.take_back(3);
  batches = llvm::product_of(domain.drop_back(3));
  rows = tilesAlong(matrix[0]);
  columns = tilesAlong(matrix[1]);
  depth = tilesAlong(matrix[2]);
  auto bytesOf = [](Value factor) { return tileBytesOf(tilesOf(Access::of(factor).source).getFormat()); };
  leftTileBytes = bytesOf(contraction.getInputs()[0]);
  rightTileBytes = bytesOf(contraction.getInputs()[1]);
}

BlockPlan::BlockPlan(GenericOp contraction) : shape(contraction) {
  BlockingAttr blocking = *contraction.getBlocking();
  batchParts = blocking.getBatchParts();
  rowParts = blocking.getRowParts();
  columnParts = blocking.getColumnParts();
  rowsInner = blocking.getRowsInner();
  stride = blocking.getStride();
  width = blocking.getWidth();
  strips = blocking.getStrips();
  depth = blocking.getDepth();
}

BlockingAttr BlockPlan::attribute(MLIRContext *context) const {
  return BlockingAttr::get(context, batchParts, rowParts, columnParts, rowsInner, stride, width, strips, depth);
}

bool BlockPlan::innerIsRectangle() const {
  if (innerParts() == 1)
    return false;
  if (innerParts() > kGridWidth)
    return stride % kGridWidth == 0 && innerParts() % kGridWidth == 0;
  return kGridWidth % stride == 0 || stride % kGridWidth == 0;
}

int64_t BlockPlan::rightPages() const {
  bool isReadOnce = isResident() && batchesEach() * panelsEach() == 1;
  return isReadOnce || bytesWith(2) > kMaxFifoBytes ? 1 : 2;
}

int64_t largestFifoBytesOf(Operation *function) {
  int64_t bytes = kSmallFifoBytes;
  for (GenericOp generic : function->getRegion(0).getOps<GenericOp>())
    if (generic.getBlocking())
      bytes = std::max(bytes, BlockPlan(generic).fifoBytes());
  return bytes;
}

LogicalResult checkLaidOut(GenericOp generic) {
  auto isStored = [](Value operand) {
    Value source = Access::of(operand).source;
    return tilesOf(source) || source.getDefiningOp<IotaOp>();
  };
  if (!generic.getTiling() || !llvm::all_of(generic->getOperands(), isStored) ||
      !llvm::all_of(generic.getResults(), [](Value result) { return tilesOf(result) != nullptr; }))
    return generic.emitOpError("has no legal layout; run tt-legalize-layout first");
  return success();
}

LogicalResult checkSharded(Operation *function) {
  for (GenericOp generic : function->getRegion(0).getOps<GenericOp>()) {
    if (failed(checkLaidOut(generic)))
      return failure();
    if (generic.getTiling() != Tiling::Contract)
      continue;
    if (!generic.getBlocking())
      return generic.emitOpError("has no blocking; run tt-shard first");
    if (generic.getDomain().back() % kTileSide != 0 &&
        tileAccessOf(generic->getOpOperand(1)).kind == ReadKind::Transposed)
      return generic.emitOpError("can only transpose a factor whose contracted length fills its tiles");
    BlockPlan plan(generic);
    if (std::min({plan.batchParts, plan.rowParts, plan.columnParts, plan.width, plan.strips, plan.depth}) < 1 ||
        plan.stride < plan.innerParts() || plan.stride * plan.outerParts() * plan.batchParts > workersOf(generic) ||
        plan.width > widestStripOf(generic) || plan.shape.depth % plan.depth != 0 ||
        (!plan.isResident() && plan.strips != 1) || plan.fifoBytes() > kMaxFifoBytes)
      return generic.emitOpError("has a blocking that does not fit the grid, Dst, L1 or the contracted length");
  }
  return success();
}

int64_t widestStripOf(GenericOp contraction) {
  // Further results of an epilogue would need slots for each tile of a strip.
  return usesMatrixUnit(contraction) && contraction.getNumResults() == 1 ? kValueSlots - epilogueSlotsOf(contraction)
                                                                         : 1;
}

int64_t epilogueSlotsOf(GenericOp contraction) {
  // The first result replaces the sum; further ones stay until the whole strip is packed.
  return static_cast<int64_t>(
      std::max<size_t>(contraction.getEpilogueInputs().size(), contraction.getNumResults() - 1));
}

} // namespace tilewright::tt
