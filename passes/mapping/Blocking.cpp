#include "passes/mapping/Blocking.h"

using namespace mlir;

namespace tilewright::tt {

namespace {

/// Two pages overlap transfers with arithmetic, and more hide the latency of short ones.
int64_t pagesFor(int64_t pageBytes, int64_t turns) {
  constexpr int64_t kAheadBytes = 128 << 10;
  return std::min(turns, std::clamp<int64_t>(kAheadBytes / pageBytes, 2, kMostFactorPages));
}

LogicalResult checkDeals(GenericOp generic) {
  int64_t workers = workersOf(generic);
  std::optional<Deal> deal = Deal::of(generic.getDealAttr());
  std::optional<unsigned> folded = foldedAxisOf(generic);
  int64_t splits = deal && folded ? deal->partsUsed(*folded, workOf(generic)) : 1;
  bool isSplitAlike = (!deal && !folded) || static_cast<int64_t>(generic.getSplits().value_or(1)) == splits;
  auto fits = [&](Value result) {
    std::optional<Deal> stored = Deal::of(tilesOf(result).getDeal());
    return !stored || (stored->fits(tilesIn(shapeOf(result)), workers) && keepsResults(generic, *stored));
  };
  if ((deal && !deal->fits(workOf(generic), workers)) || !isSplitAlike || !llvm::all_of(generic.getResults(), fits))
    return generic.emitOpError("has a deal that does not fit the grid, its tiles or its splits");
  return success();
}

} // namespace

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

BlockPlan::BlockPlan(GenericOp contraction)
    : shape(contraction), deal(Deal::of(contraction.getDealAttr()).value_or(Deal())),
      width(contraction.getBlockingAttr().getWidth()), strips(contraction.getBlockingAttr().getStrips()),
      depth(contraction.getBlockingAttr().getDepth()) {}

int64_t BlockPlan::leftPages() const { return pagesFor(leftPageBytes(), leftTurns()); }

int64_t BlockPlan::rightPages() const {
  int64_t pages = pagesFor(rightPageBytes(), rightTurns());
  return bytesWith(pages) > kMaxFifoBytes ? 1 : pages;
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
    if (failed(checkLaidOut(generic)) || failed(checkDeals(generic)))
      return failure();
    if (generic.getTiling() != Tiling::Contract)
      continue;
    if (!generic.getBlocking() || !generic.getDeal())
      return generic.emitOpError("has no blocking; run tt-shard first");
    if (generic.getDomain().back() % kTileSide != 0 &&
        tileAccessOf(generic->getOpOperand(1)).kind == ReadKind::Transposed)
      return generic.emitOpError("can only transpose a factor whose contracted length fills its tiles");
    BlockPlan plan(generic);
    if (std::min({plan.width, plan.strips, plan.depth, *llvm::min_element(plan.deal.each)}) < 1 ||
        plan.width > widestStripOf(generic) || plan.shape.depth % plan.depth != 0 ||
        (!plan.isResident() && plan.strips != 1) || plan.fifoBytes() > kMaxFifoBytes)
      return generic.emitOpError("has a blocking that does not fit Dst, L1 or the contracted length");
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
