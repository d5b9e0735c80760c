#include "passes/lowering/Kernels.h"

using namespace mlir;

namespace tilewright::sched {

void emitCopyKernel(KernelBuilder &kernel, CopyOp copy) {
  kernel.runAlone();
  layout::Layout target = layoutOf(copy.getTo());
  const Triple &tiles = target.tiles;
  Format format = formatIn(copy.getTo());
  int64_t bytes = copy.getFirstRows() ? firstRowBytesOf(tileBytesOf(format)) : tileBytesOf(format);
  kernel.withParts(*target.sharding, [&](const std::array<Word, 3> &parts) {
    Share own = shareAt(*target.sharding, tiles, parts);
    kernel.when(0 < own.count[kBatches], [&] {
      kernel.emit<tensix::PrefetchOp>(
          kernel.parameter(copy.getTo()), format, kernel.parameter(copy.getFrom()),
          layout::Map::rowMajor(tiles)({own.first[kBatches], own.first[kRows], own.first[kColumns]})[0],
          own.count[kBatches] * own.count[kRows] + (bufferTypeOf(copy.getTo()).getNorms() ? 1 : 0), own.count[kColumns],
          tiles[kColumns], target.sharding->shareOf(tiles)[kColumns], bytes);
    });
  });
}

} // namespace tilewright::sched
