#include "passes/lowering/Kernels.h"

using namespace mlir;

namespace tilewright::tt {

// Each page holds a tile of the slice and then its index, which only the reader can fetch.
void emitUpdateKernel(KernelBuilder &kernel, UpdateOp update) {
  constexpr int64_t kIndexRoom = 64, kNowhere = -1;
  Value state = update.getResult(), slice = update.getSlice();
  Format format = tilesOf(state).getFormat();
  int64_t bytes = tileBytesOf(format), elementBytes = bytes / kTileElements;
  size_t axis = update.getAxis(), rows = shapeOf(state).size() - 2, columns = rows + 1;
  int64_t bound = shapeOf(state)[axis];
  TileAxes axes{static_cast<unsigned>(rows), static_cast<unsigned>(columns)};
  Shape sliceTiles = inTiles(shapeOf(slice), axes), stateTiles = inTiles(shapeOf(state), axes);
  Value fifo =
      kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Writer, bytes + kIndexRoom, 2 * (bytes + kIndexRoom));

  auto read = [&](Word number) {
    Word page = kernel.word<tensix::ReserveOp>(fifo);
    kernel.emit<tensix::ReadOp>(page, spaceOf(slice), format, kernel.parameter(slice), number, Word(0), Word(bytes));
    Word given = kernel.word<tensix::FetchOp>(spaceOf(update.getIndex()), Format::I32,
                                              kernel.parameter(Value(update.getIndex())), Word(0), Word(0));
    Word checked =
        kernel.word<tensix::CheckIndexOp>(given, Word(bound), kernel.parameter(indexFault(bound, update.getLoc())));
    Word index = kernel.choose((-bound - 1 < given) & (given < bound), [&] { return checked; }, kNowhere);
    kernel.emit<tensix::FillOp>(page + bytes, index, Word(1));
    kernel.emit<tensix::PushOp>(fifo);
  };

  // A slice's lone row or column is repeated through its tile, so the part to write lies at the same offset in both.
  auto write = [&](Word number, Word page, Word index) {
    Words tile = delinearize(number, sliceTiles);
    tile[axis] = axis < rows ? index : index / kTileSide;
    Word target = 0;
    for (auto [coordinate, extent] : llvm::zip_equal(tile, stateTiles))
      target = target * extent + coordinate;
    auto piece = [&](Word element, int64_t elements) {
      Word offset = element * elementBytes;
      kernel.emit<tensix::WriteOp>(page + offset, spaceOf(state), format, kernel.parameter(state), target, offset,
                                   Word(elements * elementBytes));
    };
    if (axis < rows)
      return piece(0, kTileElements);
    if (axis == columns)
      return kernel.loop(filledAlong(shapeOf(state)[rows], tile[rows]),
                         [&](Word row) { piece(faceOrderOf(row, index % kTileSide), 1); });
    for (int64_t column : {int64_t{0}, kFaceSide})
      piece(faceOrderOf(index % kTileSide, column), kFaceSide);
  };

  kernel.loop(kernel.worker(), llvm::product_of(sliceTiles), workersOf(update), [&](Word number) {
    read(number);
    Word page = kernel.front(fifo), index = kernel.word<tensix::PeekOp>(page + bytes);
    kernel.when(kNowhere < index, [&] { write(number, page, index); });
    kernel.emit<tensix::PopOp>(fifo);
  });
}

} // namespace tilewright::tt
