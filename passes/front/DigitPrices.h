#pragma once

// What the ways of taking one sum of products cost, in the round figures of `Estimates`.

#include "passes/cost/Estimates.h"

namespace tilewright::tt {

class DigitPrices {
public:
  DigitPrices(GenericOp product, const Estimates &estimates);

  /// As it is, where a product of two tiles takes `tileCycles`. The vector unit can also go element by element.
  double onVectorUnit(double tileCycles) const;
  /// One region on the matrix unit, whose sum is `stacked` times as long as the product's. Reading, sending,
  /// measuring and unpacking an operand's tile costs as much as so many `moves`.
  double onMatrixUnit(int stacked, int64_t moves) const;
  /// One region of so many vector instructions, and so many moves of a tile, for each tile of the results or of others.
  double sweepOfResults(int64_t instructions, int64_t moves) const { return sweep(results_, instructions, moves); }
  double sweep(double tiles, int64_t instructions, int64_t moves) const;

private:
  double each(double tiles, double cycles) const;

  GenericOp product_;
  const Estimates &estimates_;
  double workers_;
  /// In tiles.
  double results_, rows_, columns_, depth_;
};

inline double tilesOfElements(mlir::Value tensor) {
  return static_cast<double>(typeOf(tensor).getNumElements()) / kTileElements;
}

} // namespace tilewright::tt
