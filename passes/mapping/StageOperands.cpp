#include "passes/mapping/Blocking.h"
#include "passes/mapping/Geometry.h"
#include "passes/mapping/Relay.h"
#include "passes/mapping/WeightRoom.h"
#include "passes/mapping/Work.h"
#include "tilewright/passes/Mapping.h"

namespace tilewright {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "tilewright/passes/Mapping.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// A larger copy would push other tensors out of L1, or fall back to DRAM itself.
constexpr int64_t kLargestStagedBytes = 16 << 20;
/// Less repeated traffic than this does not pay for a kernel.
constexpr int64_t kToleratedBytes = 48 << 10;

int64_t bytesReadBy(OpOperand &operand) {
  auto generic = cast<GenericOp>(operand.getOwner());
  TileAccess read = tileAccessOf(operand);
  int64_t tiles = llvm::product_of(ArrayRef(read.access.shape).drop_back(3));
  if (generic.getTiling() == Tiling::Contract && operand.getOperandNumber() < 2) {
    ContractionShape shape(generic);
    bool isLeft = operand.getOperandNumber() == 0;
    int64_t reads = shape.batches;
    if (generic.getBlocking()) {
      BlockPlan plan(generic);
      reads = isLeft ? shape.batches * plan.leftReads() : plan.rightBatches() * plan.rightReads();
    }
    tiles = reads * shape.depth * (isLeft ? shape.rows : shape.columns);
  }
  int64_t bytes = tileBytesOf(tilesOf(read.access.source).getFormat());
  if (read.kind == ReadKind::Row)
    return tiles * bytes / kTileSide;
  // Padding is filled in, not read.
  if (read.kind == ReadKind::Runs && isPlainCopy(generic) && !read.access.guard.empty())
    return tiles * bytes * 2 / 3;
  // Each worker's cache fetches whole faces, and an odd view cuts across several.
  return tiles * bytes * (read.kind == ReadKind::Elements ? 2 : 1);
}

bool isMulticast(OpOperand &operand) {
  auto generic = cast<GenericOp>(operand.getOwner());
  return generic.getBlocking() && operand.getOperandNumber() == 1 && BlockPlan(generic).right().multicasts;
}

/// Has `readers` read a copy of `tensor`.
void stage(Value tensor, MutableArrayRef<OpOperand *> readers, const std::optional<Deal> &deal = {}) {
  llvm::sort(readers, [](OpOperand *a, OpOperand *b) {
    return a->getOwner() == b->getOwner() ? a->getOperandNumber() < b->getOperandNumber()
                                          : a->getOwner()->isBeforeInBlock(b->getOwner());
  });
  OpBuilder builder(readers.front()->getOwner());
  Value staged = buildTiledCopy(builder, readers.front()->getOwner()->getLoc(), Access::identity(tensor));
  if (deal) {
    DealAttr dealt = deal->attribute(builder.getContext());
    staged.getDefiningOp<GenericOp>().setDealAttr(dealt);
    staged.setType(typeOf(staged).cloneWithEncoding(
        TilesAttr::get(builder.getContext(), tilesOf(tensor).getFormat(), Memory::Unplaced, 0, dealt)));
  }
  for (OpOperand *read : readers) {
    Access access = Access::of(read->get());
    access.source = staged;
    replaceOperand(*read, access);
  }
}

void stageIfReread(Value tensor) {
  TilesAttr tiles = tilesOf(tensor);
  SmallVector<OpOperand *> readers = readersOf(tensor);
  // A gather reads little of its table, and a row of weights is as near in DRAM as in another worker. The few
  // senders of a multicast even read DRAM faster.
  llvm::erase_if(readers, [&](OpOperand *read) {
    return !Access::of(read->get()).indices.empty() || (tensor.getDefiningOp<WeightsOp>() && isMulticast(*read)) ||
           (tensor.getDefiningOp<WeightsOp>() && tileAccessOf(*read).kind == ReadKind::Row);
  });
  if (!tiles || readers.empty())
    return;
  int64_t size = tileCountOf(shapeOf(tensor)) * tileBytesOf(tiles.getFormat());
  if (size > kLargestStagedBytes || llvm::sum_of(llvm::map_range(readers, [](OpOperand *read) {
                                      return bytesReadBy(*read);
                                    })) <= size + std::max(size / 16, kToleratedBytes))
    return;
  stage(tensor, readers);
}

void relayIfCrowded(Value tensor) {
  for (OpOperand *read : readersOf(tensor)) {
    auto reader = cast<GenericOp>(read->getOwner());
    std::optional<Deal> deal = Deal::of(reader.getDealAttr());
    if (tileCountOf(shapeOf(tensor)) > workersOf(reader))
      continue;
    if (Alignment operand(*read); !operand.isLocalUnder(deal))
      if (std::optional<Relay> relay =
              Relay::of(operand, reader.getBlocking() ? bytesReadBy(*read) / operand.bytesPerTile
                                                      : tilesRead(Work(reader), operand, deal)))
        stage(tensor, read, relay->deal);
  }
}

/// A sender takes four reads for each transposed tile, which is too slow for a factor that streams past many times.
void transposeIfStreamed(GenericOp contraction) {
  OpOperand &right = contraction->getOpOperand(1);
  if (BlockPlan plan(contraction);
      !plan.streams || plan.bandsEach() < 2 || tileAccessOf(right).kind != ReadKind::Transposed)
    return;
  OpBuilder builder(contraction);
  Access access = Access::of(right.get());
  replaceOperand(right,
                 CompactAccess(access, roleOf(right).axes).fromCopy(builder, contraction.getLoc(), access.shape));
}

struct StageOperandsPass : impl::StageOperandsBase<StageOperandsPass> {
  void runOnOperation() override {
    for (GenericOp generic : getOperation().getOps<GenericOp>())
      if (failed(checkLaidOut(generic)))
        return signalPassFailure();
    SmallVector<Value> tensors(getOperation().getArguments());
    // Most weights get a prefetch from tt-shard.
    bool isSharded = getOperation()->hasAttr(kPrefetchRoomAttribute);
    if (isSharded)
      llvm::append_range(tensors, getOperation().getOps<WeightsOp>());
    llvm::for_each(tensors, stageIfReread);
    if (!isSharded)
      return;
    for (GenericOp generic : llvm::to_vector(getOperation().getOps<GenericOp>())) {
      llvm::for_each(generic.getResults(), relayIfCrowded);
      if (generic.getBlocking())
        transposeIfStreamed(generic);
    }
  }
};

} // namespace
} // namespace tilewright::tt
