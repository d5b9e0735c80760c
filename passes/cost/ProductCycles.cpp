#include "passes/cost/ProductCycles.h"

#include "passes/cost/Price.h"
#include "passes/cost/UnitPrices.h"

namespace tilewright::sched {
namespace {

const Halo *haloOf(const ContractionShape &shape) { return shape.halo ? &*shape.halo : nullptr; }

double productCyclesOf(const Workload::Contraction &contraction, int64_t width, bool isPaired, const Prices &prices) {
  const ContractionShape &shape = contraction.shape;
  if (!contraction.onMatrixUnit)
    return contraction.hasWideIntegers ? prices.integerProduct : prices.floatProduct;
  return sched::productCyclesOf(shape.passes, shape.rightTileBytes, leftTileCyclesOf(haloOf(shape), prices), width,
                                isPaired, prices);
}

} // namespace

ProductCycles::ProductCycles(const Step &step, const LoopNest &nest, const Prices &prices)
    : step_(step), nest_(nest), prices_(prices), contraction_(*step.work->contraction), shape_(contraction_.shape),
      packing_(packCyclesOf(step.work->resultTileBytes[0], prices) * real(std::ssize(step.work->resultTileBytes))),
      rest_(vectorCyclesOf(real(step.work->epilogueCycles), prices)) {
  for (const Operand &operand : llvm::drop_begin(step.work->operands, 2))
    (operand.isAddend ? adding_ : rest_) += operand.isAddend     ? prices.addend
                                            : operand.isStored() ? loadCyclesOf(operand.tileBytes, prices)
                                                                 : 0;
}

double ProductCycles::multiplying() const {
  int64_t columns = nest_.sharding.block[kColumns], tail = columns % nest_.width;
  return real(nest_.batchesEach() * nest_.bandsEach()) *
         (real(columns / nest_.width) * subblockCycles(nest_.width) + (tail ? subblockCycles(tail) : 0));
}

// While a worker waits for norms, the subblock before is finished with nothing beside it.
double ProductCycles::measuring() const {
  if (!shape_.measuresLeft)
    return 0;
  double panels = real(nest_.batchesEach() * nest_.panelsEach()),
         roundTrips = real(nest_.segments()) * prices_.normsRoundTrip;
  double waiting = roundTrips + (isBeside() && overlapsPacking() ? real(nest_.slots()) * rest_ : 0);
  double cycles = real(nest_.leftPasses()) * (real(nest_.sharding.block[kRows]) * lineCycles(haloOf(shape_)) +
                                              real(nest_.pagedBandsEach()) * waiting);
  double turns = nest_.keepsRightNorms() ? real(nest_.panelsFetched()) : panels * real(nest_.bandsEach());
  if (shape_.measuresRight)
    cycles += turns * real(nest_.subblocks) * (real(nest_.width) * lineCycles(nullptr) + roundTrips);
  return cycles;
}

double ProductCycles::measuringBand() const {
  return real(nest_.height) * lineCycles(haloOf(shape_)) +
         (shape_.measuresRight ? real(nest_.subblocks * nest_.width) * lineCycles(nullptr) : 0);
}

double ProductCycles::draining() const {
  return overlapsPacking() ? real(nest_.slots()) * (packing_ + (isBeside() ? rest_ : 0)) : 0;
}

double ProductCycles::spare() const {
  if (!step_.isMember || !overlapsPacking() || contraction_.epilogueSlots != 0 || nest_.segments() != 1)
    return 0;
  return std::max(multiplying() - real(volumeOf(nest_.sharding.block)) * (packing_ + rest_), 0.0);
}

bool ProductCycles::overlapsPacking() const {
  return contraction_.onMatrixUnit && !step_.work->spills &&
         nest_.slots() + std::max<int64_t>(contraction_.epilogueSlots, nest_.segments() > 1 ? 1 : 0) <= kDstSlots / 2;
}

// An odd row, and a subblock of another width, go alone.
double ProductCycles::productCycles(int64_t width) const {
  int64_t rows = nest_.sharding.block[kRows], even = rows / nest_.height * (nest_.height / 2) + rows % nest_.height / 2;
  double paired = nest_.pairsRows() && width % 2 == 0 ? real(2 * even) / real(rows) : 0;
  return paired * productCyclesOf(contraction_, width, true, prices_) +
         (1 - paired) * productCyclesOf(contraction_, width, false, prices_);
}

double ProductCycles::subblockCycles(int64_t width) const {
  double rows = real(nest_.sharding.block[kRows]) / real(nest_.bandsEach()), tiles = rows * real(width);
  double multiplying = prices_.subblock + tiles * real(shape_.depth) * productCycles(width);
  if (contraction_.onMatrixUnit)
    multiplying += tiles * adding_ + rows * real(nest_.chunks()) * matmulCallCyclesOf(haloOf(shape_), prices_);
  if (shape_.measuresLeft)
    multiplying += real(nest_.segments()) * (rows * prices_.offsetCall + tiles * prices_.offset) +
                   real(nest_.segments() - 1) * tiles * prices_.joinSegment;
  double rest = tiles * rest_, packing = tiles * packing_ + prices_.dstSection;
  return !overlapsPacking() ? multiplying + rest + packing
         : isBeside()       ? std::max(multiplying, rest + packing)
                            : std::max(multiplying + rest, packing);
}

double ProductCycles::lineCycles(const Halo *halo) const {
  if (!shape_.measuresLeft)
    return 0;
  return real(shape_.depth) * std::max(prices_.square, halo ? leftTileCyclesOf(halo, prices_) : 0) +
         real(nest_.chunks()) * matmulCallCyclesOf(halo, prices_) + real(nest_.segments()) * prices_.norm;
}

double leastCyclesOf(const Step &step, const Chip &chip) {
  const Prices &prices = chip.prices;
  const Workload::Contraction &contraction = *step.work->contraction;
  const ContractionShape &shape = contraction.shape;
  LoopNest nest = step.loopNest();
  auto [batches, rows, columns] = nest.sharding.block;
  int64_t widest = std::min(contraction.largestSubblock, columns);
  double each = real(shape.depth) * productCyclesOf(contraction, widest, /*isPaired=*/rows > 1, prices), squaring = 0;
  if (shape.measuresLeft) {
    each += prices.offset + prices.offsetCall / real(widest);
    squaring = real(batches * rows * shape.depth) * prices.square;
  }
  each = std::max(each, vectorCyclesOf(real(step.work->epilogueCycles), prices));
  int64_t leftBytes = nest.isLeftInPlace || shape.halo ? 0 : batches * rows * shape.leftTileBytes;
  int64_t rightBytes = nest.isRightInPlace ? 0 : (shape.isRightCommon ? 1 : batches) * columns * shape.rightTileBytes;
  return prices.contractKernel + std::max(real(batches * rows * columns) * each + squaring,
                                          real(std::max(leftBytes, rightBytes) * shape.depth) * prices.receivedByte);
}

} // namespace tilewright::sched
