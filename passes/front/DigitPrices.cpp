#include "passes/front/DigitPrices.h"

using namespace mlir;

namespace tilewright::tt {

DigitPrices::DigitPrices(GenericOp product, const Estimates &estimates) : product_(product), estimates_(estimates) {
  Access left = Access::of(product.getInputs()[0]), right = Access::of(product.getInputs()[1]);
  int64_t batches = 1, rows = 1, columns = 1;
  for (auto [dimension, extent] : llvm::enumerate(product.getParallelShape()))
    (!left.dependsOn(dimension) ? columns : right.dependsOn(dimension) ? batches : rows) *= extent;
  rows_ = static_cast<double>(tilesAlong(rows));
  columns_ = static_cast<double>(tilesAlong(columns));
  depth_ = static_cast<double>(tilesAlong(llvm::product_of(product.getReducedShape())));
  workers_ = static_cast<double>(estimates.chip.workers() * meshOf(product).chips());
  results_ = static_cast<double>(batches) * rows_ * columns_;
}

double DigitPrices::each(double tiles, double cycles) const { return std::ceil(tiles / workers_) * cycles; }

double DigitPrices::onVectorUnit(double tileCycles) const {
  GenericOp product = product_;
  return std::min(each(results_ * depth_, tileCycles),
                  each(static_cast<double>(llvm::product_of(product.getDomain())) / kTileElements,
                       static_cast<double>(estimates_.cyclesOf(product.getBody()) + 2 * estimates_.tileMove)));
}

double DigitPrices::onMatrixUnit(int stacked, int64_t moves) const {
  // A worker's block of results is about square, and takes a tile for each of its rows and columns at each step.
  double share = each(results_, 1), height = std::clamp(std::sqrt(share), std::min(share / columns_, rows_), rows_);
  double moving = (1 / std::max(height, 1.0) + height / share) * static_cast<double>(moves * estimates_.tileMove);
  return static_cast<double>(estimates_.region) +
         each(results_ * depth_ * stacked, static_cast<double>(estimates_.narrowMatrixProduct) + moving);
}

double DigitPrices::sweep(double tiles, int64_t instructions, int64_t moves) const {
  return static_cast<double>(estimates_.region) +
         each(tiles, static_cast<double>(instructions * kTileSide + moves * estimates_.tileMove));
}

} // namespace tilewright::tt
