#include "passes/mapping/WeightRoom.h"

#include "passes/mapping/Blocking.h"
#include "passes/mapping/Costs.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Every contraction can be blocked within this.
constexpr int64_t kLeastFifoLimit = 256 << 10;

/// Biases and the like take little, and would cost much.
constexpr int64_t kLeastRoom = 48 << 10;

int64_t bytesOf(Value tensor) { return tileCountOf(shapeOf(tensor)) * tileBytesOf(tilesOf(tensor).getFormat()); }

/// As attention's scores do, which then take next to no room.
bool mayPassRowByRow(Value tensor) {
  SmallVector<OpOperand *> readers = readersOf(tensor);
  return tilesOf(tensor) && tilesIn(shapeOf(tensor))[kBatches] > 1 && !readers.empty() &&
         llvm::all_of(readers, [&](OpOperand *read) {
           auto reader = cast<GenericOp>(read->getOwner());
           return reader.getDomain().take_front(shapeOf(tensor).size() - 1) == shapeOf(tensor).drop_back() &&
                  Alignment(*read).isParallel();
         });
}

/// For each op, about how much of a worker's L1 the tensors take that are alive at it.
DenseMap<Operation *, int64_t> liveBytesOf(Block &block) {
  DenseMap<Operation *, int64_t> live;
  DenseMap<Value, int64_t> alive;
  int64_t bytes = 0, workers = workersOf(block.getParentOp());
  for (Operation &op : llvm::reverse(block)) {
    for (Value operand : isa<ViewOp, func::ReturnOp>(op) ? ValueRange() : ValueRange(op.getOperands())) {
      Value source = Access::of(operand).source;
      // Deals are uneven. What is too large goes to DRAM.
      int64_t share = isComputed(source) ? bytesOf(source) * 17 / 16 / workers + tileBytesOf(Format::F32) : 0;
      if (share > 0 && !alive.contains(source))
        bytes += alive[source] = share < kDataBytes - kLeastFifoLimit && !mayPassRowByRow(source) ? share : 0;
    }
    live[&op] = bytes;
    for (Value result : op.getResults())
      bytes -= alive.lookup(result);
  }
  return live;
}

} // namespace

WeightRoom::WeightRoom(Operation *function) : liveBytes_(liveBytesOf(function->getRegion(0).front())) {
  free_ = std::max(kDataBytes - kLeastFifoLimit - *llvm::max_element(llvm::make_second_range(liveBytes_)), kLeastRoom);
  int64_t wanted = 0;
  for (WeightsOp weights : function->getRegion(0).getOps<WeightsOp>())
    if (llvm::any_of(readersOf(weights), [](OpOperand *read) { return Access::of(read->get()).isPlain(); }))
      wanted += bytesOf(weights) / workersOf(function);
  // Several workers mostly need the same tile, and some none.
  constexpr int64_t kUsualCopies = 3, kLargestPrefetchRoom = 448 << 10;
  double crowding = std::min(1.0, static_cast<double>(wanted * kUsualCopies) / static_cast<double>(free_));
  wishedPrefetch_ = crowding < 1 ? 0 : std::min(free_ * 2 / 3, kLargestPrefetchRoom);
  price_ = crowding * crowding * 0.4 * kTypicalWorkers / kChipBytesPerCycle;
}

int64_t WeightRoom::fifoLimitOf(GenericOp contraction) const {
  return std::max(kDataBytes - residentBytes_ - largestPrefetch_ - liveBytes_.lookup(contraction), kLeastFifoLimit);
}

void WeightRoom::keepFifosOf(GenericOp contraction) {
  free_ = std::clamp(kDataBytes - liveBytes_.lookup(contraction) - fifoBytesOf(contraction), std::min(kLeastRoom, free_),
                     free_);
}

int64_t WeightRoom::cyclesToSpend(int64_t fifoBytes) const {
  return static_cast<int64_t>(price_ / 8 * static_cast<double>(std::max<int64_t>(fifoBytes - kLeastFifoLimit, 0)));
}

int64_t WeightRoom::prefetchBytes() const {
  return std::max(largestPrefetch_, std::min(wishedPrefetch_, free_ - residentBytes_));
}

std::optional<WeightRoom::Offer> WeightRoom::offerFor(const Alignment &operand, const Deal &work) const {
  Value source = operand.read.access.source;
  std::optional<Deal> deal = source.getDefiningOp<WeightsOp>() ? operand.dealToBeLocalUnder(work) : std::nullopt;
  if (!deal)
    return std::nullopt;
  Triple tiles = tilesIn(shapeOf(source)), share = deal->shareOf(tiles);
  // A prefetch copies one block, with one pitch.
  if (share[kBatches] > 1 && share[kRows] < tiles[kRows])
    return std::nullopt;
  int64_t bytes = llvm::product_of(share) * tileBytesOf(tilesOf(source).getFormat()), copies = 1;
  for (unsigned axis : kAxes)
    copies *= deal->each[axis] == 0 ? deal->parts[axis] : 1;

  std::optional<Offer> offer;
  // About half of a prefetch's time is taken from no other stage.
  if (prefetchedFor_.lookup(operand.reader) + bytes <= std::min(wishedPrefetch_, free_ - residentBytes_) * 2 / 3)
    offer = {*deal, bytes, std::max(bytesOf(source) * copies / kChipBytesPerCycle, bytes / kPrefetchBytesPerCycle) / 2,
             false};
  auto rent = static_cast<int64_t>(price_ * static_cast<double>(bytes));
  if (residentBytes_ + bytes + std::max(wishedPrefetch_, largestPrefetch_) <= free_ &&
      (!offer || (rent <= offer->cycles && operand.read.kind != ReadKind::Row)))
    offer = {*deal, bytes, rent, true};
  return offer;
}

std::optional<int64_t> WeightRoom::cyclesToHold(const Alignment &factor, const Deal &work) const {
  std::optional<Offer> offer = offerFor(factor, work);
  return offer ? std::optional(offer->cycles) : std::nullopt;
}

void WeightRoom::hold(OpOperand &operand) {
  auto generic = cast<GenericOp>(operand.getOwner());
  std::optional<Deal> work = Deal::of(generic.getDealAttr());
  Access access = Access::of(operand.get());
  if (!work || !access.source.getDefiningOp<WeightsOp>())
    return;
  Alignment alignment(operand);
  std::optional<Offer> offer = offerFor(alignment, *work);
  if (!offer)
    return;
  (offer->isResident ? residentBytes_ : prefetchedFor_[generic]) += offer->bytes;
  largestPrefetch_ = std::max(largestPrefetch_, prefetchedFor_.lookup(generic));

  OpBuilder builder(generic);
  MLIRContext *context = builder.getContext();
  auto tiles =
      TilesAttr::get(context, tilesOf(access.source).getFormat(), Memory::Unplaced, 0, offer->deal.attribute(context));
  access.source = PrefetchOp::create(builder, generic.getLoc(), typeOf(access.source).cloneWithEncoding(tiles),
                                     access.source, offer->isResident, alignment.read.kind == ReadKind::Row);
  replaceOperand(operand, access);
}

} // namespace tilewright::tt
