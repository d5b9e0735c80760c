#include "passes/lowering/Kernels.h"
#include "tilewright/binary/Journal.h"
#include "tilewright/tt/Update.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

Word positionOf(ArrayRef<Word> coordinates, ArrayRef<int64_t> shape) {
  Word position = 0;
  for (auto [coordinate, extent] : llvm::zip_equal(coordinates, shape))
    position = position * extent + coordinate;
  return position;
}

/// Each page holds a piece of the slice, what that will overwrite, the journal's entry for this, and then the piece's
/// place along the axis, which only the reader can fetch. A place counts tiles if whole ones move, and else elements.
class UpdateKernel {
public:
  UpdateKernel(KernelBuilder &kernel, UpdateOp update)
      : kernel_(kernel), update_(update),
        shapes_{shapeIn(update.getState()), shapeIn(update.getSlice()), shapeIn(update.getIndex()), update.getAxis()},
        format_(formatIn(update.getState())), bytes_(tileBytesOf(format_)), elementBytes_(bytes_ / kTileElements),
        isWhole_(shapes_.movesWholeTiles()), isColumn_(shapes_.axis > shapes_.rowAxis()),
        runBytes_(elementBytes_ * (isWhole_    ? kTileElements / 2
                                   : isColumn_ ? kFaceSide * kFaceSide
                                               : kFaceSide)) {}

  void emit() {
    Value fifo =
        kernel_.addFifo(Cargo::Operands, tensix::Thread::Reader, tensix::Thread::Writer, updatePageBytesOf(format_));
    Shape pieces = shapes_.pieces();
    kernel_.loop(kernel_.worker(), llvm::product_of(pieces), workersOf(update_), [&](Word number) {
      read(delinearize(number, pieces), kernel_.word<tensix::ReserveOp>(fifo));
      kernel_.emit<tensix::PushOp>(fifo);
      Word page = kernel_.front(fifo), place = kernel_.word<tensix::PeekOp>(page + placeAt());
      Word entry = number * kTilesPerJournalEntry;
      transfer<tensix::WriteOp>(page + entryAt(), update_.getJournal(), entry, 0, sizeof(JournalEntry));
      transfer<tensix::WriteOp>(page + runsAt(), update_.getJournal(), entry + 1, 0, kRunsPerJournalEntry * runBytes_);
      kernel_.when(kNowhere < place, [&] { write(delinearize(number, pieces), page, place); });
      kernel_.emit<tensix::PopOp>(fifo);
    });
  }

private:
  static constexpr int64_t kNowhere = -1;

  int64_t runsAt() const { return bytes_; }
  int64_t entryAt() const { return 2 * bytes_; }
  int64_t placeAt() const { return entryAt() + static_cast<int64_t>(sizeof(JournalEntry)); }

  template <typename Op>
  void transfer(Word local, Value buffer, Word tile, Word offset, Word bytes) {
    kernel_.emit<Op>(local, spaceOf(buffer), format_, kernel_.parameter(buffer), tile, offset, bytes);
  }

  /// The tile of the state or the slice in which `piece` lies if it is at `place`.
  Word tileOf(Value buffer, Words piece, Word place) const {
    auto rows = static_cast<unsigned>(shapes_.rowAxis());
    piece[shapes_.axis] = isWhole_ ? place : place / kTileSide;
    return positionOf(piece, inTiles(shapeIn(buffer), {rows, rows + 1}));
  }

  /// Two runs cover a piece's part of a tile: its halves, the two faces with the column, or the halves of the row.
  Word startOfRun(int64_t run, Word place) const {
    return isWhole_    ? Word(run * runBytes_)
           : isColumn_ ? (place % kTileSide / kFaceSide + 2 * run) * runBytes_
                       : elementInTile(place % kTileSide, run * kFaceSide) * elementBytes_;
  }

  Word fetchIndex(const Words &piece, Word column) {
    Word row = 0;
    if (shapes_.index[0] > 1)
      row = positionOf(ArrayRef(piece).take_front(shapes_.axis), shapes_.state.take_front(shapes_.axis)) /
            (shapes_.lines() / shapes_.index[0]);
    Value indices = update_.getIndex();
    return kernel_.word<tensix::FetchOp>(spaceOf(indices), Format::I32, kernel_.parameter(indices),
                                         row / kTileSide * tilesAlong(shapes_.index[1]) + column / kTileSide,
                                         elementInTile(row % kTileSide, column % kTileSide));
  }

  void read(const Words &piece, Word page) {
    Word own = piece[shapes_.axis], source = tileOf(update_.getSlice(), piece, own);
    if (isWhole_ || isColumn_)
      transfer<tensix::ReadOp>(page, update_.getSlice(), source, 0, bytes_);
    else
      for (int64_t run = 0; run < kRunsPerJournalEntry; ++run)
        transfer<tensix::ReadOp>(page + run * runBytes_, update_.getSlice(), source, startOfRun(run, own), runBytes_);

    int64_t blocks = shapes_.blocks(), piecesOfBlock = shapes_.pieces()[shapes_.axis] / shapes_.index[1];
    Word given = fetchIndex(piece, own / piecesOfBlock), checkable = given;
    if (shapes_.index[1] > 1)
      checkable = kernel_.choose(kSupersededIndex < given, [&] { return given; }, 0);
    Word block = kernel_.word<tensix::CheckIndexOp>(checkable, Word(blocks),
                                                    kernel_.parameter(indexFault(blocks, update_.getLoc())));
    Word place = block * piecesOfBlock + own % piecesOfBlock, target = tileOf(update_.getState(), piece, place);
    Word isWritten = (-blocks - 1 < given) & (given < blocks);

    auto note = [&](size_t field, Word word) { kernel_.emit<tensix::FillOp>(page + entryAt() + field, word, Word(1)); };
    note(offsetof(JournalEntry, tile), target);
    // Another worker may be writing to block 0, whose old bytes only that one sees for certain.
    note(offsetof(JournalEntry, runBytes), kernel_.choose(isWritten, [&] { return Word(runBytes_); }, 0));
    for (int64_t run = 0; run < kRunsPerJournalEntry; ++run) {
      Word start = startOfRun(run, place);
      note(offsetof(JournalEntry, runOffsets) + run * sizeof(uint32_t), start);
      transfer<tensix::ReadOp>(page + runsAt() + run * runBytes_, update_.getState(), target, start, runBytes_);
    }
    kernel_.emit<tensix::FillOp>(page + placeAt(), kernel_.choose(isWritten, [&] { return place; }, kNowhere), Word(1));
  }

  void write(const Words &piece, Word page, Word place) {
    Value state = update_.getState();
    Word target = tileOf(state, piece, place);
    if (isWhole_)
      return transfer<tensix::WriteOp>(page, state, target, 0, bytes_);
    // A lone column is repeated through its tile, so each element lies at the same offset in both.
    if (isColumn_)
      return kernel_.loop(filledAlong(shapes_.state[shapes_.rowAxis()], piece[shapes_.rowAxis()]), [&](Word row) {
        Word offset = elementInTile(row, place % kTileSide) * elementBytes_;
        transfer<tensix::WriteOp>(page + offset, state, target, offset, elementBytes_);
      });
    for (int64_t run = 0; run < kRunsPerJournalEntry; ++run)
      transfer<tensix::WriteOp>(page + run * runBytes_, state, target, startOfRun(run, place), runBytes_);
  }

  KernelBuilder &kernel_;
  UpdateOp update_;
  UpdateShapes shapes_;
  Format format_;
  int64_t bytes_, elementBytes_;
  bool isWhole_, isColumn_;
  int64_t runBytes_;
};

} // namespace

void emitUpdateKernel(KernelBuilder &kernel, UpdateOp update) { UpdateKernel(kernel, update).emit(); }

} // namespace tilewright::sched
