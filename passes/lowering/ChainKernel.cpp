#include "passes/lowering/Kernels.h"
#include "passes/mapping/Blocking.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

void emitLink(KernelBuilder &kernel, int64_t &channel) {
  if (kernel.generic().getTiling() != Tiling::Contract)
    return emitVectorKernel(kernel);
  emitContractionKernel(kernel, std::exchange(channel, channel + BlockPlan(kernel.generic()).channels()));
}

} // namespace

void emitGenerics(KernelBuilder &kernel, const Links &stage, int64_t &channel) {
  if (stage.size() == 1)
    return emitLink(kernel, channel);
  Deal deal = Deal::of(kernel.generic().getDealAttr()).value_or(Deal());
  Triple tiles = workOf(kernel.generic());
  Value packed = kernel.addFifo(tensix::Thread::Pack, tensix::Thread::Unpack, kSignalPageBytes, kSignalFifoBytes);
  kernel.withParts(deal, [&](const std::array<Word, 3> &parts) {
    kernel.loop(shareAt(deal, tiles, parts).count[kBatches], [&](Word batch) {
      kernel.loop(deal.each[kRows], [&](Word row) {
        for (Operation *link : stage) {
          kernel.enterLink(link, batch, row);
          emitLink(kernel, channel);
          if (link == stage.back())
            break;
          kernel.word<tensix::ReserveOp>(packed);
          kernel.emit<tensix::PushOp>(packed);
          kernel.front(packed);
          kernel.emit<tensix::PopOp>(packed);
        }
      });
    });
  });
}

} // namespace tilewright::tt
