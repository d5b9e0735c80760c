#include "passes/lowering/PatchReader.h"

using namespace mlir;

namespace tilewright::sched {

PatchReader::PatchReader(KernelBuilder &kernel, OpOperand &operand, const Halo &halo, int64_t height, int64_t depth)
    : kernel_(kernel), access_(Access::of(operand.get())), axes_(roleOf(operand).axes), halo_(halo),
      patch_(halo.patchFor(height, depth)), height_(height),
      margin_(static_cast<int64_t>(
          llvm::alignTo(std::max<int64_t>(-rangeOf(halo.row, {access_.shape}).lowest, 0), kTileSide))) {
  halo_.row = halo_.row + margin_;
}

Word PatchReader::evaluate(AffineExpr expression, ArrayRef<Word> tile, Word position) {
  if (!expression)
    return 0;
  Words point(tile);
  point[axes_.row] = position;
  point[axes_.column] = tile[axes_.column] * kTileSide;
  return kernel_.evaluate(expression, {access_.shape}, point);
}

void PatchReader::read(ArrayRef<Word> tile, Word from, Word to, Word local) {
  constexpr int64_t kFaceBytes = kFaceSide * kStripRowBytes;
  Value source = bufferOf(access_.source);
  MLIRContext *context = source.getContext();
  Triple tiles = tilesIn(shapeIn(source));
  // The source's tiles, by their row among those of all batches and by their column.
  Shape grid{tiles[kBatches] * tiles[kRows], tiles[kColumns]};
  AffineExpr row = getAffineDimExpr(0, context), column = getAffineDimExpr(1, context);
  Home home = isSharded(source) ? homeOf(source, {row.floorDiv(tiles[kRows]), row % tiles[kRows], column}, {grid})
                                : Home{row * tiles[kColumns] + column, getAffineConstantExpr(0, context)};

  Word position = tile[axes_.row] * kTileSide;
  Word lastPosition = min(position + height_ * kTileSide, access_.shape[axes_.row]) - 1;
  // What lies outside the source is outside the image too, and is never unpacked.
  Word firstFace = evaluate(halo_.row, tile, position) / kFaceSide - margin_ / kFaceSide;
  Word endFace = (evaluate(halo_.row, tile, lastPosition) + patch_.reach) / kFaceSide + (1 - margin_ / kFaceSide);
  Word fromFace = firstFace - min(firstFace, 0), toFace = min(endFace, 2 * grid[0]);
  Word firstColumn = evaluate(halo_.column, tile, position) / kTileSide;
  kernel_.loop(from, to, 1, [&](Word across) {
    Word strips = local + across * (2 * patch_.stripBytes()) - firstFace * kFaceBytes;
    kernel_.loop(fromFace, toFace, 1, [&](Word face) {
      Words at{face / 2, firstColumn + across};
      Word base = kernel_.parameter(source) + kernel_.evaluate(home.slot, {grid}, at) * (4 * kFaceBytes);
      Word holder = kernel_.evaluate(home.worker, {grid}, at);
      for (int64_t half : {0, 1})
        kernel_.emit<tensix::ReadOp>(strips + face * kFaceBytes + half * patch_.stripBytes(), spaceOf(source),
                                     Format::BF16, base, holder, (face % 2 * 2 + half) * kFaceBytes, Word(kFaceBytes));
    });
  });
}

PatchReader::Place PatchReader::placeOf(ArrayRef<Word> tile, Word below, Word local) {
  Words start(tile.drop_back(halo_.steps));
  start.resize(tile.size());
  Word position = tile[axes_.row] * kTileSide, first = evaluate(halo_.row, start, position - below * kTileSide);
  return {local + (evaluate(halo_.row, tile, position) - first + first % kFaceSide) * kStripRowBytes, position,
          evaluate(halo_.x, tile, 0), evaluate(halo_.y, tile, 0)};
}

SmallVector<int32_t> PatchReader::window() const {
  Window window = halo_.window;
  window.stripBytes = static_cast<int32_t>(patch_.stripBytes());
  return tensix::numbersOf(window);
}

SmallVector<int32_t> PatchReader::sweeps() const {
  tensix::WindowSweeps sweeps;
  for (auto [sweep, found] : llvm::zip(sweeps, patch_.sweeps)) {
    int64_t bytes = found.rows * kStripRowBytes + found.columns * 2 * patch_.stripBytes();
    if (found.count > 1)
      sweep = {static_cast<int32_t>(found.count), static_cast<int32_t>(bytes), static_cast<int32_t>(found.x),
               static_cast<int32_t>(found.y)};
  }
  return tensix::numbersOf(sweeps);
}

} // namespace tilewright::sched
