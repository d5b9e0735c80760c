#include "tilewright/sched/Reach.h"

#include "tilewright/sched/Alignment.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

using Axes = std::array<bool, 3>;

/// Those along which each tile of the work touches only the tile with its own coordinate.
Axes axesFollowedBy(Operation *access, GenericOp generic) {
  if (isa<WriteOp>(access)) {
    Axes follows{true, true, true};
    if (std::optional<unsigned> reduced = reducedAxisOf(generic))
      follows[*reduced] = false;
    return follows;
  }
  Value tensor = access->getResult(0);
  auto reads = [&](OpOperand &operand) { return llvm::is_contained(sourcesOf(operand.get()), tensor); };
  OpOperand *operand = llvm::find_if(generic->getOpOperands(), reads);
  if (generic.getPatches() || llvm::count_if(generic->getOpOperands(), reads) != 1 ||
      sourcesOf(operand->get()).size() != 1)
    return {};
  Alignment alignment = Alignment::of(*operand, tileAccessOf(*operand));
  if (alignment.contractedAxis)
    alignment.follows[*alignment.contractedAxis] = false;
  return alignment.follows;
}

} // namespace

std::optional<Peers> reachOf(Operation *access) {
  auto compute = cast<ComputeOp>(access->getParentOp());
  Value buffer = isa<WriteOp>(access) ? cast<WriteOp>(access).getBuffer() : cast<ReadOp>(access).getBuffer();
  std::optional<Sharding> work = valueOf(compute.getShardingAttr()), stored = layoutOf(buffer).sharding;
  if (!work || !stored)
    return std::nullopt;
  Axes follows = axesFollowedBy(access, compute.getGeneric());
  follows[kColumns] &= compute.getOrder().getNumbering() != Numbering::BankAffinity;
  Peers reach(workersOf(access));
  for (auto [worker, holders] : llvm::enumerate(reach)) {
    std::optional<Triple> parts = work->partsOf(static_cast<int64_t>(worker));
    if (!parts)
      continue;
    auto along = [&](unsigned axis) {
      int64_t block = work->block[axis], first = (*parts)[axis] * block;
      if (!follows[axis] || work->replicates(axis) || stored->replicates(axis))
        return llvm::seq(stored->parts[axis]);
      return llvm::seq(std::min(first / stored->block[axis], stored->parts[axis]),
                       std::min(divideUp(first + block, stored->block[axis]), stored->parts[axis]));
    };
    for (int64_t batch : along(kBatches))
      for (int64_t row : along(kRows))
        for (int64_t column : along(kColumns))
          holders.set(batch * stored->strides[kBatches] + row * stored->strides[kRows] +
                      column * stored->strides[kColumns]);
  }
  return reach;
}

} // namespace tilewright::sched
