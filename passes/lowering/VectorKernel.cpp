#include "passes/lowering/Dst.h"
#include "passes/lowering/Kernels.h"
#include "passes/mapping/Blocking.h"
#include "tilewright/tensix/VectorOps.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

SmallVector<int32_t> firstSlots(size_t count) { return llvm::to_vector(llvm::seq(static_cast<int32_t>(count))); }

/// A tile of the results that this worker computes.
struct Item {
  Words tile;
  ResultTile result;
  /// How many tiles the worker has just computed along the axis that changes fastest.
  Word inLine;
  /// Which part of a split reduction this is.
  Word part;
  /// How many tiles along the columns it stands for.
  Word count = 1;
  /// How many it computes along that fastest axis.
  Word lineLength = 1;
};

int64_t stepsEachOf(GenericOp generic, int64_t steps) {
  std::optional<Deal> deal = Deal::of(generic.getDealAttr());
  std::optional<unsigned> folded = foldedAxisOf(generic);
  return deal && folded ? deal->shareOf(workOf(generic))[*folded]
                        : llvm::divideCeilSigned(steps, static_cast<int64_t>(generic.getSplits().value_or(1)));
}

/// Workers that all went through their rows in the same order could all be at the same DRAM channel.
bool touchesDram(GenericOp generic) {
  auto isInDram = [](Value tensor) { return tilesOf(tensor) && spaceOf(tensor) == tensix::Space::Dram; };
  return llvm::any_of(generic.getResults(), isInDram) ||
         llvm::any_of(generic->getOpOperands(), [&](OpOperand &operand) {
           return isInDram(Access::of(operand.get()).source) || stagingCopyOf(operand);
         });
}

/// The same goes for the workers that hold a row which all need.
bool sharesRow(GenericOp generic) {
  return llvm::any_of(generic->getOpOperands(), [](OpOperand &operand) {
    TileAccess read = tileAccessOf(operand);
    Triple tiles = read.kind == ReadKind::Whole ? tilesIn(shapeOf(read.access.source)) : Triple{};
    return tiles[kBatches] * tiles[kRows] == 1 && tiles[kColumns] > 1 && !isLocal(operand);
  });
}

/// A link of a chain gets one row at a time.
unsigned lineAxisOf(const KernelBuilder &kernel, const Deal &deal) {
  return kernel.isChain() ? kColumns : fastestAxisOf(deal);
}

/// If it `takesLines`, a dealt worker gets only the first item of each of its rows.
void forEachItem(KernelBuilder &kernel, function_ref<void(const Item &)> body, bool takesLines = false) {
  GenericOp generic = kernel.generic();
  ArrayRef<int64_t> shape = generic.getParallelShape();
  Triple tiles = tilesIn(shape);
  auto itemAt = [&](Word batch, Word row, Word column) {
    Item item{delinearize(batch, shape.drop_back(2))};
    item.tile.append({row, column});
    return item;
  };
  auto splits = static_cast<int64_t>(generic.getSplits().value_or(1));
  std::optional<Deal> deal = Deal::of(generic.getDealAttr());
  int64_t workers = workersOf(generic);
  kernel.setReaders(deal ? llvm::product_of(deal->parts) : std::min(splits * llvm::product_of(tiles), workers));
  if (!deal) {
    bool staysHere = llvm::any_of(generic->getOpOperands(), [](OpOperand &operand) { return isLocal(operand); }) ||
                     llvm::any_of(generic->getResults(), [](OpResult result) { return isLocal(result); });
    Word turn = staysHere ? kernel.worker() : kernel.word<tensix::TurnOp>();
    // A constant result waits for nothing, so it keeps off the first worker, which finishes most small programs.
    if (!staysHere && copiesWeights(generic) && llvm::product_of(tiles) < kGridWidth)
      turn = (kernel.worker() + workers - 1) % workers;
    return kernel.loop(turn, splits * llvm::product_of(tiles), workers, [&](Word number) {
      Words index = delinearize(number, {splits, tiles[kBatches], tiles[kRows], tiles[kColumns]});
      Item item = itemAt(index[1], index[2], index[3]);
      item.result = {number, number / workers};
      item.part = index[0];
      body(item);
    });
  }

  std::optional<unsigned> folded = foldedAxisOf(generic);
  Triple share = deal->shareOf(tiles);
  bool isStaggered = (touchesDram(generic) || sharesRow(generic)) && !takesLines;
  kernel.withParts(*deal, [&](const std::array<Word, 3> &parts) {
    Share own = shareAt(*deal, tiles, parts);
    if (folded)
      std::tie(own.first[*folded], own.count[*folded], share[*folded]) = std::tuple(0, 1, 1);
    const std::array<Word, 3> &first = own.first;
    auto along = [&](unsigned axis, function_ref<void(Word)> inner) { kernel.loopAlong(axis, own.count[axis], inner); };
    Word part = folded && deal->each[*folded] != 0 ? parts[*folded] : 0;
    kernel.when(part < splits, [&] {
      along(kBatches, [&](Word batch) {
        along(kRows, [&](Word row) {
          kernel.loop(takesLines ? min(own.count[kColumns], 1) : own.count[kColumns], [&](Word turn) {
            Word column = isStaggered ? kernel.staggered(turn, own.count[kColumns]) : turn;
            Words at{first[kBatches] + batch, first[kRows] + row, first[kColumns] + column};
            Item item = itemAt(at[0], at[1], at[2]);
            item.result = {(at[0] * tiles[kRows] + at[1]) * tiles[kColumns] + at[2],
                           (batch * share[kRows] + row) * share[kColumns] + column};
            item.part = part;
            item.inLine = std::array{batch, row, turn}[lineAxisOf(kernel, *deal)];
            item.lineLength = own.count[lineAxisOf(kernel, *deal)];
            item.count = takesLines ? own.count[kColumns] : 1;
            body(item);
          });
        });
      });
    });
  });
}

void emitCopy(KernelBuilder &kernel) {
  TileReader reader(kernel, kernel.generic()->getOpOperand(0));
  ResultGroup result(kernel, tensix::Thread::Reader, kSmallFifoBytes);
  auto copyLine = [&](const Item &item) {
    result.fill(item.result, [&](size_t, Word address) {
      kernel.stride(item.count, [&](Word done) {
        Words tile = item.tile;
        tile.back() = tile.back() + done;
        return reader.readSome(tile, item.count - done, address + done * reader.bytes());
      });
    });
    result.write(item.result.number);
  };
  // Tiles side by side share the work of finding their runs.
  forEachItem(kernel, copyLine, reader.access().kind == ReadKind::Runs && isLocal(kernel.generic()->getResult(0)));
}

void emitElementwise(KernelBuilder &kernel) {
  GenericOp generic = kernel.generic();
  SmallVector<unsigned> inner;
  if (std::optional<Deal> deal = Deal::of(generic.getDealAttr()); deal && deal->each[lineAxisOf(kernel, *deal)] > 1) {
    unsigned axis = lineAxisOf(kernel, *deal), end = generic.getDomain().size() - (kColumns - axis);
    inner = llvm::to_vector(llvm::seq(axis == kBatches ? 0 : end - 1, end));
  }
  OperandGroup inputs(kernel, generic->getOpOperands(), 0, kSmallFifoBytes * 2 / 3, inner, generic.getNumResults());
  ResultGroup results(kernel, tensix::Thread::Pack, kSmallFifoBytes / 3);
  SmallVector<int32_t> slots = firstSlots(generic.getNumResults());
  int64_t mostSections = kernel.slotsUsed() <= kDstSlots / 2 ? 2 : 1;
  forEachItem(kernel, [&](const Item &item) {
    kernel.emit<tensix::AcquireDstOp>();
    // The line may start at its last tile, of which only a part would be read.
    Words whole = item.tile;
    for (unsigned dimension : inner)
      whole[dimension] = 0;
    kernel.when(item.inLine == 0, [&] { inputs.read(whole, OperandGroup::Steady); });
    kernel.when(item.inLine < mostSections, [&] {
      inputs.load(item.tile, OperandGroup::Steady, 0, item.inLine + 1 == min(item.lineLength, mostSections));
    });
    inputs.read(item.tile);
    inputs.load(item.tile);
    inputs.map(item.tile, {}, slots, copyOf(generic.getBody()));
    kernel.emit<tensix::CommitDstOp>();
    results.pack(item.result, slots);
    kernel.emit<tensix::ReleaseDstOp>();
    results.write(item.result.number);
  });
}

/// Accumulates tile upon tile, and folds the rows or columns of the accumulators once at the end.
class ReductionKernel {
public:
  explicit ReductionKernel(KernelBuilder &kernel)
      : kernel_(kernel), generic_(kernel.generic()), tiles_(tilesIn(generic_.getParallelShape())),
        steps_(generic_.getReducedShape()), splits_(static_cast<int64_t>(generic_.getSplits().value_or(1))),
        parts_(partsCombinedBy(generic_)),
        accumulators_(slotsFrom(0, generic_.getBody().front().getTerminator()->getOperandTypes())),
        inputs_(kernel, generic_->getOpOperands().take_front(generic_.getInputs().size()),
                parts_ != 0 ? 0 : static_cast<int64_t>(accumulators_.size()), kSmallFifoBytes / 2,
                llvm::to_vector(llvm::seq<unsigned>(generic_.getParallelShape().size(), generic_.getDomain().size()))),
        epilogueInputs_(kernel, generic_->getOpOperands().drop_front(generic_.getInputs().size()),
                        static_cast<int64_t>(accumulators_.size()), kSmallFifoBytes / 4),
        results_(kernel, tensix::Thread::Pack, kSmallFifoBytes / 4) {
    if (generic_.getTiling() != Tiling::Lanewise) {
      foldedAxis_ = generic_.getTiling() == Tiling::FoldRows ? tensix::Axis::Rows : tensix::Axis::Columns;
      steps_.back() = tilesAlong(steps_.back());
    }
  }

  void emit() {
    int64_t stepCount = llvm::product_of(steps_), stepsEach = stepsEachOf(generic_, stepCount);
    // Equal rows must round alike, whichever worker has them.
    bool isStaggered = touchesDram(generic_) &&
                       llvm::none_of(generic_.getCombiner().getOps(), llvm::IsaPred<arith::AddFOp, arith::MulFOp>);
    forEachItem(kernel_, [&](const Item &item) {
      auto inputAt = [&](Word step) {
        Words input = item.tile;
        input.append(delinearize(step, steps_));
        return input;
      };
      kernel_.emit<tensix::AcquireDstOp>();
      if (parts_ != 0) {
        for (int32_t step = 0; step < stepCount; ++step) {
          inputs_.read(inputAt(step));
          inputs_.load(inputAt(step), OperandGroup::Changing, step * static_cast<int32_t>(accumulators_.size()));
        }
      } else {
        emitMap(kernel_, {}, firstSlots(accumulators_.size()),
                [&](OpBuilder &builder, ValueRange) { return identities(builder); });
        inputs_.read(inputAt(0), OperandGroup::Steady);
        inputs_.load(inputAt(0), OperandGroup::Steady);
        Word first = item.part * stepsEach;
        Word count = stepCount % stepsEach == 0 ? stepsEach : min(stepsEach, stepCount - first);
        kernel_.loop(count, [&](Word turn) {
          accumulate(inputAt(first + (isStaggered ? kernel_.staggered(turn, count) : turn)));
        });
        inputs_.finishSteps();
      }
      finish(item);
      if (splits_ == 1 || !foldedAxis_)
        results_.write(item.result.number);
      else
        writePart(item);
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
    inputs_.load(tile);
    auto combine = [&](int64_t filled) {
      if (generic_.getRanks())
        return rank(tile, filled);
      auto step = [&](OpBuilder &builder, ValueRange values) {
        SmallVector<Value> pair(values.take_front(count));
        pair.append(inlineScalars(builder, generic_.getBody(), values.drop_front(count)));
        if (filled != 0)
          maskPadding(builder, MutableArrayRef(pair).drop_front(count), filled);
        return inlineScalars(builder, generic_.getCombiner(), pair);
      };
      inputs_.map(tile, accumulators_, firstSlots(count), step, foldedAxis_);
    };
    int64_t tail = foldedAxis_ ? generic_.getDomain().back() % kTileSide : 0;
    kernel_.when(tail == 0 ? 0 : tile.back() == steps_.back() - 1, [&] { combine(tail); }, [&] { combine(0); });
  }

  void rank(const Words &tile, int64_t filled) {
    constexpr int32_t kBest = 0, kOthers = 1;
    inputs_.map(tile, {}, {kOthers}, [&](OpBuilder &builder, ValueRange values) {
      SmallVector<Value> keys = inlineScalars(builder, generic_.getBody(), values);
      if (filled != 0)
        maskPadding(builder, keys, filled);
      return keys;
    });
    kernel_.emit<tensix::RankOp>(kBest, kOthers, ranksSortedTiles(generic_));
  }

  void finish(const Item &item) {
    const Words &tile = item.tile;
    if (foldedAxis_ && !generic_.getRanks()) {
      tensix::FoldOp fold = emitFold(kernel_, *foldedAxis_, accumulators_, generic_.getCombiner());
      fold.setCompacts(splits_ > 1 && foldedAxis_ == tensix::Axis::Columns);
      if (parts_ != 0)
        fold.setParts(parts_);
    }
    SmallVector<int32_t> slots = firstSlots(generic_.getNumResults());
    if (!generic_.getEpilogue().empty()) {
      epilogueInputs_.read(tile);
      epilogueInputs_.load(tile);
      epilogueInputs_.map(tile, accumulators_, slots, copyOf(generic_.getEpilogue()));
    }
    kernel_.emit<tensix::CommitDstOp>();
    results_.pack(item.result, slots);
    kernel_.emit<tensix::ReleaseDstOp>();
  }

  /// The partial results lie side by side along the axis that was folded.
  void writePart(const Item &item) {
    Deal deal = Deal::of(generic_.getDealAttr()).value_or(Deal());
    bool isRow = foldedAxis_ == tensix::Axis::Rows;
    unsigned axis = isRow ? kRows : kColumns;
    bool toAll = llvm::any_of(generic_.getResults(), [&](Value result) {
      std::optional<Deal> stored = Deal::of(tilesOf(result).getDeal());
      return stored && stored->parts[axis] > 1;
    });
    Owners owners{kernel_.worker() - item.part * deal.steps[axis], toAll ? deal.parts[axis] : 1, deal.steps[axis]};
    int64_t perTile = generic_.getRanks() ? 1 : isRow ? kTileSide : tensix::FoldOp::kPartsPerTile;
    auto widened = [&](Word number, int64_t columns) {
      return (number / columns * llvm::divideCeilSigned(splits_, perTile) + item.part / perTile) * columns +
             number % columns;
    };
    ResultTile tile{widened(item.result.number, tiles_[kColumns]),
                    widened(item.result.slot, isRow ? deal.shareOf(tiles_)[kColumns] : 1)};
    Word place = item.part % perTile;
    if (generic_.getRanks())
      results_.write(tile.number);
    else if (isRow)
      results_.writePieces(tile, owners, {faceOrderOf(place, 0), faceOrderOf(place, kFaceSide)}, kFaceSide);
    else
      results_.writePieces(tile, owners, place * (kTileElements / perTile), kTileElements / perTile);
  }

  KernelBuilder &kernel_;
  GenericOp generic_;
  Triple tiles_;
  Shape steps_;
  int64_t splits_, parts_;
  Slots accumulators_;
  OperandGroup inputs_, epilogueInputs_;
  ResultGroup results_;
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
