#include "passes/lowering/Kernels.h"
#include "passes/lowering/Offsets.h"
#include "passes/mapping/Epilogue.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

class ContractionKernel {
public:
  ContractionKernel(KernelBuilder &kernel, const BlockPlan &plan, const std::array<Word, 3> &parts)
      : kernel_(kernel), generic_(kernel.generic()), plan_(plan), epilogue_(generic_), strips_(kernel, plan, parts),
        left_(kernel, 0, plan), right_(kernel, 1, plan),
        inputs_(kernel, generic_->getOpOperands().drop_front(2 + epilogue_.addends.size()), plan.slots(),
                kInputFifoBytes),
        results_(kernel, tensix::Thread::Pack, kResultFifoBytes),
        // The other links of a chain need the vector unit too, and so do segments.
        isBeside_(epilogue_.runsBesideMatrix() && !kernel.isChain() && plan.segments() == 1) {
    for (OpOperand *addend : epilogue_.addends)
      if (const TileReader &reader = addends_.emplace_back(kernel, *addend); !reader.isLocal())
        addendBytes_ += reader.bytes();
    if (addendBytes_ > 0)
      addendFifo_ =
          kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Unpack, plan.slots() * addendBytes_, kInputFifoBytes);
    if (usesMatrixUnit(generic_))
      offsets_.emplace(kernel, plan, strips_, left_, right_, isBeside_);
    if (plan.segments() > 1)
      partialFifo_ = kernel.addFifo(tensix::Thread::Pack, tensix::Thread::Unpack, plan.partialBytes(), 0);
  }

  void emit(const std::array<Word, 3> &parts, int64_t firstChannel) {
    const Deal &deal = plan_.deal;
    // A sender reads for its whole group, and must not be held back.
    int64_t group = std::max(left_.isShared() ? deal.parts[kColumns] : 1, right_.isShared() ? deal.parts[kRows] : 1);
    kernel_.setReaders(llvm::product_of(deal.parts) / group);
    Word channel = left_.isShared() || right_.isShared() ? kernel_.parameter(firstChannel) : 0;
    left_.joinGroup(parts, channel);
    right_.joinGroup(parts, channel + plan_.left().channels());

    // A sender's writer both multicasts and writes, so it writes a strip only once it has sent the next one's factors.
    bool writesLate = left_.isShared() || right_.isShared();
    strips_.forEach([&](const Strip &strip, Word number, Word isLast) {
      fetch(strip);
      kernel_.when(writesLate ? 0 < number : 0, [&] { write(strips_.numbered(number - 1)); });
      kernel_.loop(plan_.segments(), [&](Word segment) { compute(strip, segment); });
      kernel_.when(writesLate ? isLast : 1, [&] { write(strip); });
    });
  }

private:
  /// Reads in the order in which the unpacker needs things, since it may have to wait for room.
  void fetch(const Strip &strip) {
    if (offsets_)
      offsets_->fetch(strip);
    // A whole segment of the left factor is measured before any right page is freed.
    bool isLeftFirst = offsets_ && std::min(plan_.right().pages(), plan_.right().turns) < plan_.chunksPerSegment();
    kernel_.loop(plan_.segments(), [&](Word segment) {
      if (isLeftFirst)
        strips_.forEachChunk(segment, [&](Word chunk) { fetchLeft(strip, chunk * plan_.depth); });
      strips_.forEachChunk(segment, [&](Word chunk) {
        if (!isLeftFirst)
          fetchLeft(strip, chunk * plan_.depth);
        fetchRight(strip, chunk * plan_.depth);
      });
    });
    kernel_.when(addendFifo_ ? strips_.exists(strip) : 0, [&] {
      Word page = kernel_.word<tensix::ReserveOp>(addendFifo_);
      strips_.forEachTile(strip, [&](const Words &tile, Word slot) {
        for (Word local = page + slot * addendBytes_; TileReader &addend : addends_)
          if (!addend.isLocal())
            addend.read(tile, std::exchange(local, local + addend.bytes()));
      });
      kernel_.emit<tensix::PushOp>(addendFifo_);
    });
    strips_.forEachTile(strip, [&](const Words &tile, Word) { inputs_.read(tile); });
  }

  bool hasEvenChunks() const { return plan_.shape.depth % plan_.depth == 0; }

  void fetchLeft(const Strip &strip, Word first) {
    kernel_.when(strips_.startsRows(strip), [&] {
      left_.fetch([&](Word number, Word line) {
        Strip row = strip.rowOf(number);
        auto remaining = [&] { return hasEvenChunks() ? plan_.depth : plan_.shape.depth - first - line; };
        return Feed::Stretch{strips_.leftTileAt(row, first + line),
                             kernel_.choose(strips_.rowExists(row.row), remaining, 0)};
      });
    });
  }

  void fetchRight(const Strip &strip, Word first) {
    kernel_.when(strips_.startsPanel(strip), [&] {
      right_.fetch([&](Word, Word line) {
        auto columns = [&] { return strips_.columnsOf(strip); };
        return Feed::Stretch{strips_.rightTileAt(strip, first + line),
                             kernel_.choose(hasEvenChunks() ? 1 : first + line < plan_.shape.depth, columns, 0)};
      });
    });
  }

  /// A page stays in its FIFO until the last strip that needs it.
  void compute(const Strip &strip, Word segment) {
    Word exists = strips_.exists(strip), endsRows = strips_.endsRows(strip), endsPanel = strips_.endsPanel(strip);
    if (offsets_)
      offsets_->measure(strip, segment);
    kernel_.when(exists, [&] { start(strip); });
    strips_.forEachChunk(segment, [&](Word chunk) {
      Word earlier = strip.inPanel * plan_.chunks() + chunk;
      Word lefts = left_.open(strips_.pagesBefore(chunk, endsRows, chunk));
      Word rights = right_.open(strips_.pagesBefore(earlier, endsPanel, earlier));
      auto multiplyRow = [&](const Strip &row, int32_t number) {
        Word step = chunk * plan_.depth;
        Feed::Place left = left_.placeIn(lefts, strip.band % plan_.bands, number, strips_.leftTileAt(row, step));
        Word right = right_.placeIn(rights, 0, 0, strips_.rightTileAt(row, step)).address;
        strips_.withDepth(chunk, /*tellsLast=*/false, [&](int64_t depth, bool) {
          strips_.withWidth(strip, [&](int64_t width) { multiply(left, right, depth, width, number * plan_.width); });
        });
      };
      kernel_.when(exists, [&] { strips_.unrollRows(strip, multiplyRow); });
      left_.close(endsRows);
      right_.close(endsPanel);
    });
    if (offsets_) {
      kernel_.when(exists, [&] { offsets_->lower(strip, !addends_.empty()); });
      offsets_->release(strip, segment);
    }
    kernel_.when(exists, [&] {
      Word isLast = segment == plan_.segments() - 1;
      kernel_.when(isLast, [&] { addAddends(strip); });
      kernel_.when(0 < segment, [&] { addPartialSums(strip); });
      kernel_.when(isLast, [&] { finish(strip); }, [&] { keepPartialSums(strip); });
    });
  }

  void start(const Strip &strip) {
    kernel_.emit<tensix::AcquireDstOp>();
    if (offsets_)
      return offsets_->raise(strip);
    emitMap(kernel_, {}, {0}, [&](OpBuilder &builder, ValueRange) {
      return SmallVector<Value>{
          arith::ConstantOp::create(builder, generic_.getLoc(), builder.getZeroAttr(left_.reader.elementType()))};
    });
  }

  void multiply(const Feed::Place &left, Word right, int64_t depth, int64_t width, int64_t slot) {
    if (const std::optional<PatchReader> &patches = left_.patches) {
      kernel_.emit<tensix::WindowMatmulOp>(left.address, left.position, left.x, left.y, right,
                                           ArrayRef<int32_t>(patches->window()), ArrayRef<int32_t>(patches->sweeps()),
                                           right_.reader.format(), right_.reader.loadMode(), width, plan_.shape.phases,
                                           right_.pitch() - width, slot);
      return;
    }
    if (usesMatrixUnit(generic_)) {
      kernel_.emit<tensix::MatmulOp>(left.address, right, right_.reader.format(), right_.reader.loadMode(), depth,
                                     width, plan_.shape.phases, right_.pitch() - width, slot);
      return;
    }
    constexpr int kSum = 0, kLeft = 1, kRight = 2, kScratch = 3;
    kernel_.useSlots(kDstSlots);
    kernel_.loop(depth, [&](Word step) {
      for (auto [reader, tile, slot] :
           {std::tuple(&left_.reader, left.address + step * left_.reader.bytes(), kLeft),
            std::tuple(&right_.reader, right + step * (right_.pitch() * right_.reader.bytes()), kRight)})
        kernel_.emit<tensix::LoadOp>(reader->format(), reader->loadMode(), tile, slot);
      kernel_.emit<tensix::ProductOp>(left_.reader.elementType(), kLeft, kRight, kSum, kScratch);
    });
  }

  void addAddends(const Strip &strip) {
    if (addends_.empty())
      return;
    Word page = addendFifo_ ? kernel_.front(addendFifo_) : 0;
    strips_.forEachSlot(strip, [&](const Strip &row, int32_t column, int32_t slot) {
      Word local = page + slot * addendBytes_;
      auto addresses = llvm::map_to_vector(addends_, [&](TileReader &addend) {
        return addend.isLocal() ? addend.addressOf(strips_.resultTileAt(row, column))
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

  void keepPartialSums(const Strip &strip) {
    kernel_.emit<tensix::CommitDstOp>();
    Word page = kernel_.word<tensix::ReserveOp>(partialFifo_);
    strips_.forEachSlot(strip, [&](const Strip &, int32_t, int32_t slot) {
      kernel_.emit<tensix::PackOp>(Format::F32, slot, page + slot * tileBytesOf(Format::F32), false);
    });
    kernel_.emit<tensix::PushOp>(partialFifo_);
    kernel_.emit<tensix::ReleaseDstOp>();
  }

  void addPartialSums(const Strip &strip) {
    auto spare = static_cast<int32_t>(plan_.slots());
    Type real = left_.reader.elementType();
    Word page = kernel_.front(partialFifo_);
    kernel_.useSlots(spare + 1);
    strips_.forEachSlot(strip, [&](const Strip &, int32_t, int32_t slot) {
      kernel_.emit<tensix::LoadOp>(Format::F32, tensix::LoadMode::Plain, page + slot * tileBytesOf(Format::F32), spare);
      emitMap(kernel_, {{slot, real}, {spare, real}}, slot, copyOf(generic_.getCombiner()));
    });
    kernel_.emit<tensix::PopOp>(partialFifo_);
  }

  void finish(const Strip &strip) {
    auto slotsOfResults = [&](int32_t first) {
      return llvm::to_vector(llvm::seq<int32_t>(first, first + static_cast<int32_t>(generic_.getNumResults())));
    };
    commitAfter(kernel_, isBeside_, [&] {
      if (!epilogue_.hasRest)
        return;
      strips_.forEachSlot(strip, [&](const Strip &row, int32_t column, int32_t slot) {
        Words tile = strips_.resultTileAt(row, column);
        inputs_.load(tile);
        inputs_.map(tile, {{slot, left_.reader.elementType()}}, slotsOfResults(slot),
                    [&](OpBuilder &builder, ValueRange values) { return epilogue_.buildRest(builder, values); });
      });
    });
    strips_.forEachSlot(strip, [&](const Strip &row, int32_t column, int32_t slot) {
      results_.pack(strips_.resultAt(row, column), slotsOfResults(slot), epilogue_.rectifies);
    });
    kernel_.emit<tensix::ReleaseDstOp>();
  }

  void write(const Strip &strip) {
    strips_.forEachRow(strip, [&](const Strip &row, Word) {
      results_.writeRow(strips_.resultAt(row, 0).number, strips_.columnsOf(row));
    });
  }

  KernelBuilder &kernel_;
  GenericOp generic_;
  const BlockPlan &plan_;
  EpiloguePlan epilogue_;
  Strips strips_;
  Feed left_, right_;
  OperandGroup inputs_;
  ResultGroup results_;
  /// Whether the pack thread runs the vector unit, beside the math thread's next strip.
  bool isBeside_;
  /// On the matrix unit.
  std::optional<Offsets> offsets_;
  /// Those that are not local share pages, each for a whole strip.
  SmallVector<TileReader, 2> addends_;
  int64_t addendBytes_ = 0;
  Value addendFifo_, partialFifo_;
};

} // namespace

void emitContractionKernel(KernelBuilder &kernel, int64_t channel) {
  BlockPlan plan(kernel.generic());
  kernel.withParts(plan.deal, [&](const std::array<Word, 3> &parts) {
    ContractionKernel(kernel, plan, parts).emit(parts, channel);
  });
}

} // namespace tilewright::tt
