#include "passes/lowering/Kernels.h"
#include "tilewright/binary/Journal.h"

using namespace mlir;

namespace tilewright::sched {

// Each page holds a tile of the slice, what that will overwrite, the journal's entry for this, and then the slice's
// index, which only the reader can fetch.
void emitUpdateKernel(KernelBuilder &kernel, UpdateOp update) {
  constexpr int64_t kEntryBytes = sizeof(JournalEntry), kNowhere = -1;
  constexpr int64_t kFaceElements = kFaceSide * kFaceSide;
  Value state = update.getState(), slice = update.getSlice(), journal = update.getJournal();
  Format format = formatIn(state);
  int64_t bytes = tileBytesOf(format), elementBytes = bytes / kTileElements;
  size_t axis = update.getAxis(), rows = shapeIn(state).size() - 2, columns = rows + 1;
  int64_t bound = shapeIn(state)[axis];
  TileAxes axes{static_cast<unsigned>(rows), static_cast<unsigned>(columns)};
  Shape sliceTiles = inTiles(shapeIn(slice), axes), stateTiles = inTiles(shapeIn(state), axes);
  int64_t runsAt = bytes, entryAt = 2 * bytes, indexAt = entryAt + kEntryBytes;
  Value fifo =
      kernel.addFifo(Cargo::Operands, tensix::Thread::Reader, tensix::Thread::Writer, updatePageBytesOf(format));

  auto targetOf = [&](Words tile, Word index) {
    tile[axis] = axis < rows ? index : index / kTileSide;
    Word target = 0;
    for (auto [coordinate, extent] : llvm::zip_equal(tile, stateTiles))
      target = target * extent + coordinate;
    return target;
  };

  // Two runs cover the slice's part of a tile: its halves, the two faces with the column, or the halves of the row.
  int64_t runBytes = elementBytes * (axis < rows ? kTileElements / 2 : axis == columns ? kFaceElements : kFaceSide);
  auto startOfRun = [&](int64_t run, Word index) {
    return axis < rows       ? Word(run * runBytes)
           : axis == columns ? (index % kTileSide / kFaceSide + 2 * run) * runBytes
                             : elementInTile(index % kTileSide, run * kFaceSide) * elementBytes;
  };
  auto readRuns = [&](Word page, Word target, Word index) {
    auto note = [&](size_t field, Word word) { kernel.emit<tensix::FillOp>(page + entryAt + field, word, Word(1)); };
    note(offsetof(JournalEntry, tile), target);
    note(offsetof(JournalEntry, runBytes), runBytes);
    for (int64_t run = 0; run < kRunsPerJournalEntry; ++run) {
      Word start = startOfRun(run, index);
      note(offsetof(JournalEntry, runOffsets) + run * sizeof(uint32_t), start);
      kernel.emit<tensix::ReadOp>(page + runsAt + run * runBytes, spaceOf(state), format, kernel.parameter(state),
                                  target, start, Word(runBytes));
    }
  };
  auto writeJournal = [&](Word number, Word page) {
    auto write = [&](int64_t tile, int64_t from, int64_t size) {
      kernel.emit<tensix::WriteOp>(page + from, spaceOf(journal), format, kernel.parameter(journal),
                                   number * kTilesPerJournalEntry + tile, Word(0), Word(size));
    };
    write(0, entryAt, kEntryBytes);
    write(1, runsAt, kRunsPerJournalEntry * runBytes);
  };

  auto read = [&](Word number) {
    Word page = kernel.word<tensix::ReserveOp>(fifo);
    kernel.emit<tensix::ReadOp>(page, spaceOf(slice), format, kernel.parameter(slice), number, Word(0), Word(bytes));
    Word given = kernel.word<tensix::FetchOp>(spaceOf(update.getIndex()), Format::I32,
                                              kernel.parameter(Value(update.getIndex())), Word(0), Word(0));
    Word checked =
        kernel.word<tensix::CheckIndexOp>(given, Word(bound), kernel.parameter(indexFault(bound, update.getLoc())));
    readRuns(page, targetOf(delinearize(number, sliceTiles), checked), checked);
    Word index = kernel.choose((-bound - 1 < given) & (given < bound), [&] { return checked; }, kNowhere);
    kernel.emit<tensix::FillOp>(page + indexAt, index, Word(1));
    kernel.emit<tensix::PushOp>(fifo);
  };

  // A slice's lone row or column is repeated through its tile, so the part to write lies at the same offset in both.
  auto write = [&](Word number, Word page, Word index) {
    Words tile = delinearize(number, sliceTiles);
    Word target = targetOf(tile, index);
    auto piece = [&](Word element, int64_t elements) {
      Word offset = element * elementBytes;
      kernel.emit<tensix::WriteOp>(page + offset, spaceOf(state), format, kernel.parameter(state), target, offset,
                                   Word(elements * elementBytes));
    };
    if (axis < rows)
      return piece(0, kTileElements);
    if (axis == columns)
      return kernel.loop(filledAlong(shapeIn(state)[rows], tile[rows]),
                         [&](Word row) { piece(elementInTile(row, index % kTileSide), 1); });
    for (int64_t column : {int64_t{0}, kFaceSide})
      piece(elementInTile(index % kTileSide, column), kFaceSide);
  };

  kernel.loop(kernel.worker(), llvm::product_of(sliceTiles), workersOf(update), [&](Word number) {
    read(number);
    Word page = kernel.front(fifo), index = kernel.word<tensix::PeekOp>(page + indexAt);
    writeJournal(number, page);
    kernel.when(kNowhere < index, [&] { write(number, page, index); });
    kernel.emit<tensix::PopOp>(fifo);
  });
}

} // namespace tilewright::sched
