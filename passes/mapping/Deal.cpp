#include "passes/mapping/Deal.h"

#include "passes/mapping/Halo.h"

#include "tilewright/tt/Index.h"

#include <numeric>

using namespace mlir;
using llvm::divideCeilSigned;

namespace tilewright::tt {
namespace {

int64_t workersAround(Value tensor) { return workersOf(tensor.getParentBlock()->getParentOp()); }

bool agreeAlong(unsigned axis, const Deal &source, const Deal &work, bool follows) {
  if (source.parts[axis] != work.parts[axis])
    return false;
  return source.parts[axis] == 1 || (source.steps[axis] == work.steps[axis] &&
                                     (source.each[axis] == 0 || (follows && source.each[axis] == work.each[axis])));
}

} // namespace

Triple tilesIn(ArrayRef<int64_t> shape) {
  return {llvm::product_of(shape.drop_back(2)), tilesAlong(shape[shape.size() - 2]), tilesAlong(shape.back())};
}

std::optional<unsigned> foldedAxisOf(GenericOp generic) {
  if (generic.getTiling() == Tiling::FoldRows)
    return kRows;
  return generic.getTiling() == Tiling::FoldColumns ? std::optional(kColumns) : std::nullopt;
}

Triple workOf(GenericOp generic) {
  Triple tiles = tilesIn(generic.getParallelShape());
  if (std::optional<unsigned> axis = foldedAxisOf(generic))
    tiles[*axis] = llvm::product_of(generic.getReducedShape().drop_back()) * tilesAlong(generic.getDomain().back());
  return tiles;
}

std::optional<Deal> Deal::of(DealAttr attribute) {
  if (!attribute)
    return std::nullopt;
  Deal deal;
  llvm::copy(attribute.getParts(), deal.parts.begin());
  llvm::copy(attribute.getEach(), deal.each.begin());
  llvm::copy(attribute.getSteps(), deal.steps.begin());
  return deal;
}

Deal Deal::cutting(Triple tiles, Triple parts, Triple steps) {
  Deal deal{.parts = parts};
  for (unsigned axis : kAxes) {
    deal.each[axis] = divideCeilSigned(tiles[axis], parts[axis]);
    deal.steps[axis] = parts[axis] == 1 ? 0 : steps[axis];
  }
  return deal;
}

DealAttr Deal::attribute(MLIRContext *context) const { return DealAttr::get(context, parts, each, steps); }

Deal Deal::adaptedTo(Triple tiles) const {
  Deal adapted = cutting(tiles, parts, steps);
  for (unsigned axis : kAxes)
    if (tiles[axis] == 1 && parts[axis] > 1)
      adapted.each[axis] = 0;
  return adapted;
}

Deal Deal::whole(unsigned axis, int64_t tiles) const {
  Deal uncut = *this;
  std::tie(uncut.parts[axis], uncut.each[axis], uncut.steps[axis]) = std::tuple(1, tiles, 0);
  return uncut;
}

Triple Deal::shareOf(Triple tiles) const {
  for (unsigned axis : kAxes)
    tiles[axis] = each[axis] == 0 ? tiles[axis] : each[axis];
  return tiles;
}

int64_t Deal::partsUsed(unsigned axis, Triple tiles) const {
  return divideCeilSigned(tiles[axis], shareOf(tiles)[axis]);
}

int64_t Deal::lastWorker() const {
  int64_t last = 0;
  for (unsigned axis : kAxes)
    last += (parts[axis] - 1) * steps[axis];
  return last;
}

bool Deal::fits(Triple tiles, int64_t workers) const {
  return lastWorker() < workers &&
         llvm::all_of(
             kAxes, [&](unsigned axis) { return each[axis] <= tiles[axis] && partsUsed(axis, tiles) <= parts[axis]; });
}

bool Deal::formsRectangles(unsigned axis) const {
  if (parts[axis] == 1 || steps[axis] != 1)
    return parts[axis] > 1 && steps[axis] == kGridWidth;
  // Every set starts at a multiple of this.
  int64_t alignment = kGridWidth;
  for (unsigned other : kAxes)
    alignment = other == axis ? alignment : std::gcd(alignment, steps[other]);
  return parts[axis] <= alignment || (alignment == kGridWidth && parts[axis] % kGridWidth == 0);
}

int64_t shareOf(Value tensor, Memory memory) {
  std::optional<Deal> deal = memory == Memory::L1 ? Deal::of(tilesOf(tensor).getDeal()) : std::nullopt;
  int64_t tiles =
      passesRowByRow(tensor) ? tilesIn(shapeOf(tensor))[kColumns]
      : deal ? llvm::product_of(deal->shareOf(tilesIn(shapeOf(tensor))))
             : divideCeilSigned(storedTilesOf(tensor), memory == Memory::L1 ? workersAround(tensor) : kDramChannels);
  if (auto prefetch = tensor.getDefiningOp<PrefetchOp>(); prefetch && deal)
    tiles += rowsOfNormsIn(prefetch.getWeights()) * deal->shareOf(tilesIn(shapeOf(tensor)))[kColumns];
  return tiles * tileBytesOf(tilesOf(tensor).getFormat());
}

void setPlace(Value tensor, Memory memory, int64_t address) {
  TilesAttr before = tilesOf(tensor);
  tensor.setType(typeOf(tensor).cloneWithEncoding(TilesAttr::get(
      tensor.getContext(), before.getFormat(), memory, address, memory == Memory::L1 ? before.getDeal() : nullptr)));
}

Home homeOf(Value tensor, const TilePlace &place, const Access &access) {
  int64_t workers = workersAround(tensor);
  Home home{place.tile % workers, place.tile.floorDiv(workers)};
  if (std::optional<Deal> deal = Deal::of(tilesOf(tensor).getDeal())) {
    Triple tiles = tilesIn(shapeOf(tensor)), share = deal->shareOf(tiles);
    home.worker = home.slot = getAffineConstantExpr(0, tensor.getContext());
    for (unsigned axis : kAxes) {
      AffineExpr coordinate = place.coordinates[axis];
      bool isCut = share[axis] < tiles[axis];
      home.worker = isCut ? home.worker + coordinate.floorDiv(share[axis]) * deal->steps[axis] : home.worker;
      home.slot = home.slot * share[axis] + (isCut ? coordinate % share[axis] : coordinate);
    }
  }
  if (passesRowByRow(tensor))
    home.slot = place.coordinates[kColumns];
  Extents extents{access.shape, access.bounds};
  return {simplify(home.worker, extents), simplify(home.slot, extents)};
}

Alignment::Alignment(OpOperand &operand) : reader(operand.getOwner()), read(tileAccessOf(operand)) {
  auto generic = cast<GenericOp>(operand.getOwner());
  MLIRContext *context = generic.getContext();
  const Access &access = read.access;
  unsigned number = operand.getOperandNumber();
  bool isFactor = generic.getTiling() == Tiling::Contract && number < 2;
  if (read.kind == ReadKind::Position)
    return;
  sourceDeal = Deal::of(tilesOf(access.source).getDeal());
  bytesPerTile = tileBytesOf(tilesOf(access.source).getFormat());
  if (std::optional<Halo> halo = read.kind == ReadKind::Runs && !isFactor ? Halo::of(operand) : std::nullopt)
    bytesPerTile = halo->patchFor(1, 1).bytes / llvm::product_of(generic.getDomain().take_back(halo->steps));

  ArrayRef<int64_t> shape = ArrayRef(access.shape).drop_back(3);
  size_t parallelRank = generic.getParallelShape().size();
  SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), context);
  auto spanning = [&](size_t from, size_t to) {
    return simplify(linearize(ArrayRef(index).slice(from, to - from), shape.slice(from, to - from), context), {shape});
  };
  std::array work{spanning(0, parallelRank - 2), spanning(parallelRank - 2, parallelRank - 1),
                  spanning(parallelRank - 1, parallelRank)};
  if (isFactor)
    contractedAxis_ = number == 0 ? kColumns : kRows;
  if (std::optional<unsigned> folded = isFactor ? contractedAxis_ : foldedAxisOf(generic))
    work[*folded] = spanning(parallelRank, shape.size());
  for (unsigned axis : kAxes) {
    follows_[axis] = read.place.coordinates[axis] == work[axis];
    isSingle_[axis] = tilesIn(shapeOf(access.source))[axis] == 1;
  }
  takesTurnsAlike_ = !generic.isReduction() && read.place.tile == spanning(0, parallelRank);
  unpacksInPlace_ =
      access.isPlain() && (read.kind == ReadKind::Whole || (read.kind == ReadKind::Row && read.place.row == 0));
  // A factor must have no padding to clear.
  if (contractedAxis_)
    unpacksInPlace_ &= follows_[*contractedAxis_] && !clearsPadding(generic, number);
}

bool Alignment::isParallel() const {
  return unpacksInPlace_ && llvm::all_of(kAxes, [&](unsigned axis) { return follows_[axis] || isSingle_[axis]; });
}

bool Alignment::isLocalUnder(const std::optional<Deal> &work) const {
  if (!unpacksInPlace_ || !isa_and_present<GenericOp, PrefetchOp>(read.access.source.getDefiningOp()) ||
      work.has_value() != sourceDeal.has_value())
    return false;
  if (!work || !sourceDeal)
    return takesTurnsAlike_;
  // The matrix unit steps through a factor's tiles by itself.
  if (contractedAxis_ && ((sourceDeal->parts[*contractedAxis_] != 1 && sourceDeal->each[*contractedAxis_] != 0) ||
                          !(follows_[kColumns] || isSingle_[kColumns])))
    return false;
  return llvm::all_of(kAxes, [&](unsigned axis) { return agreeAlong(axis, *sourceDeal, *work, follows_[axis]); });
}

std::optional<Deal> Alignment::dealToBeLocalUnder(const Deal &work) const {
  if (!isParallel())
    return std::nullopt;
  Triple tiles = tilesIn(shapeOf(read.access.source));
  Deal deal = work;
  for (unsigned axis : kAxes) {
    if (deal.parts[axis] == 1)
      deal.each[axis] = tiles[axis];
    else if (isSingle_[axis] || axis == contractedAxis_)
      deal.each[axis] = 0;
  }
  return deal.fits(tiles, workersOf(reader)) ? std::optional(deal) : std::nullopt;
}

GenericOp stagingCopyOf(OpOperand &operand) {
  auto generic = cast<GenericOp>(operand.getOwner());
  Value source = Access::of(operand.get()).source;
  auto copy = source.getDefiningOp<GenericOp>();
  if (!copy || generic.getTiling() == Tiling::Contract || operand.getOperandNumber() >= generic.getInputs().size() ||
      !isa<BlockArgument>(copy->getNumOperands() == 1 ? copy->getOperand(0) : source) || !isPlainCopy(copy) ||
      isPlainCopy(generic) || !isLocal(cast<OpResult>(source)) || !isLocal(operand))
    return nullptr;
  for (Operation *between = copy->getNextNode(); between != generic; between = between->getNextNode())
    if (!isa<ViewOp, WeightsOp, PrefetchOp, IotaOp, arith::ConstantOp>(between))
      return nullptr;
  // It must go through every tile just once, and by this operand alone.
  std::optional<Deal> deal = Deal::of(generic.getDealAttr());
  auto readsSource = [&](Value other) { return Access::of(other).source == source; };
  bool isOnce = deal && !llvm::is_contained(deal->each, 0) && workOf(generic) == tilesIn(shapeOf(source)) &&
                llvm::count_if(generic->getOperands(), readsSource) == 1 &&
                (!generic.isReduction() || foldedAxisOf(generic));
  Alignment alignment(operand);
  return isOnce && alignment.isParallel() && alignment.read.kind == ReadKind::Whole ? copy : nullptr;
}

int64_t partsCombinedBy(GenericOp generic) {
  if (generic.getInputs().empty())
    return 0;
  auto partial = Access::of(generic.getInputs()[0]).source.getDefiningOp<GenericOp>();
  return partial && partial.getTiling() == Tiling::FoldColumns ? static_cast<int64_t>(partial.getSplits().value_or(0))
                                                               : 0;
}

bool ranksSortedTiles(GenericOp generic) {
  auto partial =
      generic.getInputs().empty() ? nullptr : Access::of(generic.getInputs()[0]).source.getDefiningOp<GenericOp>();
  return partial && partial.getRanks() && partial.getSplits();
}

bool isLocal(OpOperand &operand) {
  TilesAttr tiles = tilesOf(Access::of(operand.get()).source);
  return isa<GenericOp>(operand.getOwner()) && tiles && tiles.getMemory() == Memory::L1 &&
         Alignment(operand).isLocalUnder(Deal::of(cast<GenericOp>(operand.getOwner()).getDealAttr()));
}

bool keepsResults(GenericOp generic, const Deal &stored) {
  std::optional<Deal> work = Deal::of(generic.getDealAttr());
  return work && llvm::all_of(kAxes, [&](unsigned axis) {
           if (axis == foldedAxisOf(generic) && work->each[axis] != 0)
             return stored.parts[axis] == 1 || (stored.each[axis] == 0 && agreeAlong(axis, stored, *work, false));
           return work->each[axis] == stored.each[axis] && agreeAlong(axis, stored, *work, true);
         });
}

bool isLocal(OpResult result) {
  if (isa<PrefetchOp>(result.getOwner()))
    return true;
  auto generic = dyn_cast<GenericOp>(result.getOwner());
  return generic && tilesOf(result).getMemory() == Memory::L1 && !(generic.getSplits() && foldedAxisOf(generic)) &&
         generic.getDeal().has_value() == static_cast<bool>(tilesOf(result).getDeal());
}

} // namespace tilewright::tt
