#include "passes/lowering/Kernels.h"
#include "passes/lowering/Subblocks.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

void emitLead(KernelBuilder &kernel, CopyOp copy, ComputeOp contraction) {
  kernel.enter(contraction);
  ContractionShape shape(kernel.generic());
  LoopNest nest(shape, contraction);
  TileReader weights(kernel, kernel.generic()->getOpOperand(1));
  kernel.withParts(nest.sharding, [&](const std::array<Word, 3> &parts) {
    Subblocks subblocks(kernel, nest, parts);
    Subblock first = subblocks.numbered(0);
    kernel.when(subblocks.hasBatches(), [&] {
      kernel.emit<tensix::PrefetchOp>(
          kernel.parameter(copy.getTo()), weights.format(), kernel.parameter(copy.getFrom()),
          weights.sourceTileOf(subblocks.rightTileAt(first, 0)), Word(std::min(nest.lead * nest.depth, shape.depth)),
          subblocks.columnsOf(first), shape.columns, nest.width, weights.bytes());
    });
  });
}

} // namespace

void emitCopyKernel(KernelBuilder &kernel, CopyOp copy) {
  kernel.runAlone();
  if (ComputeOp contraction = ledBy(copy))
    return emitLead(kernel, copy, contraction);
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
