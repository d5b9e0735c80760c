#include "passes/mapping/Blocking.h"

#include "passes/mapping/Epilogue.h"
#include "passes/mapping/Formats.h"
#include "tilewright/tensor/Channels.h"

using namespace mlir;

namespace tilewright::tt {

namespace {

bool isPrefetch(Value operand) { return Access::of(operand).source.getDefiningOp<PrefetchOp>() != nullptr; }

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
  for (OpOperand &operand : generic->getOpOperands())
    if (isPrefetch(operand.get()) && !Alignment(operand).isLocalUnder(deal))
      return generic.emitOpError("reads a prefetch that does not lie where it is needed");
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
  Access right = Access::of(contraction.getInputs()[1]);
  phases = llvm::to_underlying(contraction.getFidelity());
  passes = tilesOf(right.source).getFormat() == Format::BFP4 ? (phases + 1) / 2 : phases;
  isRightCommon = llvm::none_of(llvm::seq(domain.size() - 3), [&](size_t batch) { return right.dependsOn(batch); });
  if (std::optional<Halo> found = Halo::of(contraction->getOpOperand(0)))
    halo = std::make_shared<Halo>(*found);
  measuresLeft = usesMatrixUnit(contraction);
  WeightsOp weights = rightWeightsOf(contraction);
  measuresRight = measuresLeft && !weights;
  canHoldNorms = weights && rowsOfNormsIn(weights) != 0;
  bool hasInputs = !llvm::all_of(contraction.getEpilogueInputs(), isPrefetch);
  otherFifoBytes = (hasInputs ? kInputFifoBytes : 0) + (contraction->hasAttr(kChainedAttribute) ? 0 : kResultFifoBytes);
}

BlockPlan::BlockPlan(GenericOp contraction)
    : shape(contraction), deal(Deal::of(contraction.getDealAttr()).value_or(Deal())),
      width(contraction.getBlockingAttr().getWidth()), height(contraction.getBlockingAttr().getHeight()),
      strips(contraction.getBlockingAttr().getStrips()), bands(contraction.getBlockingAttr().getBands()),
      depth(contraction.getBlockingAttr().getDepth()), streams(contraction.getBlockingAttr().getStreams()),
      isLeftHeld(isPrefetch(contraction.getInputs()[0])), isRightHeld(isPrefetch(contraction.getInputs()[1])) {}

int64_t BlockPlan::stripStagger() const {
  constexpr int64_t kRowsAtOnce = 3, kStaggers = 4;
  auto busiestChannel = [&](int64_t stagger) {
    std::array<int64_t, kDramChannels> loads{};
    for (int64_t part : llvm::seq(deal.partsUsed(kColumns, shape.tiles()))) {
      int64_t first = part * deal.each[kColumns] + part * stagger % wholeStrips() * width;
      for (int64_t tile : llvm::seq(kRowsAtOnce * width))
        ++loads[(tile / width * shape.columns + first + tile % width) % kDramChannels];
    }
    return *llvm::max_element(loads);
  };
  int64_t best = 0;
  for (int64_t stagger = 1; stagger < std::min(kStaggers, wholeStrips()); ++stagger)
    best = busiestChannel(stagger) < busiestChannel(best) ? stagger : best;
  return best;
}

int64_t Paging::pages() const {
  // One more page overlaps transfers with arithmetic, and further ones hide the latency of short ones, and of a
  // multicast.
  constexpr int64_t kAheadBytes = 64 << 10, kMostAhead = 6;
  return turns == 0
             ? 0
             : std::min({turns,
                         held + std::clamp<int64_t>(kAheadBytes / pageBytes + (multicasts ? 1 : 0), 1, kMostAhead),
                         kMostPages});
}

int64_t BlockPlan::segments() const {
  if (!shape.measuresLeft)
    return 1;
  int64_t most = shape.depth <= kLongestSegment ? chunks() : std::max<int64_t>(kLongestSegment / depth, 1);
  return llvm::divideCeilSigned(chunks(), std::min(most, kMostPages));
}

bool BlockPlan::fitsIn(int64_t bytes) const {
  // A segment's sum needs a slot in which to meet the earlier ones'.
  if (shape.measuresLeft && (depth > kLongestSegment || (segments() > 1 && slots() >= kDstSlots)))
    return false;
  return std::max({left().held, right().held, leftNorms().held}) <= kMostPages && fifoBytes() <= bytes &&
         (!shape.halo || patch().stripBytes() <= kMostStripRows * kStripRowBytes);
}

Paging BlockPlan::left() const {
  if (isLeftHeld)
    return {};
  // The workers that differ only in their columns need the same left tiles.
  return {shape.halo ? patch().bytes : height * depth * shape.leftTileBytes,
          batchesEach() * panelsEach() * llvm::divideCeilSigned(bandsEach(), bands) * chunks(),
          keepsLeft()          ? chunks()
          : shape.measuresLeft ? chunksPerSegment()
                               : 1,
          deal.formsRectangles(kColumns)};
}

Paging BlockPlan::right() const {
  if (isRightHeld)
    return {};
  int64_t panel = strips * chunks();
  return {depth * width * shape.rightTileBytes, panelsFetched() * panel * (streams ? bandsEach() : 1),
          keepsRight()          ? panel
          : shape.measuresRight ? chunksPerSegment()
                                : 1,
          deal.formsRectangles(kRows)};
}

// The unpack thread frees a page of norms before it starts on the next, so one that the worker fills needs no spare.

Paging BlockPlan::leftNorms() const {
  int64_t pages = !shape.measuresLeft ? 0 : keepsLeft() ? segments() : 1;
  return {bands * height * shape.leftTileBytes, pages, pages};
}

Paging BlockPlan::rightNorms() const {
  if (!shape.measuresLeft || holdsNorms())
    return {};
  int64_t held = !keepsRightNorms() ? 1 : strips * (shape.measuresRight ? segments() : 1);
  bool isReadAgain = batchesEach() * panelsEach() * strips * (keepsRightNorms() ? 1 : bandsEach()) > held;
  return {width * shape.rightTileBytes, held + (!shape.measuresRight && isReadAgain ? 1 : 0), held};
}

int64_t fifoBytesOf(Operation *stage) {
  auto generic = dyn_cast<GenericOp>(stage);
  return generic && generic.getBlocking() ? BlockPlan(generic).fifoBytes() : kSmallFifoBytes;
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
    if (plan.shape.measuresRight && plan.shape.rightTileBytes != plan.shape.leftTileBytes)
      return generic.emitOpError("needs a right factor of bf16, or whole columns of weights");
    if (std::min({plan.width, plan.height, plan.strips, plan.bands, plan.depth, *llvm::min_element(plan.deal.each)}) <
            1 ||
        plan.width > EpiloguePlan(generic).widestStrip() / plan.height || plan.depth > plan.shape.depth ||
        (plan.shape.halo ? plan.shape.halo->depthUpTo(plan.depth) != plan.depth : plan.bands != 1) ||
        !plan.fitsIn(dataBytesOf(generic)))
      return generic.emitOpError("has a blocking that does not fit Dst, L1 or the contracted length");
  }
  return success();
}

} // namespace tilewright::tt
