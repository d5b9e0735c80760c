#include "passes/lowering/Dst.h"
#include "passes/lowering/Kernels.h"
#include "passes/mapping/Blocking.h"
#include "tilewright/tensix/VectorOps.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Two phases use all but the last bit of the left operand, and all of the right (docs/numerics.md).
constexpr int64_t kFidelityPhases = 2;
/// A sender reads the next piece of a page while the last one is on its way.
constexpr int64_t kTilesPerMulticast = 8;

/// Workers that need the same tiles of a factor.
struct Group {
  Word first, last, sender, channel;
};

/// Whether a factor's tiles are known to hold zeros past the contracted length.
bool hasZeroPadding(Value factor, const TileReader &reader, bool isLeft) {
  Access access = Access::of(factor);
  Value source = access.source;
  if (auto copy = source.getDefiningOp<GenericOp>(); copy && isPlainCopy(copy))
    source = copy.getInputs()[0];
  if (!source.getDefiningOp<WeightsOp>() || !access.isPlain() || reader.access().kind != ReadKind::Whole)
    return false;
  size_t axis = shapeOf(source).size() - (isLeft ? 1 : 2);
  return shapeOf(source)[axis] == access.shape.back() &&
         access.map.getResult(axis) == getAffineDimExpr(access.shape.size() - 1, factor.getContext());
}

/// One factor's way into the L1 of the workers that need it.
class Feed {
public:
  /// A page has `lines` of `tilesPerLine` tiles each.
  Feed(KernelBuilder &kernel, unsigned input, int64_t lines, int64_t tilesPerLine, int64_t pages)
      : reader(kernel, kernel.generic()->getOpOperand(input)), kernel_(kernel), isLeft_(input == 0), lines_(lines),
        tilesPerLine_(tilesPerLine), length_(kernel.generic().getDomain().back()) {
    int64_t pageBytes = lines * tilesPerLine * reader.bytes();
    if (!reader.isLocal())
      fifo_ = kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Unpack, pageBytes, pages * pageBytes);
    clearsPadding_ = length_ % kTileSide != 0 && !hasZeroPadding(kernel.generic().getInputs()[input], reader, isLeft_);
  }

  /// Tiles that follow one another along the factor's columns. `count` may be less than 1.
  struct Stretch {
    Words first;
    Word count;
  };

  /// A right line is a stretch, and so is a left page from any line on.
  void fetch(function_ref<Stretch(Word line)> stretchAt) {
    if (!fifo_)
      return;
    Word page = kernel_.word<tensix::ReserveOp>(fifo_);
    int64_t lineBytes = tilesPerLine_ * reader.bytes();
    auto readLines = [&](Word from, Word to) {
      if (isLeft_) {
        Stretch all = stretchAt(from);
        return readStretch({all.first, min(all.count, to - from)}, page + from * lineBytes);
      }
      kernel_.loop(from, to, 1, [&](Word line) { readStretch(stretchAt(line), page + line * lineBytes); });
    };
    if (!group) {
      readLines(0, lines_);
      kernel_.emit<tensix::PushOp>(fifo_);
    } else {
      int64_t piece =
          llvm::divideCeilSigned(lines_, llvm::divideCeilSigned(lines_ * tilesPerLine_, kTilesPerMulticast));
      auto sendPieces = [&] {
        kernel_.loop(0, lines_, piece, [&](Word from) {
          Word to = min(from + piece, lines_);
          readLines(from, to);
          kernel_.emit<tensix::SendOp>(fifo_, from * lineBytes, to * lineBytes, group->channel, group->first,
                                       group->last);
        });
      };
      kernel_.when(kernel_.worker() == group->sender, sendPieces,
                   [&] { kernel_.emit<tensix::ReceiveOp>(fifo_, group->channel, group->sender); });
    }
  }

  /// The address of the oldest page, which starts with `tile`.
  Word open(const Words &tile) { return fifo_ ? kernel_.front(fifo_) : reader.addressOf(tile); }

  void close() {
    if (fifo_)
      kernel_.emit<tensix::PopOp>(fifo_);
  }

  TileReader reader;
  std::optional<Group> group;

private:
  void readStretch(const Stretch &stretch, Word local) {
    size_t axis = stretch.first.size() - (isLeft_ ? 1 : 2);
    kernel_.when(0 < stretch.count, [&] {
      kernel_.stride(stretch.count, [&](Word done) {
        Words tile = stretch.first;
        tile[axis] = tile[axis] + done;
        Word address = local + done * reader.bytes();
        Word count = reader.readSome(tile, clearsPadding_ ? 1 : stretch.count - done, address);
        // Both factors are cleared, since garbage may be NaN.
        Word tail = length_ % kTileSide, side = kTileSide;
        kernel_.when(clearsPadding_ ? tile.back() == length_ / kTileSide : 0, [&] {
          kernel_.emit<tensix::ClearPaddingOp>(reader.format(), address, isLeft_ ? side : tail, isLeft_ ? tail : side);
        });
        return count;
      });
    });
  }

  KernelBuilder &kernel_;
  Value fifo_;
  bool isLeft_, clearsPadding_;
  int64_t lines_, tilesPerLine_, length_;
};

/// All workers make the same trips, which keeps multicast groups in step, and skip the work on tiles past the end.
class ContractionKernel {
public:
  explicit ContractionKernel(KernelBuilder &kernel)
      : kernel_(kernel), generic_(kernel.generic()), plan_(generic_),
        left_(kernel, 0, plan_.depth, 1, plan_.leftPages()),
        right_(kernel, 1, plan_.strips * plan_.depth, plan_.width, plan_.rightPages()),
        epilogueInputs_(kernel, generic_->getOpOperands().drop_front(2), plan_.width, kSmallFifoBytes / 2),
        results_(kernel, tensix::Thread::Pack, kSmallFifoBytes / 2) {}

  void emit(int64_t channel) {
    const Deal &deal = plan_.deal;
    auto readersOf = [&](bool multicasts, unsigned axis) {
      return llvm::product_of(deal.parts) / (multicasts ? deal.parts[axis] : 1);
    };
    kernel_.setReaders(std::max(left_.reader.isLocal() ? 1 : readersOf(plan_.multicastsLeft(), kColumns),
                                readersOf(plan_.multicastsRight(), kRows)));
    kernel_.withParts(deal, [&](const std::array<Word, 3> &parts) {
      // Senders lie on two diagonals, or what they read would share one line's links. A block's sender comes last, so
      // that its multicasts keep off the NoC that reads use.
      auto groupAlong = [&](unsigned axis, int64_t factor) {
        Word first = kernel_.worker() - parts[axis] * deal.steps[axis];
        bool isInRow = deal.steps[axis] == 1 && deal.parts[axis] <= kGridWidth;
        Word member = isInRow                          ? (first / kGridWidth + 1) % deal.parts[axis]
                      : deal.steps[axis] == kGridWidth ? first % kGridWidth % deal.parts[axis]
                                                       : deal.parts[axis] - 1;
        return Group{first, first + (deal.parts[axis] - 1) * deal.steps[axis], first + member * deal.steps[axis],
                     kernel_.parameter(channel) + factor * kMostFactorPages};
      };
      if (plan_.multicastsLeft())
        left_.group = groupAlong(kColumns, 0);
      if (plan_.multicastsRight())
        right_.group = groupAlong(kRows, 1);
      for (unsigned axis : kAxes) {
        int64_t tiles = plan_.shape.tiles()[axis];
        first_[axis] = parts[axis] * deal.each[axis];
        own_[axis] =
            deal.parts[axis] * deal.each[axis] == tiles ? deal.each[axis] : min(deal.each[axis], tiles - first_[axis]);
      }
      kernel_.loop(own_[kBatches], [&](Word batch) {
        batch_ = batch;
        batchIndex_ = delinearize(first_[kBatches] + batch, generic_.getDomain().drop_back(3));
        kernel_.loop(plan_.panelsEach(), [&](Word panel) {
          panel_ = panel;
          plan_.isResident() ? emitResidentPanel() : emitStreamedPanel();
        });
      });
    });
  }

private:
  // Rows and columns count from this worker's first.
  Word firstColumnOf(Word strip) const { return (panel_ * plan_.strips + strip) * plan_.width; }
  Word rowExists(Word row) const { return own_[kRows].known() ? 1 : row < own_[kRows]; }
  bool hasAllColumns() const { return own_[kColumns].known() == plan_.panelsEach() * plan_.strips * plan_.width; }
  Word columnExists(Word column) const { return hasAllColumns() ? 1 : column < own_[kColumns]; }
  Words tileAt(std::initializer_list<Word> matrix) const {
    Words tile = batchIndex_;
    tile.append(matrix);
    return tile;
  }
  Words tileAt(Word row, Word column) const { return tileAt({first_[kRows] + row, first_[kColumns] + column}); }
  ResultTile resultAt(Word row, Word column) const {
    const Triple &each = plan_.deal.each;
    Word rows = (first_[kBatches] + batch_) * plan_.shape.rows + first_[kRows] + row;
    return {rows * plan_.shape.columns + first_[kColumns] + column,
            (batch_ * each[kRows] + row) * each[kColumns] + column};
  }

  Words leftTileAt(Word row, Word step) const { return tileAt({first_[kRows] + row, 0, step}); }

  void fetchLeft(Word row, Word chunk) {
    left_.fetch([&](Word line) {
      return Feed::Stretch{leftTileAt(row, chunk * plan_.depth + line),
                           kernel_.choose(rowExists(row), [&] { return Word(plan_.depth); }, 0)};
    });
  }

  void fetchRight(Word chunk) {
    right_.fetch([&](Word line) {
      Words place = delinearize(line, {plan_.strips, plan_.depth});
      Word column = firstColumnOf(place[0]);
      return Feed::Stretch{tileAt({0, first_[kColumns] + column, chunk * plan_.depth + place[1]}),
                           hasAllColumns() ? plan_.width : min(plan_.width, own_[kColumns] - column)};
    });
  }

  void multiplyRow(Word row) {
    Word panel = right_.open({}), left = left_.open(leftTileAt(row, 0));
    kernel_.loop(plan_.strips, [&](Word strip) {
      Word column = firstColumnOf(strip);
      kernel_.when(rowExists(row) & columnExists(column), [&] {
        startStrip();
        multiply(left, panel + strip * (plan_.rightPageBytes() / plan_.strips));
        finishStrip(row, column);
      });
    });
    left_.close();
  }

  /// A row is fetched before the last one's results are written, since the writer does both for a sender.
  void emitResidentPanel() {
    kernel_.loop(plan_.rowsEach() + 1, [&](Word row) {
      kernel_.when(row < plan_.rowsEach(), [&] { fetchLeft(row, 0); });
      kernel_.when(row == 0, [&] { fetchRight(0); }, [&] { multiplyRow(row - 1); });
    });
    right_.close();
  }

  void emitStreamedPanel() {
    kernel_.loop(plan_.rowsEach(), [&](Word row) {
      Word column = firstColumnOf(0), exists = rowExists(row) & columnExists(column);
      kernel_.when(exists, [&] { startStrip(); });
      kernel_.loop(plan_.shape.depth / plan_.depth, [&](Word chunk) {
        fetchLeft(row, chunk);
        fetchRight(chunk);
        Word left = left_.open(leftTileAt(row, chunk * plan_.depth)), right = right_.open({});
        kernel_.when(exists, [&] { multiply(left, right); });
        left_.close();
        right_.close();
      });
      kernel_.when(exists, [&] { finishStrip(row, column); });
    });
  }

  void startStrip() {
    kernel_.emit<tensix::AcquireDstOp>();
    if (usesMatrixUnit(generic_)) {
      kernel_.useSlots(plan_.width);
      kernel_.emit<tensix::ClearOp>(plan_.width);
      return;
    }
    emitMap(kernel_, {}, {0}, /*coarse=*/false, [&](OpBuilder &builder, ValueRange) {
      return SmallVector<Value>{
          arith::ConstantOp::create(builder, generic_.getLoc(), builder.getZeroAttr(left_.reader.elementType()))};
    });
  }

  void multiply(Word left, Word right) {
    if (usesMatrixUnit(generic_)) {
      kernel_.emit<tensix::MatmulOp>(left, right, right_.reader.format(), right_.reader.loadMode(), plan_.depth,
                                     plan_.width, kFidelityPhases);
      return;
    }
    constexpr int kSum = 0, kLeft = 1, kRight = 2, kScratch = 3;
    kernel_.useSlots(kDstSlots);
    kernel_.loop(plan_.depth, [&](Word step) {
      for (auto [feed, page, slot] : {std::tuple(&left_, left, kLeft), std::tuple(&right_, right, kRight)})
        kernel_.emit<tensix::LoadOp>(feed->reader.format(), feed->reader.loadMode(), page + step * feed->reader.bytes(),
                                     slot);
      kernel_.emit<tensix::ProductOp>(left_.reader.elementType(), kLeft, kRight, kSum, kScratch);
    });
  }

  /// The reader's and writer's parts are loops, but a slot's number must be known, so the rest is unrolled.
  void finishStrip(Word row, Word firstColumn) {
    auto forEachColumn = [&](function_ref<void(Word)> body) {
      kernel_.loop(plan_.width, [&](Word slot) {
        kernel_.when(columnExists(firstColumn + slot), [&] { body(firstColumn + slot); });
      });
    };
    auto forEachSlot = [&](function_ref<void(ArrayRef<int32_t>)> body) {
      for (int32_t slot = 0; slot < plan_.width; ++slot) {
        auto slots = llvm::to_vector(llvm::seq<int32_t>(slot, slot + static_cast<int32_t>(generic_.getNumResults())));
        kernel_.when(slot == 0 ? 1 : columnExists(firstColumn + slot), [&] { body(slots); });
      }
    };
    if (!generic_.getEpilogue().empty()) {
      forEachColumn([&](Word column) { epilogueInputs_.read(tileAt(row, column)); });
      forEachSlot([&](ArrayRef<int32_t> slots) {
        Words tile = tileAt(row, firstColumn + slots[0]);
        epilogueInputs_.load(tile);
        epilogueInputs_.map(tile, {{slots[0], left_.reader.elementType()}}, slots, results_.areCoarse(),
                            copyOf(generic_.getEpilogue()));
      });
    }
    kernel_.emit<tensix::CommitDstOp>();
    forEachSlot([&](ArrayRef<int32_t> slots) { results_.pack(resultAt(row, firstColumn + slots[0]), slots); });
    kernel_.emit<tensix::ReleaseDstOp>();
    forEachColumn([&](Word column) { results_.write(resultAt(row, column).number); });
  }

  KernelBuilder &kernel_;
  GenericOp generic_;
  BlockPlan plan_;
  Feed left_, right_;
  OperandGroup epilogueInputs_;
  ResultGroup results_;
  /// This worker's first tile and count of tiles along each axis, and where its loops stand.
  std::array<Word, 3> first_, own_;
  Word batch_, panel_;
  Words batchIndex_;
};

} // namespace

void emitContractionKernel(KernelBuilder &kernel, int64_t channel) { ContractionKernel(kernel).emit(channel); }

} // namespace tilewright::tt
