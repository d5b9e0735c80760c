#include "passes/lowering/Kernels.h"
#include "passes/lowering/Offsets.h"
#include "tilewright/tt/Epilogue.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

class ContractionKernel {
public:
  ContractionKernel(KernelBuilder &kernel, const LoopNest &nest, const std::array<Word, 3> &parts, WorkBeside beside)
      : kernel_(kernel), generic_(kernel.generic()), nest_(nest), epilogue_(generic_), subblocks_(kernel, nest, parts),
        left_(kernel, 0, nest), right_(kernel, 1, nest),
        inputs_(kernel, generic_->getOpOperands().drop_front(2 + epilogue_.addends.size()), nest.slots(),
                Cargo::EpilogueOperands),
        results_(kernel, tensix::Thread::Pack), beside_(beside),
        // The other members of a region need the vector unit too, and so do segments.
        isBeside_(beside || (epilogue_.runsBesideMatrix() && !kernel.isMember() && nest.segments() == 1)) {
    for (OpOperand *addend : epilogue_.addends)
      if (const TileReader &reader = addends_.emplace_back(kernel, *addend); !reader.isInPlace())
        addendBytes_ += reader.bytes();
    if (addendBytes_ > 0)
      addendFifo_ =
          kernel.addFifo(Cargo::Addends, tensix::Thread::Reader, tensix::Thread::Unpack, nest.slots() * addendBytes_);
    if (nest.shape.measuresLeft)
      offsets_.emplace(kernel, nest, subblocks_, left_, right_, isBeside_);
    if (nest.segments() > 1)
      partialFifo_ =
          kernel.addFifo(Cargo::PartialSums, tensix::Thread::Pack, tensix::Thread::Unpack, nest.partialBytes());
  }

  void emit(const std::array<Word, 3> &parts) {
    left_.joinGroup(parts);
    right_.joinGroup(parts);
    // A sender's writer both sends and writes, so it writes a subblock only once it has sent the next one's
    // operands.
    bool writesLate = left_.isShared() || right_.isShared();
    subblocks_.forEach([&](const Subblock &subblock, Word number, Word isLast) {
      fetch(subblock);
      kernel_.when(writesLate ? 0 < number : 0, [&] { write(subblocks_.numbered(number - 1)); });
      kernel_.loop(nest_.segments(), [&](Word segment) { compute(subblock, segment); });
      kernel_.when(writesLate ? isLast : 1, [&] { write(subblock); });
    });
  }

private:
  /// Reads in the order in which the unpacker needs things, since it may have to wait for room.
  void fetch(const Subblock &subblock) {
    if (offsets_)
      offsets_->fetch(subblock);
    // A whole segment of the left operand is measured before any right page is freed.
    ChannelOp right = findChannel(kernel_.compute(), Cargo::Right);
    bool isLeftFirst = offsets_ && std::cmp_less(right ? right.getPages() : 0, nest_.chunksPerSegment());
    kernel_.loop(nest_.segments(), [&](Word segment) {
      if (isLeftFirst)
        subblocks_.forEachChunk(segment, [&](Word chunk) { fetchLeft(subblock, chunk * nest_.depth); });
      subblocks_.forEachChunk(segment, [&](Word chunk) {
        if (!isLeftFirst)
          fetchLeft(subblock, chunk * nest_.depth);
        kernel_.when(subblocks_.startsPanel(subblock) & (nest_.stays ? subblock.panel == 0 : 1) &
                         subblocks_.followsLead(subblock, chunk),
                     [&] { fetchRight(subblock, chunk * nest_.depth); });
      });
    });
    kernel_.when(addendFifo_ ? subblocks_.exists(subblock) : 0, [&] {
      Word page = kernel_.word<tensix::ReserveOp>(addendFifo_);
      subblocks_.forEachTile(subblock, [&](const Words &tile, Word slot) {
        for (Word local = page + slot * addendBytes_; TileReader &addend : addends_)
          if (!addend.isInPlace())
            addend.read(tile, std::exchange(local, local + addend.bytes()));
      });
      kernel_.emit<tensix::PushOp>(addendFifo_);
    });
    subblocks_.forEachTile(subblock, [&](const Words &tile, Word) { inputs_.read(tile); });
    // Each band brings its part of the next panel.
    kernel_.when(nest_.stays ? subblock.panel < nest_.panelsEach() - 1 : 0, [&] {
      auto chunksBefore = [&](Word band) {
        return (band * nest_.chunks() + (nest_.bandsEach() - 1)) / nest_.bandsEach();
      };
      kernel_.loop(chunksBefore(subblock.band), chunksBefore(subblock.band + 1), 1,
                   [&](Word chunk) { fetchRight(subblocks_.nextPanel(subblock), chunk * nest_.depth); });
    });
  }

  bool hasEvenChunks() const { return nest_.shape.depth % nest_.depth == 0; }

  void fetchLeft(const Subblock &subblock, Word first) {
    kernel_.when(subblocks_.startsRows(subblock), [&] {
      left_.fetch([&](Word number, Word line) {
        Subblock row = subblock.rowOf(number);
        auto remaining = [&] { return hasEvenChunks() ? nest_.depth : nest_.shape.depth - first - line; };
        return Feed::Stretch{subblocks_.leftTileAt(row, first + line),
                             kernel_.choose(subblocks_.rowExists(row.row), remaining, 0)};
      });
    });
  }

  void fetchRight(const Subblock &subblock, Word first) {
    right_.fetch([&](Word, Word line) {
      auto columns = [&] { return subblocks_.columnsOf(subblock); };
      return Feed::Stretch{subblocks_.rightTileAt(subblock, first + line),
                           kernel_.choose(hasEvenChunks() ? 1 : first + line < nest_.shape.depth, columns, 0)};
    });
  }

  /// A page stays in its FIFO until the last subblock that needs it.
  void compute(const Subblock &subblock, Word segment) {
    Word exists = subblocks_.exists(subblock), endsRows = subblocks_.endsRows(subblock),
         endsPanel = subblocks_.endsPanel(subblock);
    if (offsets_)
      offsets_->measure(subblock, segment);
    if (beside_)
      beside_(subblock.column, nest_.width);
    kernel_.when(exists, [&] { start(subblock); });
    subblocks_.forEachChunk(segment, [&](Word chunk) {
      Word earlier = subblock.inPanel * nest_.chunks() + chunk;
      Word lefts =
          left_.open(subblocks_.bandsKept(subblock) * nest_.chunks() + subblocks_.pagesBefore(chunk, endsRows, chunk));
      Word isStreamed = subblocks_.followsLead(subblock, chunk);
      Word rights = kernel_.either(
          isStreamed, [&] { return right_.open(subblocks_.pagesBefore(earlier, endsPanel, earlier)); },
          [&] { return kernel_.parameter(leadOf(kernel_.compute())) + chunk * nest_.right().pageBytes; });
      auto multiplyRows = [&](int32_t first, int32_t end) {
        Word step = chunk * nest_.depth;
        Word right = right_.placeIn(rights, 0, 0, subblocks_.rightTileAt(subblock, step)).address;
        subblocks_.withDepth(chunk, /*tellsLast=*/false, [&](int64_t depth, bool) {
          subblocks_.withWidth(subblock, [&](int64_t width) {
            for (int32_t row = first; row < end; ++row)
              multiply(left_.placeIn(lefts, subblock.band % nest_.bands, row,
                                     subblocks_.leftTileAt(subblock.rowOf(row), step)),
                       right, depth, width, row * nest_.width);
          });
        });
      };
      // Two products with no branch between them run as a pair.
      int32_t together = nest_.pairsRows() ? 2 : 1;
      kernel_.when(exists, [&] {
        for (int32_t row = 0; row < nest_.height; row += together) {
          auto has = [&](int32_t number) {
            return number == 0 ? Word(1) : subblocks_.rowExists(subblock.row + number);
          };
          kernel_.when(
              together == 2 && row + 1 < nest_.height ? has(row + 1) : 0, [&] { multiplyRows(row, row + 2); },
              [&] { kernel_.when(has(row), [&] { multiplyRows(row, row + 1); }); });
        }
      });
      left_.close(endsRows);
      right_.close(endsPanel & isStreamed);
    });
    if (offsets_) {
      kernel_.when(exists, [&] { offsets_->lower(subblock, !addends_.empty()); });
      offsets_->release(subblock, segment);
    }
    kernel_.when(exists, [&] {
      Word isLast = segment == nest_.segments() - 1;
      kernel_.when(isLast, [&] { addAddends(subblock); });
      kernel_.when(0 < segment, [&] { addPartialSums(subblock); });
      kernel_.when(isLast, [&] { finish(subblock); }, [&] { keepPartialSums(subblock); });
    });
  }

  void start(const Subblock &subblock) {
    kernel_.emit<tensix::AcquireDstOp>();
    if (usesMatrixUnit(generic_)) {
      subblocks_.clear(subblock);
      return offsets_ ? offsets_->raise(subblock) : void();
    }
    emitMap(kernel_, {}, {0}, [&](OpBuilder &builder, ValueRange) {
      return SmallVector<Value>{
          arith::ConstantOp::create(builder, generic_.getLoc(), builder.getZeroAttr(left_.reader.elementType()))};
    });
  }

  void multiply(const Feed::Place &left, Word right, int64_t depth, int64_t width, int64_t slot) {
    if (const std::optional<PatchReader> &patches = left_.patches) {
      kernel_.emit<tensix::WindowMatmulOp>(left.address, left.position, left.x, left.y, right,
                                           ArrayRef<int32_t>(patches->window()), ArrayRef<int32_t>(patches->sweeps()),
                                           right_.reader.format(), right_.reader.loadMode(), width, nest_.shape.phases,
                                           right_.pitch() - width, slot);
      return;
    }
    if (usesMatrixUnit(generic_)) {
      kernel_.emit<tensix::MatmulOp>(left.address, right, right_.reader.format(), right_.reader.loadMode(), depth,
                                     width, nest_.shape.phases, right_.pitch() - width, slot);
      return;
    }
    constexpr int kSum = 0, kLeft = 1, kRight = 2, kScratch = 3;
    kernel_.useSlots(kDstSlots);
    kernel_.loop(depth, [&](Word step) {
      for (auto [reader, tile, slot] :
           {std::tuple(&left_.reader, left.address + step * left_.reader.bytes(), kLeft),
            std::tuple(&right_.reader, right + step * (right_.pitch() * right_.reader.bytes()), kRight)})
        kernel_.emit<tensix::LoadOp>(reader->format(), reader->loadMode(), tile, slot);
      kernel_.emit<tensix::ProductOp>(left_.reader.elementType(), kLeft, kRight, kSum, kScratch)
          .setNarrow(kernel_.compute().getNarrow());
    });
  }

  void addAddends(const Subblock &subblock) {
    if (addends_.empty())
      return;
    Word page = addendFifo_ ? kernel_.front(addendFifo_) : 0;
    subblocks_.forEachSlot(subblock, [&](const Subblock &row, int32_t column, int32_t slot) {
      Word local = page + slot * addendBytes_;
      auto addresses = llvm::map_to_vector(addends_, [&](TileReader &addend) {
        return addend.isInPlace() ? addend.addressOf(subblocks_.resultTileAt(row, column))
                                  : std::exchange(local, local + addend.bytes());
      });
      if (addends_.size() == 2)
        kernel_.emit<tensix::AddSumOp>(addresses[0], addresses[1], slot);
      else
        kernel_.emit<tensix::AddOp>(addends_[0].loadMode(), addresses[0], slot);
    });
    if (addendFifo_)
      kernel_.emit<tensix::PopOp>(addendFifo_);
  }

  void keepPartialSums(const Subblock &subblock) {
    kernel_.emit<tensix::CommitDstOp>();
    Word page = kernel_.word<tensix::ReserveOp>(partialFifo_);
    subblocks_.forEachSlot(subblock, [&](const Subblock &, int32_t, int32_t slot) {
      kernel_.emit<tensix::PackOp>(Format::F32, slot, page + slot * tileBytesOf(Format::F32), false);
    });
    kernel_.emit<tensix::PushOp>(partialFifo_);
    kernel_.emit<tensix::ReleaseDstOp>();
  }

  void addPartialSums(const Subblock &subblock) {
    auto spare = static_cast<int32_t>(nest_.slots());
    Type real = left_.reader.elementType();
    Word page = kernel_.front(partialFifo_);
    kernel_.useSlots(spare + 1);
    subblocks_.forEachSlot(subblock, [&](const Subblock &, int32_t, int32_t slot) {
      kernel_.emit<tensix::LoadOp>(Format::F32, tensix::LoadMode::Plain, page + slot * tileBytesOf(Format::F32), spare);
      emitMap(kernel_, {{slot, real}, {spare, real}}, slot, copyOf(generic_.getCombiner()));
    });
    kernel_.emit<tensix::PopOp>(partialFifo_);
  }

  void finish(const Subblock &subblock) {
    auto slotsOfResults = [&](int32_t first) {
      return llvm::to_vector(llvm::seq<int32_t>(first, first + static_cast<int32_t>(generic_.getNumResults())));
    };
    commitAfter(kernel_, isBeside_ && epilogue_.hasRest, [&] {
      if (!epilogue_.hasRest)
        return;
      subblocks_.forEachSlot(subblock, [&](const Subblock &row, int32_t column, int32_t slot) {
        Words tile = subblocks_.resultTileAt(row, column);
        inputs_.load(tile);
        inputs_.map(tile, {{slot, left_.reader.elementType()}}, slotsOfResults(slot),
                    [&](OpBuilder &builder, ValueRange values) { return epilogue_.buildRest(builder, values); });
      });
    });
    subblocks_.forEachSlot(subblock, [&](const Subblock &row, int32_t column, int32_t slot) {
      results_.pack(subblocks_.resultAt(row, column), slotsOfResults(slot), epilogue_.rectifies);
    });
    kernel_.emit<tensix::ReleaseDstOp>();
  }

  void write(const Subblock &subblock) {
    subblocks_.forEachRow(subblock, [&](const Subblock &row, Word) {
      results_.writeRow(subblocks_.resultAt(row, 0).number, subblocks_.columnsOf(row));
    });
  }

  KernelBuilder &kernel_;
  GenericOp generic_;
  const LoopNest &nest_;
  Epilogue epilogue_;
  Subblocks subblocks_;
  Feed left_, right_;
  OperandGroup inputs_;
  ResultGroup results_;
  WorkBeside beside_;
  /// Whether the pack thread runs the vector unit, beside the math thread's next subblock.
  bool isBeside_;
  /// On the matrix unit, unless no sum has two terms.
  std::optional<Offsets> offsets_;
  /// Those that are not local share pages, each for a whole subblock.
  SmallVector<TileReader, 2> addends_;
  int64_t addendBytes_ = 0;
  Value addendFifo_, partialFifo_;
};

} // namespace

void emitContractionKernel(KernelBuilder &kernel, WorkBeside beside) {
  ContractionShape shape(kernel.generic());
  LoopNest nest(shape, kernel.compute());
  kernel.withParts(nest.sharding, [&](const std::array<Word, 3> &parts) {
    ContractionKernel(kernel, nest, parts, beside).emit(parts);
  });
}

} // namespace tilewright::sched
