#include "passes/lowering/Dst.h"
#include "passes/lowering/Feed.h"
#include "passes/lowering/Kernels.h"
#include "passes/mapping/Epilogue.h"
#include "tilewright/tensix/VectorOps.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The tiles that are in Dst together, or one row of them. Rows and columns count from the worker's first.
struct Strip {
  Word batch, band, row, inPanel, column;

  Strip rowOf(Word number) const { return {batch, band, row + number, inPanel, column}; }
};

/// All workers make the same trips, which keeps multicast groups in step, and skip the work on tiles past the end.
class ContractionKernel {
public:
  explicit ContractionKernel(KernelBuilder &kernel)
      : kernel_(kernel), generic_(kernel.generic()), plan_(generic_), epilogue_(generic_), left_(kernel, 0, plan_),
        right_(kernel, 1, plan_), inputs_(kernel, generic_->getOpOperands().drop_front(2 + epilogue_.addends.size()),
                                          plan_.slots(), kInputFifoBytes),
        results_(kernel, tensix::Thread::Pack, kResultFifoBytes) {
    for (OpOperand *addend : epilogue_.addends)
      if (const TileReader &reader = addends_.emplace_back(kernel, *addend); !reader.isLocal())
        addendBytes_ += reader.bytes();
    if (addendBytes_ > 0)
      addendFifo_ =
          kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Unpack, plan_.slots() * addendBytes_, kInputFifoBytes);
  }

  void emit(int64_t firstChannel) {
    const Deal &deal = plan_.deal;
    // A sender reads for its whole group, and must not be held back.
    int64_t group = std::max(left_.isShared() ? deal.parts[kColumns] : 1, right_.isShared() ? deal.parts[kRows] : 1);
    kernel_.setReaders(llvm::product_of(deal.parts) / group);
    kernel_.withParts(deal, [&](const std::array<Word, 3> &parts) {
      Word channel = left_.isShared() || right_.isShared() ? kernel_.parameter(firstChannel) : 0;
      left_.joinGroup(deal, parts, right_.isShared(), channel);
      right_.joinGroup(deal, parts, left_.isShared(), channel + plan_.left().channels());
      own_ = shareAt(deal, plan_.shape.tiles(), parts);
      // Were all at the same batch, the few workers that hold it would serve them all.
      if (plan_.spansBatches() && !kernel_.isChain())
        firstBatch_ = parts[kRows] * plan_.batchesEach() / deal.parts[kRows];
      // Nor should all be at the same few channels of DRAM.
      if (spaceOf(right_.reader.access().access.source) == tensix::Space::Dram)
        firstStrip_ = parts[kColumns] * plan_.stripStagger();
      emitStrips();
    });
  }

private:
  /// A sender's writer both multicasts and writes, so it writes a strip only once it has sent the next one's factors.
  void emitStrips() {
    bool writesLate = left_.isShared() || right_.isShared();
    Shape counts{plan_.batchesEach(), plan_.panelsEach(), plan_.bandsEach(), plan_.strips};
    auto stripAt = [&](ArrayRef<Word> at) {
      return Strip{at[0], at[2], at[2] * plan_.height, at[3], columnOf(at[1] * plan_.strips + at[3])};
    };
    kernel_.loopAlong(kBatches, own_.count[kBatches], [&](Word batch) {
      kernel_.loop(counts[1], [&](Word panel) {
        kernel_.loopAlong(kRows, counts[2], [&](Word band) {
          kernel_.loop(counts[3], [&](Word inPanel) {
            Strip strip = stripAt({batch, panel, band, inPanel});
            Word number = ((batch * counts[1] + panel) * counts[2] + band) * counts[3] + inPanel;
            Word isLast = number == own_.count[kBatches] * (counts[1] * counts[2] * counts[3]) - 1;
            fetch(strip);
            kernel_.when(writesLate ? 0 < number : 0, [&] { write(stripAt(delinearize(number - 1, counts))); });
            compute(strip);
            kernel_.when(writesLate ? isLast : 1, [&] { write(strip); });
          });
        });
      });
    });
  }

  Word rowExists(Word row) const {
    return own_.count[kRows].known() == plan_.bandsEach() * plan_.height ? 1 : row < own_.count[kRows];
  }
  bool hasAllColumns() const { return own_.count[kColumns].known() == plan_.panelsEach() * plan_.strips * plan_.width; }
  Word columnExists(Word column) const { return hasAllColumns() ? 1 : column < own_.count[kColumns]; }
  Word columnsOf(const Strip &strip) const {
    return hasAllColumns() ? plan_.width : min(plan_.width, own_.count[kColumns] - strip.column);
  }
  Word exists(const Strip &strip) const { return rowExists(strip.row) & columnExists(strip.column); }

  Word startsPanel(const Strip &strip) const {
    return (plan_.keepsRight() ? strip.band == 0 : 1) & (plan_.spansBatches() ? strip.batch == 0 : 1);
  }
  Word endsPanel(const Strip &strip) const {
    return (plan_.keepsRight() ? strip.band == plan_.bandsEach() - 1 : 1) &
           (plan_.spansBatches() ? strip.batch == own_.count[kBatches] - 1 : 1);
  }

  /// A narrower strip comes last for all, or the others would wait.
  Word columnOf(Word turn) const {
    int64_t whole = plan_.wholeStrips();
    auto rotated = [&] { return kernel_.rotated(turn, firstStrip_, whole); };
    bool hasRest = whole < plan_.panelsEach() * plan_.strips && firstStrip_.known() != 0;
    return kernel_.choose(hasRest ? turn < whole : 1, rotated, turn) * plan_.width;
  }
  Word batchOf(const Strip &strip) const { return kernel_.rotated(strip.batch, firstBatch_, own_.count[kBatches]); }

  Words tileAt(const Strip &strip, std::initializer_list<Word> matrix) {
    Words tile = delinearize(own_.first[kBatches] + batchOf(strip), generic_.getDomain().drop_back(3));
    tile.append(matrix);
    return tile;
  }
  Words leftTileAt(const Strip &strip, Word step) { return tileAt(strip, {own_.first[kRows] + strip.row, 0, step}); }
  Words rightTileAt(const Strip &strip, Word step) {
    return tileAt(strip, {0, own_.first[kColumns] + strip.column, step});
  }
  Words resultTileAt(const Strip &strip, Word slot) {
    return tileAt(strip, {own_.first[kRows] + strip.row, own_.first[kColumns] + strip.column + slot});
  }
  ResultTile resultAt(const Strip &strip, Word slot) const {
    const Triple &each = plan_.deal.each;
    Word rows = (own_.first[kBatches] + batchOf(strip)) * plan_.shape.rows + own_.first[kRows] + strip.row;
    return {rows * plan_.shape.columns + own_.first[kColumns] + strip.column + slot,
            (batchOf(strip) * each[kRows] + strip.row) * each[kColumns] + strip.column + slot};
  }

  /// The reader's and writer's parts are loops, but a slot's number must be known, so the rest is unrolled.
  void forEachRow(const Strip &strip, function_ref<void(const Strip &row, Word firstSlot)> body) {
    kernel_.loop(plan_.height, [&](Word number) {
      Strip row = strip.rowOf(number);
      kernel_.when(exists(row), [&] { body(row, number * plan_.width); });
    });
  }
  void forEachTile(const Strip &strip, function_ref<void(const Words &tile, Word slot)> body) {
    forEachRow(strip, [&](const Strip &row, Word firstSlot) {
      kernel_.loop(columnsOf(row), [&](Word column) { body(resultTileAt(row, column), firstSlot + column); });
    });
  }
  void unrollRows(const Strip &strip, function_ref<void(const Strip &row, int32_t number)> body) {
    for (int32_t number = 0; number < plan_.height; ++number) {
      Strip row = strip.rowOf(number);
      kernel_.when(number == 0 ? 1 : rowExists(row.row), [&] { body(row, number); });
    }
  }
  void forEachSlot(const Strip &strip, function_ref<void(const Strip &row, int32_t column, int32_t slot)> body) {
    unrollRows(strip, [&](const Strip &row, int32_t number) {
      for (int32_t column = 0; column < plan_.width; ++column)
        kernel_.when(column == 0 ? 1 : columnExists(strip.column + column),
                     [&] { body(row, column, number * static_cast<int32_t>(plan_.width) + column); });
    });
  }

  /// Reads in the order in which the unpacker needs things, since it may have to wait for room.
  void fetch(const Strip &strip) {
    kernel_.when(addendFifo_ ? exists(strip) : 0, [&] {
      Word page = kernel_.word<tensix::ReserveOp>(addendFifo_);
      forEachTile(strip, [&](const Words &tile, Word slot) {
        for (Word local = page + slot * addendBytes_; TileReader &addend : addends_)
          if (!addend.isLocal())
            addend.read(tile, std::exchange(local, local + addend.bytes()));
      });
      kernel_.emit<tensix::PushOp>(addendFifo_);
    });
    bool isEven = plan_.shape.depth % plan_.depth == 0;
    kernel_.loop(0, plan_.shape.depth, plan_.depth, [&](Word first) {
      kernel_.when((strip.inPanel == 0) & (strip.band % plan_.bands == 0), [&] {
        left_.fetch([&](Word number, Word line) {
          Strip row = strip.rowOf(number);
          auto remaining = [&] { return isEven ? plan_.depth : plan_.shape.depth - first - line; };
          return Feed::Stretch{leftTileAt(row, first + line), kernel_.choose(rowExists(row.row), remaining, 0)};
        });
      });
      kernel_.when(startsPanel(strip), [&] {
        right_.fetch([&](Word, Word line) {
          auto columns = [&] { return columnsOf(strip); };
          return Feed::Stretch{rightTileAt(strip, first + line),
                               kernel_.choose(isEven ? 1 : first + line < plan_.shape.depth, columns, 0)};
        });
      });
    });
    forEachTile(strip, [&](const Words &tile, Word) { inputs_.read(tile); });
  }

  /// A page stays in its FIFO until the last strip that needs it.
  void compute(const Strip &strip) {
    Word inPage = strip.band % plan_.bands;
    Word isLastBand =
        kernel_.choose(inPage < plan_.bands - 1, [&] { return plan_.bandsEach() - 1 - strip.band; }, 0) == 0;
    Word endsRow = (strip.inPanel == plan_.strips - 1) & isLastBand;
    Word isLastOfPanel = endsPanel(strip);
    kernel_.when(exists(strip), [&] { start(strip); });
    kernel_.loop(plan_.chunks(), [&](Word chunk) {
      auto unless = [&](Word isLast, Word ahead) { return kernel_.choose(isLast, [] { return Word(0); }, ahead); };
      Word lefts = left_.open(unless(endsRow, chunk));
      Word rights = right_.open(unless(isLastOfPanel, strip.inPanel * plan_.chunks() + chunk));
      auto multiplyRow = [&](const Strip &row, int32_t number) {
        Words tile = leftTileAt(row, chunk * plan_.depth);
        std::optional<PatchReader::Place> window;
        if (left_.patches)
          window = left_.patches->placeOf(tile, inPage * plan_.height + number, lefts);
        Word left = window ? window->address : left_.addressIn(lefts, number, tile);
        Word right = right_.addressIn(rights, 0, rightTileAt(row, chunk * plan_.depth));
        withSize(plan_.shape.depth, plan_.depth, chunk * plan_.depth, [&](int64_t depth) {
          withSize(plan_.deal.each[kColumns], plan_.width, strip.column,
                   [&](int64_t width) { multiply(window, left, right, depth, width, number * plan_.width); });
        });
      };
      kernel_.when(exists(strip), [&] { unrollRows(strip, multiplyRow); });
      left_.close(endsRow);
      right_.close(isLastOfPanel);
    });
    kernel_.when(exists(strip), [&] { finish(strip); });
  }

  /// Runs `body` with the size of the piece at `position`, where `total` is cut into pieces of `size`.
  void withSize(int64_t total, int64_t size, Word position, function_ref<void(int64_t)> body) {
    kernel_.when(
        total % size == 0 ? 1 : position < total - total % size, [&] { body(size); }, [&] { body(total % size); });
  }

  void start(const Strip &strip) {
    kernel_.emit<tensix::AcquireDstOp>();
    if (!usesMatrixUnit(generic_)) {
      emitMap(kernel_, {}, {0}, [&](OpBuilder &builder, ValueRange) {
        return SmallVector<Value>{
            arith::ConstantOp::create(builder, generic_.getLoc(), builder.getZeroAttr(left_.reader.elementType()))};
      });
      return;
    }
    kernel_.useSlots(plan_.slots());
    // Slots past the worker's last column are multiplied too, but never packed.
    if (addends_.empty() || !own_.count[kColumns].known()) {
      kernel_.when(addends_.empty() ? 1 : own_.count[kColumns] < strip.column + plan_.width,
                   [&] { kernel_.emit<tensix::ClearOp>(plan_.slots()); });
    }
    if (addends_.empty())
      return;
    Word page = addendFifo_ ? kernel_.front(addendFifo_) : 0;
    forEachSlot(strip, [&](const Strip &row, int32_t column, int32_t slot) {
      Word local = page + slot * addendBytes_;
      auto addresses = llvm::map_to_vector(addends_, [&](TileReader &addend) {
        return addend.isLocal() ? addend.addressOf(resultTileAt(row, column))
                                : std::exchange(local, local + addend.bytes());
      });
      if (addends_.size() == 2)
        kernel_.emit<tensix::LoadSumOp>(addresses[0], addresses[1], slot);
      else
        kernel_.emit<tensix::LoadOp>(addends_[0].format(), addends_[0].loadMode(), addresses[0], slot);
    });
    if (addendFifo_)
      kernel_.emit<tensix::PopOp>(addendFifo_);
  }

  void multiply(const std::optional<PatchReader::Place> &window, Word left, Word right, int64_t depth, int64_t width,
                int64_t slot) {
    if (const std::optional<PatchReader> &patches = left_.patches; patches && window) {
      kernel_.emit<tensix::WindowMatmulOp>(left, window->position, window->x, window->y, right,
                                           ArrayRef<int32_t>(patches->window()), ArrayRef<int32_t>(patches->sweeps()),
                                           right_.reader.format(), right_.reader.loadMode(), width, plan_.shape.phases,
                                           right_.pitch() - width, slot);
      return;
    }
    if (usesMatrixUnit(generic_)) {
      kernel_.emit<tensix::MatmulOp>(left, right, right_.reader.format(), right_.reader.loadMode(), depth, width,
                                     plan_.shape.phases, right_.pitch() - width, slot);
      return;
    }
    constexpr int kSum = 0, kLeft = 1, kRight = 2, kScratch = 3;
    kernel_.useSlots(kDstSlots);
    kernel_.loop(depth, [&](Word step) {
      for (auto [reader, tile, slot] :
           {std::tuple(&left_.reader, left + step * left_.reader.bytes(), kLeft),
            std::tuple(&right_.reader, right + step * (right_.pitch() * right_.reader.bytes()), kRight)})
        kernel_.emit<tensix::LoadOp>(reader->format(), reader->loadMode(), tile, slot);
      kernel_.emit<tensix::ProductOp>(left_.reader.elementType(), kLeft, kRight, kSum, kScratch);
    });
  }

  void finish(const Strip &strip) {
    auto slotsOfResults = [&](int32_t first) {
      return llvm::to_vector(llvm::seq<int32_t>(first, first + static_cast<int32_t>(generic_.getNumResults())));
    };
    auto runRest = [&] {
      forEachSlot(strip, [&](const Strip &row, int32_t column, int32_t slot) {
        Words tile = resultTileAt(row, column);
        inputs_.load(tile);
        inputs_.map(tile, {{slot, left_.reader.elementType()}}, slotsOfResults(slot),
                    [&](OpBuilder &builder, ValueRange values) { return epilogue_.buildRest(builder, values); });
      });
    };
    // The other links of a chain need the vector unit too.
    bool isBeside = epilogue_.runsBesideMatrix() && !kernel_.isChain();
    if (epilogue_.hasRest && !isBeside)
      runRest();
    kernel_.emit<tensix::CommitDstOp>();
    if (isBeside)
      kernel_.within(&kernel_.emit<tensix::BeforePackOp>().getBody().emplaceBlock(), runRest);
    forEachSlot(strip, [&](const Strip &row, int32_t column, int32_t slot) {
      results_.pack(resultAt(row, column), slotsOfResults(slot), epilogue_.rectifies);
    });
    kernel_.emit<tensix::ReleaseDstOp>();
  }

  void write(const Strip &strip) {
    forEachRow(strip, [&](const Strip &row, Word) { results_.writeRow(resultAt(row, 0).number, columnsOf(row)); });
  }

  KernelBuilder &kernel_;
  GenericOp generic_;
  BlockPlan plan_;
  EpiloguePlan epilogue_;
  Feed left_, right_;
  OperandGroup inputs_;
  ResultGroup results_;
  /// Those that are not local share pages, each for a whole strip.
  SmallVector<TileReader, 2> addends_;
  int64_t addendBytes_ = 0;
  Value addendFifo_;
  Share own_;
  Word firstBatch_ = 0, firstStrip_ = 0;
};

} // namespace

void emitContractionKernel(KernelBuilder &kernel, int64_t channel) { ContractionKernel(kernel).emit(channel); }

} // namespace tilewright::tt
