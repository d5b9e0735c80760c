#include "passes/lowering/Kernels.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

void emitMember(KernelBuilder &kernel) {
  kernel.generic().getTiling() == Tiling::Contract ? emitContractionKernel(kernel) : emitVectorKernel(kernel);
}

} // namespace

void emitRegionKernel(KernelBuilder &kernel, RegionOp region) {
  for (UpdateOp update : region.getOps<UpdateOp>())
    return emitUpdateKernel(kernel, update);
  auto members = llvm::to_vector(region.getOps<ComputeOp>());
  if (members.size() == 1) {
    kernel.enter(members[0]);
    return emitMember(kernel);
  }

  Sharding sharding = *valueOf(members[0].getShardingAttr());
  Value packed = kernel.addFifo(Cargo::Handover, tensix::Thread::Pack, tensix::Thread::Unpack, kSignalPageBytes);
  kernel.withParts(sharding, [&](const std::array<Word, 3> &parts) {
    kernel.loop(shareAt(sharding, workOf(members[0].getGeneric()), parts).count[kBatches], [&](Word batch) {
      kernel.loop(sharding.block[kRows], [&](Word row) {
        for (ComputeOp member : members) {
          kernel.enter(member, {{batch, row}});
          emitMember(kernel);
          if (member == members.back())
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

} // namespace tilewright::sched
