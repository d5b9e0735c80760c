#include "passes/lowering/Dst.h"
#include "passes/lowering/Kernels.h"
#include "passes/lowering/Offsets.h"
#include "tilewright/sched/Reductions.h"
#include "tilewright/tensix/VectorOps.h"
#include "tilewright/tt/Scalar.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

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

int64_t stepsEachOf(const KernelBuilder &kernel, int64_t steps) {
  GenericOp generic = kernel.generic();
  std::optional<Sharding> sharding = kernel.sharding();
  std::optional<unsigned> reduced = reducedAxisOf(generic);
  return sharding && reduced ? sharding->shareOf(workOf(generic))[*reduced]
                             : llvm::divideCeilSigned(steps, static_cast<int64_t>(generic.getSplits().value_or(1)));
}

/// One of several members gets one row at a time.
unsigned lineAxisOf(const KernelBuilder &kernel, const Sharding &sharding) {
  return kernel.isMember() ? kColumns : sharding.fastestAxis();
}

/// If it `takesLines`, a sharded worker gets only the first item of each of its rows.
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
  std::optional<Sharding> sharding = kernel.sharding();
  int64_t workers = kernel.chip.workers();
  OrderAttr order = kernel.compute().getOrder();
  if (!sharding) {
    Word first = order.getNumbering() == Numbering::BankAffinity ? kernel.word<tensix::WorkerByBankOp>()
                 : order.getNumbering() == Numbering::Shifted    ? (kernel.worker() + workers - 1) % workers
                                                                 : kernel.worker();
    return kernel.loop(first, splits * llvm::product_of(tiles), workers, [&](Word number) {
      Words index = delinearize(number, {splits, tiles[kBatches], tiles[kRows], tiles[kColumns]});
      Item item = itemAt(index[1], index[2], index[3]);
      item.result = {number, number / workers};
      item.part = index[0];
      body(item);
    });
  }

  std::optional<unsigned> reduced = reducedAxisOf(generic);
  Triple share = sharding->shareOf(tiles);
  bool isStaggered = order.getColumns() && !takesLines;
  kernel.withParts(*sharding, [&](const std::array<Word, 3> &parts) {
    Share own = shareAt(*sharding, tiles, parts);
    if (reduced)
      std::tie(own.first[*reduced], own.count[*reduced], share[*reduced]) = std::tuple(0, 1, 1);
    const std::array<Word, 3> &first = own.first;
    auto along = [&](unsigned axis, function_ref<void(Word)> inner) { kernel.loopAlong(axis, own.count[axis], inner); };
    Word part = reduced && sharding->block[*reduced] != 0 ? parts[*reduced] : 0;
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
            item.inLine = std::array{batch, row, turn}[lineAxisOf(kernel, *sharding)];
            item.lineLength = own.count[lineAxisOf(kernel, *sharding)];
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
  ResultGroup result(kernel, tensix::Thread::Reader);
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
  forEachItem(kernel, copyLine,
              reader.access().kind == ReadKind::Runs && !writeOf(kernel.generic()->getResult(0)).getChannel());
}

void emitElementwise(KernelBuilder &kernel) {
  GenericOp generic = kernel.generic();
  // The dimensions along which a steady operand stays.
  SmallVector<unsigned> inner;
  if (std::optional<Sharding> sharding = kernel.sharding()) {
    unsigned axis = lineAxisOf(kernel, *sharding), end = generic.getDomain().size() - (kColumns - axis);
    inner = llvm::to_vector(llvm::seq(axis == kBatches ? 0 : end - 1, end));
  }
  OperandGroup inputs(kernel, generic->getOpOperands(), 0, Cargo::Operands, generic.getNumResults());
  ResultGroup results(kernel, tensix::Thread::Pack);
  SmallVector<int32_t> slots = firstSlots(generic.getNumResults());
  int64_t mostSections = kernel.slotsUsed() <= kDstSlots / 2 ? 2 : 1;
  forEachItem(kernel, [&](const Item &item) {
    kernel.emit<tensix::AcquireDstOp>();
    // The line may start at its last tile, of which only a part would be read.
    Words whole = item.tile;
    for (unsigned dimension : inner)
      whole[dimension] = 0;
    kernel.when(item.inLine == 0, [&] { inputs.read(whole, OperandGroup::Steady); });
    inputs.read(item.tile);
    if (matrixStepsOf(generic, kernel.compute().getSafe()) == MatrixSteps::Sums) {
      inputs.add(item.tile, item.inLine + 1 == item.lineLength);
    } else {
      kernel.when(item.inLine < mostSections, [&] {
        inputs.load(item.tile, OperandGroup::Steady, 0, item.inLine + 1 == min(item.lineLength, mostSections));
      });
      inputs.load(item.tile);
      inputs.map(item.tile, {}, slots, copyOf(generic.getBody()));
    }
    kernel.emit<tensix::CommitDstOp>();
    results.pack(item.result, slots);
    kernel.emit<tensix::ReleaseDstOp>();
    results.write(item.result.number);
  });
}

/// Accumulates tile upon tile, and reduces the rows or columns of the accumulators once at the end.
class ReductionKernel {
public:
  explicit ReductionKernel(KernelBuilder &kernel)
      : kernel_(kernel), generic_(kernel.generic()), tiles_(tilesIn(generic_.getParallelShape())),
        steps_(generic_.getReducedShape()), splits_(static_cast<int64_t>(generic_.getSplits().value_or(1))),
        parts_(combinesColumns(generic_) ? static_cast<int64_t>(*generic_.getCombines()) : 0),
        accumulators_(slotsFrom(0, generic_.getBody().front().getTerminator()->getOperandTypes())),
        inputs_(kernel, generic_->getOpOperands().take_front(generic_.getInputs().size()),
                parts_ != 0 ? 0 : static_cast<int64_t>(accumulators_.size()), Cargo::Operands,
                generic_.getTopK() ? std::ssize(accumulators_) + 1 : 0),
        epilogueInputs_(kernel, generic_->getOpOperands().drop_front(generic_.getInputs().size()),
                        static_cast<int64_t>(accumulators_.size()), Cargo::EpilogueOperands),
        results_(kernel, tensix::Thread::Pack), onMatrix_(matrixStepsOf(generic_, kernel.compute().getSafe())) {
    if (generic_.getTiling() != Tiling::Lanewise) {
      reducedAxis_ = generic_.getTiling() == Tiling::ReduceRows ? tensix::Axis::Rows : tensix::Axis::Columns;
      tail_ = steps_.back() % kTileSide;
      steps_.back() = tilesAlong(steps_.back());
    }
  }

  void emit() {
    int64_t stepCount = llvm::product_of(steps_), stepsEach = stepsEachOf(kernel_, stepCount);
    bool isStaggered = kernel_.compute().getOrder().getSteps();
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
        start();
        inputs_.read(inputAt(0), OperandGroup::Steady);
        inputs_.load(inputAt(0), OperandGroup::Steady);
        Word first = item.part * stepsEach;
        Word count = stepCount % stepsEach == 0 ? stepsEach : min(stepsEach, stepCount - first);
        auto forEachStep = [&](function_ref<void(const Words &, Word)> body) {
          kernel_.loop(count, [&](Word turn) {
            body(inputAt(first + (isStaggered ? kernel_.staggered(turn, count) : turn)), turn);
          });
        };
        if (onMatrix_ != MatrixSteps::None)
          forEachStep(
              [&](const Words &tile, Word) { kernel_.when(isPadded(tile), [] {}, [&] { accumulateOnMatrix(tile); }); });
        if (onMatrix_ == MatrixSteps::Maxima)
          kernel_.emit<tensix::SpreadOp>(*reducedAxis_, 0);
        if (onMatrix_ == MatrixSteps::None || tail_ != 0)
          forEachStep([&](const Words &tile, Word turn) {
            kernel_.when(onMatrix_ == MatrixSteps::None ? 1 : isPadded(tile), [&] { accumulate(tile, turn); });
          });
        inputs_.finishSteps();
      }
      finish(item);
      if (splits_ == 1 || !reducedAxis_)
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

  void start() {
    if (onMatrix_ != MatrixSteps::Maxima) {
      emitMap(kernel_, {}, firstSlots(accumulators_.size()),
              [&](OpBuilder &builder, ValueRange) { return identities(builder); });
      return;
    }
    Location location = generic_.getLoc();
    tensix::buildMap(kernel_.builder(), location, {}, {0}, kTileSide, [&](OpBuilder &builder, ValueRange) {
      auto positionAlong = [&](tensix::Axis axis) {
        return Scalar(builder, tensix::PositionOp::create(builder, location, builder.getI32Type(), axis));
      };
      Scalar lowest(builder, identities(builder)[0]),
          half = positionAlong(tensix::Axis::Rows) & positionAlong(tensix::Axis::Columns);
      return SmallVector<Value>{(half < kFaceSide).select(lowest, 1).value()};
    });
  }

  Word isPadded(const Words &tile) const { return tail_ == 0 ? 0 : tile.back() == steps_.back() - 1; }

  void accumulateOnMatrix(const Words &tile) {
    inputs_.read(tile);
    inputs_.take(tile, [&](Word address) {
      if (onMatrix_ == MatrixSteps::Sums)
        kernel_.emit<tensix::AddOp>(tensix::LoadMode::Plain, address, 0);
      else
        kernel_.emit<tensix::MaximaOp>(*reducedAxis_, address, 0);
    });
  }

  /// Replaces what the body made of a tile's padding by the identities.
  void maskPadding(OpBuilder &builder, MutableArrayRef<Value> values, int64_t filled) {
    Location location = generic_.getLoc();
    Value position = tensix::PositionOp::create(builder, location, builder.getI32Type(), *reducedAxis_);
    Value end = arith::ConstantIntOp::create(builder, location, filled, 32);
    Value isElement = arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt, position, end);
    for (auto [value, identity] : llvm::zip_equal(values, identities(builder)))
      value = arith::SelectOp::create(builder, location, isElement, value, identity);
  }

  void accumulate(const Words &tile, Word turn) {
    size_t count = accumulators_.size();
    inputs_.read(tile);
    inputs_.load(tile);
    auto combine = [&](int64_t filled) {
      // The first part is in order already.
      if (generic_.getTopK())
        return kernel_.when(
            generic_.getCombines() ? turn == 0 : 0,
            [&] { inputs_.map(tile, {}, firstSlots(count), copyOf(generic_.getBody())); },
            [&] { keepTopK(tile, filled); });
      auto step = [&](OpBuilder &builder, ValueRange values) {
        SmallVector<Value> pair(values.take_front(count));
        pair.append(inlineScalars(builder, generic_.getBody(), values.drop_front(count)));
        if (filled != 0)
          maskPadding(builder, MutableArrayRef(pair).drop_front(count), filled);
        return inlineScalars(builder, generic_.getCombiner(), pair);
      };
      inputs_.map(tile, accumulators_, firstSlots(count), step, reducedAxis_);
    };
    if (onMatrix_ != MatrixSteps::None)
      return combine(tail_);
    kernel_.when(isPadded(tile), [&] { combine(tail_); }, [&] { combine(0); });
  }

  /// What one accumulator has no room for falls through to the next. A part's later tiles cannot reach the earlier
  /// ones.
  void keepTopK(const Words &tile, int64_t filled) {
    auto count = static_cast<int32_t>(accumulators_.size());
    bool isSorted = generic_.getCombines().has_value();
    auto incoming = llvm::to_vector(llvm::seq(count, isSorted ? 2 * count : count + 1));
    inputs_.map(tile, {}, incoming, [&](OpBuilder &builder, ValueRange values) {
      SmallVector<Value> keys = inlineScalars(builder, generic_.getBody(), values);
      if (filled != 0)
        maskPadding(builder, keys, filled);
      keys.truncate(incoming.size());
      return keys;
    });
    for (int32_t others : incoming)
      for (int32_t best = others - count; best < count; ++best)
        kernel_.emit<tensix::TopKOp>(best, others, isSorted || best > 0, best + 1 < count,
                                     std::min(generic_.getParallelShape().back(), kTileSide));
  }

  void finish(const Item &item) {
    const Words &tile = item.tile;
    bool isSpread = onMatrix_ == MatrixSteps::Maxima && tail_ == 0 && splits_ == 1;
    if (reducedAxis_ && !generic_.getTopK() && !isSpread) {
      tensix::ReduceOp reduction = emitReduce(kernel_, *reducedAxis_, accumulators_, generic_.getCombiner());
      reduction.setCompacts(splits_ > 1 && reducedAxis_ == tensix::Axis::Columns);
      if (parts_ != 0)
        reduction.setParts(parts_);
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

  /// The partial results lie side by side along the axis that was reduced.
  void writePart(const Item &item) {
    Sharding sharding = *kernel_.sharding();
    bool isRow = reducedAxis_ == tensix::Axis::Rows;
    unsigned axis = isRow ? kRows : kColumns;
    bool toAll = llvm::any_of(generic_.getResults(), [&](Value result) {
      std::optional<Sharding> stored = layoutOf(bufferOf(result)).sharding;
      return stored && stored->parts[axis] > 1;
    });
    Owners owners{kernel_.worker() - item.part * sharding.strides[axis], toAll ? sharding.parts[axis] : 1,
                  sharding.strides[axis]};
    int64_t perTile = generic_.getTopK() ? 1 : isRow ? kTileSide : tensix::ReduceOp::kPartsPerTile;
    auto widened = [&](Word number, int64_t columns) {
      return (number / columns * llvm::divideCeilSigned(splits_, perTile) + item.part / perTile) * columns +
             number % columns;
    };
    ResultTile tile{widened(item.result.number, tiles_[kColumns]),
                    widened(item.result.slot, isRow ? sharding.shareOf(tiles_)[kColumns] : 1)};
    Word place = item.part % perTile;
    if (generic_.getTopK())
      results_.write(tile.number);
    else if (isRow)
      results_.writePieces(tile, owners, {elementInTile(place, 0), elementInTile(place, kFaceSide)}, kFaceSide);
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
  MatrixSteps onMatrix_;
  std::optional<tensix::Axis> reducedAxis_;
  /// How much of the last tile along that axis is no padding, if it has any.
  int64_t tail_ = 0;
};

} // namespace

// A section takes as many tiles as it can, since only the last one's work runs beside the subblock.
void emitMapBeside(KernelBuilder &kernel, Word first, int64_t columns) {
  GenericOp generic = kernel.generic();
  auto reads = llvm::filter_to_vector(llvm::map_range(generic.getInputs(), readOf), [](ReadOp read) { return read; });
  int64_t steady = llvm::count_if(reads, [](ReadOp read) { return read.getSteady(); });
  int64_t slotsEach = std::max<int64_t>(std::ssize(reads) - steady, generic.getNumResults());
  int64_t together = divideUp(columns, divideUp(columns, std::max<int64_t>((kDstSlots / 2 - steady) / slotsEach, 1)));
  OperandGroup inputs(kernel, generic->getOpOperands(), 0, Cargo::Operands, together * slotsEach);
  ResultGroup results(kernel, tensix::Thread::Pack);
  Word end = min(first + columns, workOf(generic)[kColumns]);
  auto slotsAt = [&](int32_t shift) {
    return llvm::to_vector(llvm::seq(shift, shift + static_cast<int32_t>(generic.getNumResults())));
  };
  auto emitSection = [&](const Item &line, Word start) {
    auto forEachTile = [&](function_ref<void(const Item &, int32_t shift)> body) {
      for (int32_t number = 0; number < together; ++number) {
        Item item = line;
        Word column = item.tile.back() = start + number;
        item.result = {line.result.number + column, line.result.slot + column};
        kernel.when(number == 0 ? 1 : column < end, [&] { body(item, number * static_cast<int32_t>(slotsEach)); });
      }
    };
    kernel.emit<tensix::AcquireDstOp>();
    inputs.load(line.tile, OperandGroup::Steady);
    forEachTile([&](const Item &item, int32_t shift) { inputs.load(item.tile, OperandGroup::Changing, shift); });
    commitAfter(kernel, /*isBeside=*/true, [&] {
      forEachTile([&](const Item &item, int32_t shift) {
        inputs.map(item.tile, {}, slotsAt(shift), copyOf(generic.getBody()), {}, shift);
      });
    });
    forEachTile([&](const Item &item, int32_t shift) { results.pack(item.result, slotsAt(shift)); });
    kernel.emit<tensix::ReleaseDstOp>();
  };
  forEachItem(
      kernel,
      [&](const Item &line) { kernel.loop(first, end, together, [&](Word start) { emitSection(line, start); }); },
      /*takesLines=*/true);
}

void emitVectorKernel(KernelBuilder &kernel) {
  if (kernel.generic().isReduction())
    ReductionKernel(kernel).emit();
  else if (isPlainCopy(kernel.generic()))
    emitCopy(kernel);
  else
    emitElementwise(kernel);
}

} // namespace tilewright::sched
