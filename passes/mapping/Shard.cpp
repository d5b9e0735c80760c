#include "passes/mapping/Blocking.h"
#include "passes/mapping/Costs.h"
#include "tilewright/passes/Mapping.h"
#include "tilewright/tt/Index.h"

namespace tilewright {
#define GEN_PASS_DEF_SHARD
#include "tilewright/passes/Mapping.h.inc"
} // namespace tilewright

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

/// Searches the ways to deal out and block one contraction.
class BlockingSearch {
public:
  explicit BlockingSearch(GenericOp contraction)
      : shape_(contraction), best_(shape_), onMatrixUnit_(usesMatrixUnit(contraction)),
        epilogueSlots_(epilogueSlotsOf(contraction)), left_(contraction->getOpOperand(0)),
        right_(contraction->getOpOperand(1)) {
    epilogueCycles_ = cyclesOf(contraction.getEpilogue()) +
                      kTileMoveCycles * static_cast<int64_t>(contraction.getEpilogueInputs().size());
    widest_ = widestStripOf(contraction);
    workers_ = workersOf(contraction);
  }

  BlockPlan run() {
    BlockPlan plan(shape_);
    for (bool rowsInner : {false, true}) {
      plan.rowsInner = rowsInner;
      int64_t innerTiles = rowsInner ? shape_.rows : shape_.columns,
              outerTiles = rowsInner ? shape_.columns : shape_.rows;
      for (int64_t inner = 1; inner <= std::min<int64_t>(llvm::alignTo(innerTiles, kGridWidth), workers_); ++inner) {
        for (int64_t stride : {inner, static_cast<int64_t>(llvm::alignTo(inner, 4)),
                               static_cast<int64_t>(llvm::alignTo(inner, kGridWidth))}) {
          for (int64_t outer = 1; outer <= std::min(outerTiles, workers_ / stride); ++outer) {
            plan.stride = stride;
            plan.rowParts = rowsInner ? inner : outer;
            plan.columnParts = rowsInner ? outer : inner;
            plan.batchParts = std::min(shape_.batches, workers_ / (stride * outer));
            tryBlocks(plan);
          }
        }
      }
    }
    return best_;
  }

private:
  struct Factor {
    explicit Factor(OpOperand &operand) {
      TileAccess read = tileAccessOf(operand);
      tileCycles = cyclesOf(read.kind);
      inDram = !read.access.source.getDefiningOp<GenericOp>();
    }
    int64_t tileCycles;
    bool inDram;
  };

  void tryBlocks(BlockPlan plan) {
    int64_t columns = divideCeilSigned(shape_.columns, plan.columnParts);
    for (plan.width = 1; plan.width <= std::min(widest_, columns); ++plan.width) {
      // The fewest panels that fit, and a few more, which start sooner and overlap better.
      int64_t strips = divideCeilSigned(columns, plan.width), tried = 0;
      plan.depth = shape_.depth;
      for (int64_t panels = 1; panels <= strips && tried < 3; panels += 1 + panels / 8) {
        plan.strips = divideCeilSigned(strips, panels);
        tried += consider(plan);
      }
      plan.strips = 1;
      constexpr int64_t kDeepestChunk = 16;
      for (plan.depth = std::min(kDeepestChunk, shape_.depth - 1); plan.depth > 0; --plan.depth)
        if (shape_.depth % plan.depth == 0 && consider(plan))
          break;
    }
  }

  bool consider(const BlockPlan &plan) {
    if (plan.fifoBytes() > kMaxFifoBytes)
      return false;
    if (int64_t cycles = cyclesOfPlan(plan); cycles < bestCycles_)
      std::tie(best_, bestCycles_) = std::pair(plan, cycles);
    return true;
  }

  int64_t cyclesOfPlan(const BlockPlan &plan) const {
    constexpr int64_t kUnpackCycles = 26, kStripCycles = 150, kLatencyCycles = 500, kHandshakeCycles = 900;
    int64_t rows = plan.batchesEach() * plan.panelsEach() * plan.rowsEach(), chunks = shape_.depth / plan.depth;
    int64_t perStep = onMatrixUnit_ ? std::max(kMatrixProductCycles * plan.width, kUnpackCycles * (plan.width + 1))
                                    : kVectorProductCycles;
    bool overlapsPacking = plan.width + epilogueSlots_ <= kDstSlots / 2;
    int64_t strip = shape_.depth * perStep + plan.width * (epilogueCycles_ + (overlapsPacking ? 0 : kTileMoveCycles)) +
                    kStripCycles;
    int64_t compute = rows * plan.strips * strip;

    auto pageCycles = [&](const Factor &factor, int64_t tiles, bool multicasts) {
      return tiles * factor.tileCycles + kLatencyCycles + (multicasts ? kHandshakeCycles : 0);
    };
    int64_t leftPage = pageCycles(left_, plan.depth, plan.multicastsLeft());
    int64_t rightPage = pageCycles(right_, plan.depth * plan.strips * plan.width, plan.multicastsRight());
    int64_t rightPages = plan.isResident() ? plan.batchesEach() * plan.panelsEach() : rows * chunks;
    int64_t reading = rows * chunks * leftPage + rightPages * rightPage;

    int64_t leftBytes = shape_.batches * shape_.rows * shape_.depth * shape_.leftTileBytes;
    int64_t rightBytes = shape_.batches * shape_.columns * shape_.depth * shape_.rightTileBytes;
    int64_t traffic = (leftBytes * plan.leftReads() + rightBytes * plan.rightReads()) / kChipBytesPerCycle;
    // A factor that would cross DRAM twice is copied into L1 first.
    int64_t staging = (left_.inDram && plan.leftReads() > 1 ? kStageCycles + leftBytes / kChipBytesPerCycle : 0) +
                      (right_.inDram && plan.rightReads() > 1 ? kStageCycles + rightBytes / kChipBytesPerCycle : 0);

    // Arithmetic starts when the first pages are in, and with a single page it waits for every panel.
    int64_t waiting = leftPage + rightPage * (plan.rightPages() == 1 ? rightPages : 1);
    int64_t lastRow = plan.strips * strip / chunks;
    return staging + std::max(waiting + compute, std::max(reading, traffic) + lastRow) + traffic / 8;
  }

  ContractionShape shape_;
  BlockPlan best_;
  int64_t bestCycles_ = INT64_MAX;
  bool onMatrixUnit_;
  int64_t epilogueSlots_, epilogueCycles_, widest_, workers_;
  Factor left_, right_;
};

/// The number of parts that finishes a reduction soonest.
int64_t bestSplitsOf(GenericOp reduction) {
  bool folds = reduction.getTiling() != Tiling::Lanewise;
  int64_t workers = workersOf(reduction), results = tileCountOf(reduction.getParallelShape());
  Shape reduced(reduction.getReducedShape());
  if (folds)
    reduced.back() = tilesAlong(reduced.back());
  int64_t steps = llvm::product_of(reduced);

  int64_t combine = cyclesOf(reduction.getCombiner()) + kTileMoveCycles * reduction.getIdentities()->size();
  int64_t reading = 0;
  for (OpOperand &input : reduction.getInputsMutable())
    reading += cyclesOf(tileAccessOf(input).kind);
  int64_t step = std::max(reading, cyclesOf(reduction.getBody()) + combine + kTileMoveCycles);
  int64_t finish = folds ? kFoldCycles + 2 * combine : 0;

  int64_t best = 1, bestCycles = divideCeilSigned(results, workers) * (steps * step + finish);
  for (int64_t splits = 2; splits <= std::min(steps, workers); ++splits) {
    int64_t each = divideCeilSigned(steps, splits);
    if ((splits - 1) * each >= steps)
      continue;
    // A column of partial results takes a write for each row.
    int64_t write = reduction.getTiling() == Tiling::FoldColumns ? cyclesOf(ReadKind::Runs) : kTileMoveCycles;
    int64_t partial = divideCeilSigned(results * splits, workers) * (each * step + finish + write);
    int64_t total = partial + kStageCycles +
                    divideCeilSigned(results, workers) * ((folds ? tilesAlong(splits) : splits) * 2 * combine + finish);
    if (total < bestCycles)
      std::tie(best, bestCycles) = std::pair(splits, total);
  }
  return best;
}

void split(GenericOp reduction, int64_t splits) {
  OpBuilder builder(reduction);
  MLIRContext *context = builder.getContext();
  Tiling tiling = *reduction.getTiling();
  Shape shape(reduction.getParallelShape()), domain = shape;
  domain.push_back(splits);
  SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), context);
  AffineExpr part = index.pop_back_val();
  if (tiling == Tiling::Lanewise) {
    shape.insert(shape.begin(), splits);
    index.insert(index.begin(), part);
  } else {
    size_t axis = shape.size() - (tiling == Tiling::FoldRows ? 2 : 1);
    shape[axis] = splits;
    index[axis] = part;
  }

  GenericOp partial =
      rebuildGeneric(builder, reduction, reduction.getInputs(), copyOf(reduction.getBody()), {}, nullptr);
  partial.setTiling(tiling);
  partial.setSplits(splits);
  SmallVector<Value> parts;
  for (Value result : partial.getResults()) {
    Type element = elementTypeOf(result);
    Format format = element.isF32() ? Format::F32 : element.isInteger(1) ? Format::BF16 : Format::I32;
    result.setType(RankedTensorType::get(shape, element, TilesAttr::get(context, format, Memory::Unplaced, 0)));
    parts.push_back(
        buildView(builder, reduction.getLoc(), result, AffineMap::get(domain.size(), 0, index, context), domain));
  }

  // What remains of the reduction combines the parts and runs the epilogue.
  reduction.getInputsMutable().assign(parts);
  reduction.setDomain(domain);
  reduction.setReduced(1);
  Region &body = reduction.getBody();
  body.dropAllReferences();
  body.getBlocks().clear();
  Block *block = builder.createBlock(&body, {}, llvm::map_to_vector(parts, elementTypeOf),
                                     SmallVector<Location>(parts.size(), reduction.getLoc()));
  YieldOp::create(builder, reduction.getLoc(), block->getArguments());
}

struct ShardPass : impl::ShardBase<ShardPass> {
  void runOnOperation() override {
    for (GenericOp generic : llvm::to_vector(getOperation().getOps<GenericOp>())) {
      if (failed(checkLaidOut(generic)))
        return signalPassFailure();
      if (generic.getTiling() == Tiling::Contract)
        generic.setBlockingAttr(BlockingSearch(generic).run().attribute(&getContext()));
      else if (generic.isReduction() && !generic.getSplits())
        if (int64_t splits = bestSplitsOf(generic); splits > 1)
          split(generic, splits);
    }
  }
};

} // namespace
} // namespace tilewright::tt
