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
constexpr int64_t kTilesPerMulticast = 32;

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
        tilesPerLine_(tilesPerLine) {
    int64_t pageBytes = lines * tilesPerLine * reader.bytes();
    fifo = kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Unpack, pageBytes, pages * pageBytes);
    length_ = kernel.generic().getDomain().back();
    clearsPadding_ = length_ % kTileSide != 0 && !hasZeroPadding(kernel.generic().getInputs()[input], reader, isLeft_);
  }

  struct Tile {
    Words coordinates;
    Word exists;
  };

  void feedPage(function_ref<Tile(Word line, Word inLine)> tileAt) {
    Word page = kernel_.word<tensix::ReserveOp>(fifo);
    int64_t lineBytes = tilesPerLine_ * reader.bytes();
    auto readLines = [&](Word from, Word to) {
      kernel_.loop(from, to, 1, [&](Word line) {
        kernel_.loop(tilesPerLine_, [&](Word inLine) {
          Tile tile = tileAt(line, inLine);
          kernel_.when(tile.exists,
                       [&] { readTile(tile.coordinates, page + line * lineBytes + inLine * reader.bytes()); });
        });
      });
    };
    if (group) {
      int64_t piece = std::max<int64_t>(kTilesPerMulticast / tilesPerLine_, 1);
      Word sends = kernel_.worker() == group->sender;
      // The first reads are under way while the group gathers.
      kernel_.loop(0, lines_, piece, [&](Word from) {
        Word to = min(from + piece, lines_);
        kernel_.when(sends, [&] { readLines(from, to); });
        kernel_.when(from == 0,
                     [&] { kernel_.emit<tensix::GatherOp>(group->channel, group->sender, group->first, group->last); });
        kernel_.when(sends, [&] {
          kernel_.emit<tensix::MulticastOp>(page + from * lineBytes, (to - from) * lineBytes, group->first,
                                            group->last);
        });
      });
      kernel_.emit<tensix::DisperseOp>(group->sender, group->first, group->last);
    } else {
      readLines(0, lines_);
    }
    kernel_.emit<tensix::PushOp>(fifo);
  }

  TileReader reader;
  Value fifo;
  std::optional<Group> group;

private:
  void readTile(const Words &tile, Word local) {
    reader.read(tile, local);
    // Both factors are cleared, since garbage may be NaN.
    Word tail = length_ % kTileSide, side = kTileSide;
    kernel_.when(clearsPadding_ ? tile.back() == length_ / kTileSide : 0, [&] {
      kernel_.emit<tensix::ClearPaddingOp>(reader.format(), local, isLeft_ ? side : tail, isLeft_ ? tail : side);
    });
  }

  KernelBuilder &kernel_;
  bool isLeft_, clearsPadding_;
  int64_t lines_, tilesPerLine_, length_;
};

/// Parts take batches, rows and strips in turn. All workers make the same trips, which keeps multicast groups in step,
/// and skip the work on tiles past the end.
class ContractionKernel {
public:
  explicit ContractionKernel(KernelBuilder &kernel)
      : kernel_(kernel), generic_(kernel.generic()), plan_(generic_),
        left_(kernel, 0, plan_.depth, 1, plan_.leftPages()),
        right_(kernel, 1, plan_.strips * plan_.depth, plan_.width, plan_.rightPages()),
        epilogueInputs_(kernel, generic_->getOpOperands().drop_front(2), kSmallFifoBytes / 2),
        results_(kernel, tensix::Thread::Pack, kSmallFifoBytes / 2) {}

  void emit(int64_t channel) {
    Word worker = kernel_.worker();
    Word inner = worker % plan_.stride, outer = worker / plan_.stride % plan_.outerParts();
    Word batchPart = worker / (plan_.stride * plan_.outerParts());
    rowPart_ = plan_.rowsInner ? inner : outer;
    columnPart_ = plan_.rowsInner ? outer : inner;

    // Senders lie on two diagonals, so that their reads spread over the NoC's rows and columns.
    auto groupOf = [&](bool isInner, int64_t diagonal) {
      int64_t step = isInner ? 1 : plan_.stride, size = isInner ? plan_.innerParts() : plan_.outerParts();
      Word first = worker - (isInner ? inner : outer) * step;
      Word member = ((isInner ? worker / plan_.stride : inner) + diagonal) % size;
      return Group{first, first + (size - 1) * step, first + member * step, kernel_.parameter(channel) + diagonal};
    };
    if (plan_.multicastsLeft())
      left_.group = groupOf(!plan_.rowsInner, 0);
    if (plan_.multicastsRight())
      right_.group = groupOf(plan_.rowsInner, 1);

    kernel_.when((inner < plan_.innerParts()) & (batchPart < plan_.batchParts), [&] {
      kernel_.loop(batchPart, plan_.shape.batches, plan_.batchParts, [&](Word batch) {
        batch_ = batch;
        batchIndex_ = delinearize(batch, generic_.getDomain().drop_back(3));
        kernel_.loop(plan_.panelsEach(), [&](Word panel) {
          panel_ = panel;
          plan_.isResident() ? emitResidentPanel() : emitStreamedPanel();
        });
      });
    });
  }

private:
  Word rowAt(Word step) const { return step * plan_.rowParts + rowPart_; }
  Word firstColumnOf(Word strip) const {
    return ((panel_ * plan_.strips + strip) * plan_.columnParts + columnPart_) * plan_.width;
  }
  Word rowExists(Word row) const { return plan_.shape.rows % plan_.rowParts == 0 ? 1 : row < plan_.shape.rows; }
  Word columnExists(Word column) const {
    return plan_.columnsEach() * plan_.columnParts == plan_.shape.columns ? 1 : column < plan_.shape.columns;
  }
  Words tileAt(std::initializer_list<Word> matrix) const {
    Words tile = batchIndex_;
    tile.append(matrix);
    return tile;
  }

  void feedLeft(Word row, Word chunk) {
    left_.feedPage(
        [&](Word line, Word) { return Feed::Tile{tileAt({row, 0, chunk * plan_.depth + line}), rowExists(row)}; });
  }

  void feedRight(Word chunk) {
    right_.feedPage([&](Word line, Word inLine) {
      Words place = delinearize(line, {plan_.strips, plan_.depth});
      Word column = firstColumnOf(place[0]) + inLine;
      return Feed::Tile{tileAt({0, column, chunk * plan_.depth + place[1]}), columnExists(column)};
    });
  }

  void emitResidentPanel() {
    feedRight(0);
    Word panel = kernel_.word<tensix::FrontOp>(right_.fifo);
    kernel_.loop(plan_.rowsEach(), [&](Word step) {
      Word row = rowAt(step);
      feedLeft(row, 0);
      Word left = kernel_.word<tensix::FrontOp>(left_.fifo);
      kernel_.loop(plan_.strips, [&](Word strip) {
        Word column = firstColumnOf(strip);
        kernel_.when(rowExists(row) & columnExists(column), [&] {
          startStrip();
          multiply(left, panel + strip * (plan_.rightPageBytes() / plan_.strips));
          finishStrip(row, column);
        });
      });
      kernel_.emit<tensix::PopOp>(left_.fifo);
    });
    kernel_.emit<tensix::PopOp>(right_.fifo);
  }

  void emitStreamedPanel() {
    kernel_.loop(plan_.rowsEach(), [&](Word step) {
      Word row = rowAt(step), column = firstColumnOf(0), exists = rowExists(row) & columnExists(column);
      kernel_.when(exists, [&] { startStrip(); });
      kernel_.loop(plan_.shape.depth / plan_.depth, [&](Word chunk) {
        feedRight(chunk);
        feedLeft(row, chunk);
        Word right = kernel_.word<tensix::FrontOp>(right_.fifo), left = kernel_.word<tensix::FrontOp>(left_.fifo);
        kernel_.when(exists, [&] { multiply(left, right); });
        kernel_.emit<tensix::PopOp>(left_.fifo);
        kernel_.emit<tensix::PopOp>(right_.fifo);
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
      forEachColumn([&](Word column) { epilogueInputs_.read(tileAt({row, column})); });
      forEachSlot([&](ArrayRef<int32_t> slots) {
        epilogueInputs_.load(plan_.width);
        epilogueInputs_.map(tileAt({row, firstColumn + slots[0]}), {{slots[0], left_.reader.elementType()}}, slots,
                            results_.areCoarse(), copyOf(generic_.getEpilogue()));
      });
    }
    kernel_.emit<tensix::CommitDstOp>();
    forEachSlot([&](ArrayRef<int32_t> slots) { results_.pack(slots); });
    kernel_.emit<tensix::ReleaseDstOp>();
    forEachColumn(
        [&](Word column) { results_.write((batch_ * plan_.shape.rows + row) * plan_.shape.columns + column); });
  }

  KernelBuilder &kernel_;
  GenericOp generic_;
  BlockPlan plan_;
  Feed left_, right_;
  OperandGroup epilogueInputs_;
  ResultGroup results_;
  /// This worker's parts, and where its loops stand.
  Word rowPart_, columnPart_, batch_, panel_;
  Words batchIndex_;
};

} // namespace

void emitContractionKernel(KernelBuilder &kernel, int64_t channel) { ContractionKernel(kernel).emit(channel); }

} // namespace tilewright::tt
