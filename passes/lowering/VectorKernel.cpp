#include "passes/lowering/Dst.h"
#include "passes/lowering/Kernels.h"
#include "passes/mapping/Blocking.h"
#include "passes/mapping/Formats.h"
#include "tilewright/tensix/VectorOps.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

Shape resultTilesOf(GenericOp generic) {
  unsigned rank = generic.getParallelShape().size();
  return inTiles(generic.getParallelShape(), {rank - 2, rank - 1});
}

SmallVector<int32_t> firstSlots(size_t count) { return llvm::to_vector(llvm::seq(static_cast<int32_t>(count))); }

/// Workers take the items in turn, as they hold tiles in turn, so most results need not leave their worker.
void forEachItem(KernelBuilder &kernel, int64_t items, function_ref<void(Word)> body) {
  kernel.loop(kernel.worker(), items, workersOf(kernel.generic()), body);
}

void emitCopy(KernelBuilder &kernel) {
  Shape tiles = resultTilesOf(kernel.generic());
  TileReader reader(kernel, kernel.generic()->getOpOperand(0));
  ResultGroup result(kernel, tensix::Thread::Reader, kSmallFifoBytes);
  forEachItem(kernel, llvm::product_of(tiles), [&](Word item) {
    reader.read(delinearize(item, tiles), kernel.word<tensix::ReserveOp>(result.fifo()));
    kernel.emit<tensix::PushOp>(result.fifo());
    result.write(item);
  });
}

void emitElementwise(KernelBuilder &kernel) {
  GenericOp generic = kernel.generic();
  Shape tiles = resultTilesOf(generic);
  OperandGroup inputs(kernel, generic->getOpOperands(), kSmallFifoBytes * 2 / 3);
  ResultGroup results(kernel, tensix::Thread::Pack, kSmallFifoBytes / 3);
  SmallVector<int32_t> slots = firstSlots(generic.getNumResults());
  forEachItem(kernel, llvm::product_of(tiles), [&](Word item) {
    Words tile = delinearize(item, tiles);
    inputs.read(tile);
    kernel.emit<tensix::AcquireDstOp>();
    inputs.load(0);
    inputs.map(tile, {}, slots, results.areCoarse(), copyOf(generic.getBody()));
    kernel.emit<tensix::CommitDstOp>();
    results.pack(slots);
    kernel.emit<tensix::ReleaseDstOp>();
    results.write(item);
  });
}

/// Accumulates tile upon tile, and folds the rows or columns of the accumulators once at the end.
class ReductionKernel {
public:
  explicit ReductionKernel(KernelBuilder &kernel)
      : kernel_(kernel), generic_(kernel.generic()), tiles_(resultTilesOf(generic_)),
        steps_(generic_.getReducedShape()), splits_(static_cast<int64_t>(generic_.getSplits().value_or(1))),
        inputs_(kernel, generic_->getOpOperands().take_front(generic_.getInputs().size()), kSmallFifoBytes / 2),
        epilogueInputs_(kernel, generic_->getOpOperands().drop_front(generic_.getInputs().size()), kSmallFifoBytes / 4),
        results_(kernel, tensix::Thread::Pack, kSmallFifoBytes / 4),
        accumulators_(slotsFrom(0, generic_.getBody().front().getTerminator()->getOperandTypes())) {
    if (generic_.getTiling() != Tiling::Lanewise) {
      foldedAxis_ = generic_.getTiling() == Tiling::FoldRows ? tensix::Axis::Rows : tensix::Axis::Columns;
      steps_.back() = tilesAlong(steps_.back());
    }
  }

  void emit() {
    int64_t tileCount = llvm::product_of(tiles_), stepCount = llvm::product_of(steps_);
    int64_t stepsEach = llvm::divideCeilSigned(stepCount, splits_);
    forEachItem(kernel_, splits_ * tileCount, [&](Word item) {
      Words coordinates = delinearize(item, {splits_, tileCount});
      Word part = coordinates[0], number = coordinates[1];
      Words tile = delinearize(number, tiles_);
      kernel_.emit<tensix::AcquireDstOp>();
      emitMap(kernel_, {}, firstSlots(accumulators_.size()), /*coarse=*/false,
              [&](OpBuilder &builder, ValueRange) { return identities(builder); });
      kernel_.loop(part * stepsEach, min((part + 1) * stepsEach, stepCount), 1, [&](Word step) {
        Words input = tile;
        input.append(delinearize(step, steps_));
        accumulate(input);
      });
      finish(tile);
      if (splits_ == 1 || !foldedAxis_)
        results_.write(item);
      else
        writePart(number, tile, part);
    });
  }

private:
  SmallVector<Value> identities(OpBuilder &builder) {
    return llvm::map_to_vector(generic_.getIdentities()->getAsRange<TypedAttr>(), [&](TypedAttr identity) -> Value {
      return arith::ConstantOp::create(builder, generic_.getLoc(), identity);
    });
  }

  /// Replaces what the body made of a tile's padding by the identities.
  void maskPadding(OpBuilder &builder, MutableArrayRef<Value> values, int64_t filled) {
    Location location = generic_.getLoc();
    Value position = tensix::PositionOp::create(builder, location, builder.getI32Type(), *foldedAxis_);
    Value end = arith::ConstantIntOp::create(builder, location, filled, 32);
    Value isElement = arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt, position, end);
    for (auto [value, identity] : llvm::zip_equal(values, identities(builder)))
      value = arith::SelectOp::create(builder, location, isElement, value, identity);
  }

  void accumulate(const Words &tile) {
    size_t count = accumulators_.size();
    inputs_.read(tile);
    inputs_.load(static_cast<int64_t>(count));
    auto combine = [&](int64_t filled) {
      bool coarse = precisionOf(generic_->getParentOp()) != Format::F32;
      inputs_.map(tile, accumulators_, firstSlots(count), coarse, [&](OpBuilder &builder, ValueRange values) {
        SmallVector<Value> pair(values.take_front(count));
        pair.append(inlineScalars(builder, generic_.getBody(), values.drop_front(count)));
        if (filled != 0)
          maskPadding(builder, MutableArrayRef(pair).drop_front(count), filled);
        return inlineScalars(builder, generic_.getCombiner(), pair);
      });
    };
    int64_t tail = foldedAxis_ ? generic_.getDomain().back() % kTileSide : 0;
    kernel_.when(tail == 0 ? 0 : tile.back() == steps_.back() - 1, [&] { combine(tail); }, [&] { combine(0); });
  }

  void finish(const Words &tile) {
    if (foldedAxis_)
      emitFold(kernel_, *foldedAxis_, accumulators_, generic_.getCombiner());
    SmallVector<int32_t> slots = firstSlots(generic_.getNumResults());
    if (!generic_.getEpilogue().empty()) {
      epilogueInputs_.read(tile);
      epilogueInputs_.load(static_cast<int64_t>(accumulators_.size()));
      epilogueInputs_.map(tile, accumulators_, slots, results_.areCoarse(), copyOf(generic_.getEpilogue()));
    }
    kernel_.emit<tensix::CommitDstOp>();
    results_.pack(slots);
    kernel_.emit<tensix::ReleaseDstOp>();
  }

  /// The partial results lie side by side along the axis that was folded.
  void writePart(Word number, const Words &tile, Word part) {
    int64_t partTiles = tilesAlong(splits_), columns = tiles_.back();
    if (foldedAxis_ == tensix::Axis::Rows)
      return results_.writeRow((number / columns * partTiles + part / kTileSide) * columns + number % columns,
                               part % kTileSide);
    size_t rowAxis = tiles_.size() - 2;
    results_.writeColumn(number * partTiles + part / kTileSide, part % kTileSide,
                         filledAlong(generic_.getDomain()[rowAxis], tile[rowAxis]));
  }

  KernelBuilder &kernel_;
  GenericOp generic_;
  Shape tiles_, steps_;
  int64_t splits_;
  OperandGroup inputs_, epilogueInputs_;
  ResultGroup results_;
  Slots accumulators_;
  std::optional<tensix::Axis> foldedAxis_;
};

} // namespace

void emitVectorKernel(KernelBuilder &kernel) {
  if (kernel.generic().isReduction())
    ReductionKernel(kernel).emit();
  else if (isPlainCopy(kernel.generic()))
    emitCopy(kernel);
  else
    emitElementwise(kernel);
}

} // namespace tilewright::tt
