#include "passes/lowering/Kernels.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

void emitMember(KernelBuilder &kernel) {
  kernel.generic().getTiling() == Tiling::Contract ? emitContractionKernel(kernel) : emitVectorKernel(kernel);
}

/// Takes several members through a worker's rows of tiles.
class MembersKernel {
public:
  MembersKernel(KernelBuilder &kernel, ArrayRef<ComputeOp> members)
      : kernel_(kernel), members_(members), sharding_(*valueOf(ComputeOp(members[0]).getShardingAttr())),
        packed_(kernel.addFifo(Cargo::Handover, tensix::Thread::Pack, tensix::Thread::Unpack, kSignalPageBytes)) {}

  void emit() {
    size_t beside = llvm::find_if(members_, [](ComputeOp member) { return member.getBeside(); }) - members_.begin();
    kernel_.withParts(sharding_, [&](const std::array<Word, 3> &parts) {
      Word batches = shareAt(sharding_, workOf(ComputeOp(members_[0]).getGeneric()), parts).count[kBatches];
      if (beside < members_.size())
        return emitStaggered(batches * sharding_.block[kRows], beside);
      kernel_.loop(batches, [&](Word batch) {
        kernel_.loop(sharding_.block[kRows], [&](Word row) { emitInTurn(members_, {batch, row}); });
      });
    });
  }

private:
  using BatchAndRow = std::array<Word, 2>;

  BatchAndRow rowAt(Word turn) const { return {turn / sharding_.block[kRows], turn % sharding_.block[kRows]}; }

  /// The unpack thread waits for all that the pack thread has been given.
  void handOver() {
    kernel_.word<tensix::ReserveOp>(packed_);
    kernel_.emit<tensix::PushOp>(packed_);
    kernel_.front(packed_);
    kernel_.emit<tensix::PopOp>(packed_);
  }

  void emitInTurn(ArrayRef<ComputeOp> members, BatchAndRow row) {
    for (ComputeOp member : members) {
      kernel_.enter(member, row);
      emitMember(kernel_);
      if (member != members_.back())
        handOver();
    }
  }

  /// The members before the one that works `beside` the first are a row ahead of it.
  void emitStaggered(Word rows, size_t beside) {
    kernel_.shareVectorUnit();
    kernel_.loop(rows + 1, [&](Word turn) {
      auto withMap = [&](KernelBuilder::Block body) {
        kernel_.when(0 < turn, [&] {
          kernel_.enter(members_[beside], rowAt(turn - 1));
          body();
        });
      };
      auto emitBoth = [&] {
        BatchAndRow row = rowAt(turn);
        kernel_.enter(members_[0], row);
        emitContractionKernel(kernel_, [&](Word first, int64_t columns) {
          withMap([&] { emitMapBeside(kernel_, first, columns); });
          kernel_.enter(members_[0], row);
        });
      };
      kernel_.when(turn < rows, emitBoth, [&] { withMap([&] { emitVectorKernel(kernel_); }); });
      // After an empty section, the math thread knows that the pack thread has left the vector unit.
      kernel_.emit<tensix::AcquireDstOp>();
      kernel_.emit<tensix::CommitDstOp>();
      kernel_.emit<tensix::ReleaseDstOp>();
      handOver();
      kernel_.when(0 < turn, [&] { emitInTurn(members_.drop_front(beside + 1), rowAt(turn - 1)); });
      kernel_.when(turn < rows, [&] { emitInTurn(members_.slice(1, beside - 1), rowAt(turn)); });
    });
  }

  KernelBuilder &kernel_;
  ArrayRef<ComputeOp> members_;
  Sharding sharding_;
  Value packed_;
};

} // namespace

void emitRegionKernel(KernelBuilder &kernel, RegionOp region) {
  for (UpdateOp update : region.getOps<UpdateOp>())
    return emitUpdateKernel(kernel, update);
  auto members = llvm::to_vector(region.getOps<ComputeOp>());
  if (members.size() > 1)
    return MembersKernel(kernel, members).emit();
  kernel.enter(members[0]);
  emitMember(kernel);
}

} // namespace tilewright::sched
