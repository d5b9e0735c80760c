#include "passes/mapping/WeightRoom.h"

#include "passes/mapping/Blocking.h"
#include "passes/mapping/Costs.h"
#include "passes/mapping/RowChains.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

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
           return reader.getTiling() &&
                  reader.getDomain().take_front(shapeOf(tensor).size() - 1) == shapeOf(tensor).drop_back() &&
                  Alignment(*read).isParallel();
         });
}

/// A product of many rows is far faster if a worker keeps its whole panel of the weights.
int64_t fifoBytesWantedBy(GenericOp generic) {
  constexpr int64_t kFewestRows = 32, kPanelWidth = 4, kOtherBytes = 128 << 10;
  if (!usesMatrixUnit(generic))
    return 0;
  if (Value scores = scoresOf(generic))
    return bytesWantedByChain(scores);
  ContractionShape shape(generic);
  int64_t panel = shape.depth * std::min(llvm::divideCeilSigned(shape.columns, kGridWidth), kPanelWidth);
  return shape.isRightCommon && shape.batches * shape.rows >= kFewestRows ? panel * shape.rightTileBytes + kOtherBytes
                                                                          : 0;
}

bool isReturned(Value tensor) { return llvm::any_of(tensor.getUsers(), llvm::IsaPred<func::ReturnOp>); }

} // namespace

int64_t bytesOfResults(GenericOp generic, const std::optional<Deal> &deal) {
  int64_t bytes = 0;
  for (Value result : generic.getResults()) {
    Triple tiles = tilesIn(shapeOf(result));
    int64_t share = deal ? llvm::product_of(deal->adaptedTo(tiles).shareOf(tiles))
                         : llvm::divideCeilSigned(llvm::product_of(tiles), workersOf(generic));
    share *= tileBytesOf(tilesOf(result).getFormat());
    bytes += isReturned(result) || mayPassRowByRow(result) ? 0 : share;
  }
  return bytes;
}

WeightRoom::WeightRoom(Operation *function) : dataBytes_(dataBytesOf(function)) {
  auto generics = llvm::to_vector(function->getRegion(0).getOps<GenericOp>());
  // Going backwards, with even deals. What is too large goes to DRAM.
  DenseMap<Value, int64_t> alive;
  int64_t bytes = 0, peak = 0;
  for (GenericOp generic : llvm::reverse(generics)) {
    for (Value operand : generic->getOperands()) {
      Value source = Access::of(operand).source;
      auto producer = source.getDefiningOp<GenericOp>();
      if (!producer || alive.contains(source))
        continue;
      int64_t share = bytesOfResults(producer, std::nullopt) / producer.getNumResults() * 9 / 8;
      bytes += alive[source] = share < dataBytes_ - kLeastFifoLimit ? share : 0;
      lastReadBy_[generic].push_back(source);
    }
    peak = std::max(peak, bytes + std::max<int64_t>(fifoBytesWantedBy(generic) - kLeastFifoLimit, 0));
    for (Value result : generic.getResults())
      bytes -= alive.lookup(result);
  }
  free_ = std::max(dataBytes_ - kLeastFifoLimit - peak, kLeastRoom);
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

void WeightRoom::leave(GenericOp generic) {
  int64_t bytes = bytesOfResults(generic, Deal::of(generic.getDealAttr())), fifoBytes = fifoBytesOf(generic);
  if (liveBytes_ + bytes + fifoBytes <= dataBytes_ - residentBytes_ - largestPrefetch_)
    liveBytes_ += *live_.insert(counted_[generic.getResult(0)] = bytes);
  free_ = std::clamp(dataBytes_ - liveBytes_ - fifoBytes, std::min(kLeastRoom, free_), free_);
  prefetchedBytes_ = 0;
  for (Value tensor : lastReadBy_.lookup(generic))
    if (counted_.contains(tensor))
      liveBytes_ -= live_.extract(counted_[tensor]).value();
}

int64_t WeightRoom::mostFifoBytes() const {
  return std::max(dataBytes_ - residentBytes_ - std::max(largestPrefetch_, kLeastRoom), kLeastFifoLimit);
}

int64_t WeightRoom::fifoLimit() const { return std::max(mostFifoBytes() - liveBytes_, kLeastFifoLimit); }

int64_t WeightRoom::evictedBytes(int64_t fifoBytes) const {
  if (fifoBytes <= fifoLimit())
    return 0;
  int64_t room = mostFifoBytes() - fifoBytes, evicted = 0;
  for (int64_t bytes : live_)
    bytes <= room ? room -= bytes : evicted += bytes;
  return evicted;
}

int64_t WeightRoom::cyclesToSpend(int64_t resultBytes, int64_t fifoBytes) const {
  constexpr int64_t kBytesPerCycle = 64;
  // An operand crosses DRAM mostly beside arithmetic.
  int64_t crossing = evictedBytes(fifoBytes) + (resultBytes + fifoBytes > fifoLimit() ? 3 * resultBytes : 0);
  return crossing * kTypicalWorkers / kChipBytesPerCycle + resultBytes / kBytesPerCycle +
         static_cast<int64_t>(price_ / 8 * static_cast<double>(std::max<int64_t>(fifoBytes - kLeastFifoLimit, 0)));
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
  share[kRows] += rowsOfNormsIn(source);
  int64_t bytes = llvm::product_of(share) * tileBytesOf(tilesOf(source).getFormat()), copies = 1;
  for (unsigned axis : kAxes)
    copies *= deal->each[axis] == 0 ? deal->parts[axis] : 1;

  std::optional<Offer> offer;
  // About half of a prefetch's time is taken from no other stage.
  if (prefetchedBytes_ + bytes <= std::max(std::min(wishedPrefetch_, free_ - residentBytes_) * 2 / 3,
                                           operand.read.kind == ReadKind::Row && wishedPrefetch_ > 0 ? kLeastRoom : 0))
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
  (offer->isResident ? residentBytes_ : prefetchedBytes_) += offer->bytes;
  largestPrefetch_ = std::max(largestPrefetch_, prefetchedBytes_);

  OpBuilder builder(generic);
  MLIRContext *context = builder.getContext();
  auto tiles =
      TilesAttr::get(context, tilesOf(access.source).getFormat(), Memory::Unplaced, 0, offer->deal.attribute(context));
  access.source = PrefetchOp::create(builder, generic.getLoc(), typeOf(access.source).cloneWithEncoding(tiles),
                                     access.source, offer->isResident, alignment.read.kind == ReadKind::Row);
  replaceOperand(operand, access);
}

} // namespace tilewright::tt
