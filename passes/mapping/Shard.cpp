#include "passes/mapping/Blocking.h"
#include "passes/mapping/CodeRoom.h"
#include "passes/mapping/Costs.h"
#include "passes/mapping/Geometry.h"
#include "passes/mapping/Relay.h"
#include "passes/mapping/RowChains.h"
#include "passes/mapping/Traffic.h"
#include "passes/mapping/WeightRoom.h"
#include "passes/mapping/Work.h"
#include "tilewright/passes/Mapping.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"

namespace tilewright {
#define GEN_PASS_DEF_SHARD
#include "tilewright/passes/Mapping.h.inc"
} // namespace tilewright

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

/// The number of parts that finishes a lanewise reduction soonest.
int64_t bestSplitsOf(GenericOp reduction, const Work &work) {
  int64_t results = llvm::product_of(work.tiles), steps = llvm::product_of(reduction.getReducedShape());
  int64_t best = 1, bestCycles = work.cyclesUnder(std::nullopt);
  for (int64_t splits = 2; splits <= std::min(steps, work.workers); ++splits) {
    int64_t each = divideCeilSigned(steps, splits);
    int64_t stepCount =
        divideCeilSigned(results * splits, work.workers) * each + divideCeilSigned(results, work.workers) * splits * 2;
    int64_t cycles = stepCount * (work.tileCycles / steps) + work.finishCycles + kStageCycles;
    if ((splits - 1) * each < steps && cycles < bestCycles)
      std::tie(best, bestCycles) = std::pair(splits, cycles);
  }
  return best;
}

/// Whether a view takes the tiles of a computed tensor out of their order, and there are enough for links to matter.
bool isShuffled(const Work &work, const Alignment &operand) {
  constexpr int64_t kFewestTilesEach = 4;
  const Access &access = operand.read.access;
  return operand.sourceDeal && access.source.getDefiningOp<GenericOp>() && !work.foldedAxis && !operand.isParallel() &&
         access.indices.empty() &&
         llvm::is_contained({ReadKind::Whole, ReadKind::Transposed, ReadKind::Runs}, operand.read.kind) &&
         llvm::product_of(work.tiles) >= kFewestTilesEach * work.workers;
}

/// The cycles of a generic under `deal`, with the operands that must come from elsewhere. Shuffled ones are free unless
/// it `followsTiles`.
int64_t cyclesWithOperands(const Work &work, ArrayRef<Alignment> operands, const std::optional<Deal> &deal,
                           bool followsTiles) {
  int64_t tilesEach =
      deal ? llvm::product_of(deal->shareOf(work.tiles)) : divideCeilSigned(llvm::product_of(work.tiles), work.workers);
  int64_t bytesEach = 0, chipCycles = 0, waiting = 0;
  for (const Alignment &operand : operands) {
    Value source = operand.read.access.source;
    if (operand.read.kind == ReadKind::Position || operand.isLocalUnder(deal) ||
        (deal && operand.read.kind == ReadKind::Row && source.getDefiningOp<WeightsOp>()))
      continue;
    int64_t tileBytes = tileBytesOf(tilesOf(source).getFormat());
    int64_t reads = tilesRead(work, operand, deal);
    int64_t bytes = reads * tileBytes / (operand.read.kind == ReadKind::Row ? kTileSide : 1);
    bytesEach += divideCeilSigned(reads * tilesEach, llvm::product_of(work.tiles)) * tileBytes;
    if (isShuffled(work, operand))
      chipCycles += followsTiles ? cyclesOnLinks(operand, deal) : 0;
    else if (std::optional<Relay> relay = Relay::of(operand, reads))
      chipCycles += relay->cycles;
    else
      chipCycles += bytes / (isComputed(source) ? servedBytesPerCycleOf(operand) : kChipBytesPerCycle);
    waiting = std::max(waiting, kLatencyCycles + (source.getDefiningOp<GenericOp>() ? kBarrierCycles : 0));
  }
  // The overlap is never perfect, so more workers are better even where the reads set the pace.
  int64_t working = work.cyclesUnder(deal);
  return waiting + std::max({working, bytesEach / kLinkBytesPerCycle, chipCycles}) + chipCycles + working / 8;
}

/// Nothing if the workers had best take tiles in turn.
std::optional<Deal> chooseDeal(GenericOp generic, const Work &work, const Followers &followers,
                               const WeightRoom &room) {
  std::vector<Alignment> operands;
  std::vector<std::optional<Deal>> candidates;
  for (OpOperand &operand : generic->getOpOperands())
    if (const std::optional<Deal> &deal = operands.emplace_back(operand).sourceDeal)
      candidates.emplace_back(deal->adaptedTo(work.tiles));
  if (!work.foldedAxis)
    candidates.emplace_back();
  llvm::append_range(candidates, dealsOver(work.tiles, work.workers));
  auto cyclesOfCandidate = [&](size_t number, bool followsTiles) {
    const std::optional<Deal> &deal = candidates[number];
    return cyclesWithOperands(work, operands, deal, followsTiles) + followers.cyclesAfter(deal) +
           room.cyclesToSpend(bytesOfResults(generic, deal), kSmallFifoBytes);
  };
  // Following tiles takes long, so only the likeliest deals get that far.
  constexpr size_t kMostFollowed = 24;
  auto ranked = llvm::map_to_vector(llvm::seq(candidates.size()),
                                    [&](size_t number) { return std::pair(cyclesOfCandidate(number, false), number); });
  llvm::sort(ranked);
  std::pair<int64_t, size_t> best{INT64_MAX, 0};
  for (auto [least, number] : ArrayRef(ranked).take_front(kMostFollowed))
    if (least < best.first)
      best = std::min(best, {cyclesOfCandidate(number, true), number});
  return candidates[best.second];
}

bool isOnlyReadByGenerics(Value tensor) {
  return llvm::all_of(tensor.getUsers(), [](Operation *user) {
    return isa<GenericOp>(user) || (isa<ViewOp>(user) && isOnlyReadByGenerics(user->getResult(0)));
  });
}

/// The results stay with the workers that compute them; partial ones go to the first of their parts, or to all.
void assign(GenericOp generic, const Deal &deal, bool toAllParts = false) {
  MLIRContext *context = generic.getContext();
  generic.setDealAttr(deal.attribute(context));
  Deal stored = deal;
  if (std::optional<unsigned> axis = foldedAxisOf(generic); axis && toAllParts)
    stored.each[*axis] = 0;
  else if (axis && deal.each[*axis] != 0)
    stored = deal.whole(*axis, tilesIn(shapeOf(generic.getResult(0)))[*axis]);
  for (Value result : generic.getResults())
    if (isOnlyReadByGenerics(result))
      result.setType(typeOf(result).cloneWithEncoding(
          TilesAttr::get(context, tilesOf(result).getFormat(), Memory::Unplaced, 0, stored.attribute(context))));
}

/// Returns the generic of the partial results.
GenericOp split(GenericOp reduction, int64_t splits) {
  OpBuilder builder(reduction);
  MLIRContext *context = builder.getContext();
  Tiling tiling = *reduction.getTiling();
  Shape shape(reduction.getParallelShape()), domain = shape;
  domain.push_back(tiling == Tiling::FoldColumns ? 2 * splits : reduction.getRanks() ? kRanks * splits : splits);
  SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), context);
  AffineExpr part = index.pop_back_val();
  if (tiling == Tiling::Lanewise) {
    shape.insert(shape.begin(), splits);
    index.insert(index.begin(), part);
  } else {
    size_t axis = shape.size() - (tiling == Tiling::FoldRows ? 2 : 1);
    shape[axis] = domain.back();
    index[axis] = part;
  }

  GenericOp partial =
      rebuildGeneric(builder, reduction, reduction.getInputs(), copyOf(reduction.getBody()), {}, nullptr);
  partial->setDiscardableAttrs(reduction->getDiscardableAttrDictionary());
  partial.removeResultFormatAttr();
  partial.setTiling(tiling);
  partial.setSplits(splits);
  SmallVector<Value> parts;
  for (Value result : partial.getResults()) {
    Type element = elementTypeOf(result);
    Format format = exactFormatOf(element);
    result.setType(RankedTensorType::get(shape, element, TilesAttr::get(context, format, Memory::Unplaced, 0)));
    parts.push_back(
        buildView(builder, reduction.getLoc(), result, AffineMap::get(domain.size(), 0, index, context), domain));
  }

  // What remains of the reduction combines the parts and runs the epilogue.
  reduction.getInputsMutable().assign(parts);
  reduction.setDomain(domain);
  reduction.setReduced(1);
  reduction.removeFactorFormatAttr();
  Region &body = reduction.getBody();
  body.dropAllReferences();
  body.getBlocks().clear();
  Block *block = builder.createBlock(&body, {}, llvm::map_to_vector(parts, elementTypeOf),
                                     SmallVector<Location>(parts.size(), reduction.getLoc()));
  YieldOp::create(builder, reduction.getLoc(), block->getArguments());
  return partial;
}

void shardVectorWork(GenericOp generic, const WeightRoom &room) {
  Work work(generic);
  if (generic.isReduction() && !work.foldedAxis) {
    if (int64_t splits = bestSplitsOf(generic, work); splits > 1) {
      split(generic, splits);
      return;
    }
  }
  Followers followers(generic);
  std::optional<Deal> deal = chooseDeal(generic, work, followers, room);
  if (!deal)
    return;
  if (std::optional<unsigned> axis = work.foldedAxis; axis && deal->partsUsed(*axis, work.tiles) > 1) {
    GenericOp partial = split(generic, deal->partsUsed(*axis, work.tiles));
    // Whole tiles of ranks go to the workers in turn.
    if (work.ranks) {
      partial.setDealAttr(deal->attribute(generic.getContext()));
      return shardVectorWork(generic, room);
    }
    bool repeats = !followers.empty() && work.isSpread && deal->parts[*axis] <= kMostRepeats;
    assign(partial, *deal, repeats);
    if (repeats)
      deal->each[*axis] = 0;
    else
      deal = deal->whole(*axis, workOf(generic)[*axis]);
  }
  assign(generic, *deal);
}

/// Down to the first op that something else needs.
void eraseIfUnused(Value tensor) {
  for (Operation *op = tensor.getDefiningOp(); isa_and_present<ViewOp, GenericOp>(op) && op->use_empty();) {
    Operation *source = op->getOperand(0).getDefiningOp();
    std::exchange(op, source)->erase();
  }
}

/// The few senders of a multicast take long to piece a view's tiles together. All workers may do it for them, in a
/// copy.
BlockPlan chooseBlockingOrCopy(GenericOp contraction, const WeightRoom &room) {
  PricedPlan direct = chooseBlocking(contraction, room);
  OpOperand &left = contraction->getOpOperand(0);
  if (direct.cycles < 4 * kStageCycles || !usesMatrixUnit(contraction) || tileAccessOf(left).kind != ReadKind::Runs ||
      scoresOf(contraction))
    return direct.plan;
  Value view = left.get();
  Access access = Access::of(view);
  CompactAccess compact(access, roleOf(left).axes);
  if (llvm::product_of(compact.access.shape) > typeOf(access.source).getNumElements())
    return direct.plan;

  OpBuilder builder(contraction);
  Access copied = compact.fromCopy(builder, contraction.getLoc(), access.shape);
  left.set(copied.build(builder, contraction.getLoc()));
  auto copy = copied.source.getDefiningOp<GenericOp>();
  shardVectorWork(copy, room);
  std::optional<Deal> deal = Deal::of(copy.getDealAttr());
  int64_t copying = cyclesWithOperands(Work(copy), Alignment(copy->getOpOperand(0)), deal, /*followsTiles=*/true) +
                    room.cyclesToSpend(bytesOfResults(copy, deal), kSmallFifoBytes);
  if (PricedPlan stored = chooseBlocking(contraction, room); copying + stored.cycles < direct.cycles) {
    eraseIfUnused(view);
    return stored.plan;
  }
  Value unused = left.get();
  left.set(view);
  eraseIfUnused(unused);
  return direct.plan;
}

void shardContraction(GenericOp contraction, WeightRoom &room) {
  BlockPlan plan = chooseBlockingOrCopy(contraction, room);
  contraction.setBlockingAttr(BlockingAttr::get(contraction.getContext(), plan.width, plan.strips, plan.depth,
                                                plan.streams, plan.height, plan.bands));
  assign(contraction, plan.deal);
  if (plan.isLeftHeld || plan.isRightHeld)
    room.hold(contraction->getOpOperand(plan.isLeftHeld ? 0 : 1));

  // A copy from DRAM may as well put the left operand's rows where they are wanted.
  Value source = Access::of(contraction.getInputs()[0]).source;
  auto copy = source.getDefiningOp<GenericOp>();
  if (copy && isPlainCopy(copy) && !Alignment(contraction->getOpOperand(0)).isLocalUnder(plan.deal) &&
      plan.deal.parts[kColumns] == 1 && !Access::of(copy.getInputs()[0]).source.getDefiningOp<GenericOp>() &&
      readersOf(source).size() == 1) {
    Deal near = Deal::cutting(workOf(copy), plan.deal.parts, plan.deal.steps);
    if (llvm::product_of(near.each) <=
        2 * divideCeilSigned(llvm::product_of(workOf(copy)), llvm::product_of(near.parts)))
      assign(copy, near);
  }
}

struct ShardPass : impl::ShardBase<ShardPass> {
  void runOnOperation() override {
    auto generics = llvm::to_vector(getOperation().getOps<GenericOp>());
    if (!llvm::all_of(generics, [](GenericOp generic) { return succeeded(checkLaidOut(generic)); }))
      return signalPassFailure();
    if (!getOperation()->hasAttr(kPrefetchRoomAttribute) && !getOperation()->hasAttr(kCodeRoomAttribute))
      reserveCodeRoom(getOperation());
    WeightRoom room(getOperation());
    for (GenericOp generic : generics) {
      if (!generic.getDeal() && !generic.getSplits()) {
        bool contracts = generic.getTiling() == Tiling::Contract;
        contracts ? shardContraction(generic, room) : shardVectorWork(generic, room);
        for (OpOperand &operand : generic->getOpOperands().drop_front(contracts ? 2 : 0))
          room.hold(operand);
      }
      room.leave(generic);
    }
    getOperation()->setAttr(kPrefetchRoomAttribute, Builder(&getContext()).getI64IntegerAttr(room.prefetchBytes()));
  }
};

} // namespace
} // namespace tilewright::tt
