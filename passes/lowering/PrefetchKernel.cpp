#include "passes/lowering/Kernels.h"

using namespace mlir;

namespace tilewright::tt {

void emitPrefetchKernel(KernelBuilder &kernel, PrefetchOp prefetch) {
  kernel.runAlone();
  TilesAttr layout = tilesOf(prefetch.getResult());
  Deal deal = Deal::of(layout.getDeal()).value_or(Deal());
  Triple tiles = tilesIn(shapeOf(prefetch.getResult()));
  int64_t bytes = tileBytesOf(layout.getFormat());
  if (prefetch.getOneRow())
    bytes = bytes * (kFaceSide * kFaceSide + kFaceSide) / kTileElements;
  kernel.withParts(deal, [&](const std::array<Word, 3> &parts) {
    Share own = shareAt(deal, tiles, parts);
    kernel.when(0 < own.count[kBatches], [&] {
      kernel.emit<tensix::PrefetchOp>(kernel.parameter(Value(prefetch.getResult())), layout.getFormat(),
                                      kernel.parameter(Value(prefetch.getWeights())),
                                      (own.first[kBatches] * tiles[kRows] + own.first[kRows]) * tiles[kColumns] +
                                          own.first[kColumns],
                                      own.count[kBatches] * own.count[kRows] + rowsOfNormsIn(prefetch.getWeights()),
                                      own.count[kColumns], tiles[kColumns], deal.shareOf(tiles)[kColumns], bytes);
    });
  });
}

} // namespace tilewright::tt
