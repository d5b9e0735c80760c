#include "tilewright/sched/Alignment.h"

#include "tilewright/tt/Index.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

bool agreeAlong(unsigned axis, const Sharding &source, const Sharding &work, bool follows) {
  if (source.parts[axis] != work.parts[axis])
    return false;
  return source.parts[axis] == 1 || (source.strides[axis] == work.strides[axis] &&
                                     (source.replicates(axis) || (follows && source.block[axis] == work.block[axis])));
}

} // namespace

Alignment Alignment::of(OpOperand &operand, const TileAccess &read) {
  if (read.kind == ReadKind::Position)
    return {};
  auto generic = cast<GenericOp>(operand.getOwner());
  const Access &access = read.access;
  unsigned number = operand.getOperandNumber();
  Alignment alignment{tilesIn(shapeOf(access.source))};

  ArrayRef<int64_t> shape = ArrayRef(access.shape).drop_back(3);
  size_t parallelRank = generic.getParallelShape().size();
  SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), generic.getContext());
  auto spanning = [&](size_t from, size_t to) {
    return simplify(
        linearize(ArrayRef(index).slice(from, to - from), shape.slice(from, to - from), generic.getContext()), {shape});
  };
  std::array work{spanning(0, parallelRank - 2), spanning(parallelRank - 2, parallelRank - 1),
                  spanning(parallelRank - 1, parallelRank)};
  if (generic.getTiling() == Tiling::Contract && number < 2)
    alignment.contractedAxis = number == 0 ? kColumns : kRows;
  if (std::optional<unsigned> reduced = alignment.contractedAxis ? alignment.contractedAxis : reducedAxisOf(generic))
    work[*reduced] = spanning(parallelRank, shape.size());

  for (unsigned axis : kAxes)
    alignment.follows[axis] = read.place.coordinates[axis] == work[axis];
  alignment.interleavesAlike = !generic.isReduction() && read.place.tile == spanning(0, parallelRank);
  alignment.needsNoAssembly =
      access.isPlain() && (read.kind == ReadKind::Whole || (read.kind == ReadKind::Row && read.place.row == 0));
  if (alignment.contractedAxis)
    alignment.needsNoAssembly &= alignment.follows[*alignment.contractedAxis] && !clearsPadding(generic, number);
  return alignment;
}

bool Alignment::isParallel() const {
  return needsNoAssembly && llvm::all_of(kAxes, [&](unsigned axis) { return follows[axis] || sourceTiles[axis] == 1; });
}

bool Alignment::takesOwnRow() const {
  auto stays = [&](unsigned axis) { return follows[axis] || sourceTiles[axis] == 1; };
  return needsNoAssembly && stays(kBatches) && stays(kRows) && contractedAxis != kRows;
}

bool Alignment::isInPlace(const std::optional<Sharding> &work, const Placement &source) const {
  if (!needsNoAssembly || !source.isInL1() || work.has_value() != source.sharding.has_value())
    return false;
  if (!work)
    return interleavesAlike;
  // The matrix unit steps through an operand's tiles by itself.
  const Sharding &stored = *source.sharding;
  if (contractedAxis && ((stored.parts[*contractedAxis] != 1 && !stored.replicates(*contractedAxis)) ||
                         !(follows[kColumns] || sourceTiles[kColumns] == 1)))
    return false;
  return llvm::all_of(kAxes, [&](unsigned axis) { return agreeAlong(axis, stored, *work, follows[axis]); });
}

std::optional<Sharding> Alignment::shardingToBeInPlace(const Sharding &work, int64_t workers) const {
  if (!isParallel())
    return std::nullopt;
  Sharding sharding = work;
  for (unsigned axis : kAxes) {
    if (sharding.parts[axis] == 1)
      sharding.block[axis] = sourceTiles[axis];
    else if (sourceTiles[axis] == 1 || axis == contractedAxis)
      sharding.block[axis] = 0;
  }
  return sharding.fits(sourceTiles, workers) ? std::optional(sharding) : std::nullopt;
}

bool staysWithWorkers(const Sharding &work, std::optional<unsigned> reducedAxis, const Sharding &stored) {
  return llvm::all_of(kAxes, [&](unsigned axis) {
    if (axis == reducedAxis && !work.replicates(axis))
      return stored.parts[axis] == 1 || (stored.replicates(axis) && agreeAlong(axis, stored, work, false));
    bool canBePushed = axis == kColumns && !reducedAxis && stored.replicates(axis);
    return (canBePushed || work.block[axis] == stored.block[axis]) && agreeAlong(axis, stored, work, true);
  });
}

} // namespace tilewright::sched
