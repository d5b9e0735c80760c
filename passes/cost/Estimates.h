#pragma once

// The prices in round figures, for the passes that choose before work has a sharding: they take it as spread evenly.

#include "passes/cost/UnitPrices.h"
#include "passes/cost/VectorMeter.h"

namespace tilewright::tt {

class Estimates {
public:
  /// For the target of `within`.
  explicit Estimates(mlir::Operation *within);

  /// Running a region of scalar ops over one tile.
  int64_t cyclesOf(mlir::Region &scalars) const;
  /// Assembling one tile, and loading it.
  int64_t cyclesOf(const sched::Assembly &tile) const;
  int64_t cyclesOf(const TileAccess &read) const { return cyclesOf(sched::Assembly::of(read)); }
  /// The same for a typical tile of its kind.
  int64_t cyclesOf(ReadKind kind) const;
  /// What the reader spends on each tile of a view that comes in patches.
  int64_t cyclesOf(const Halo &halo, bool isMultiplied) const;
  int64_t transferCycles(const Mesh &mesh, Route route, MeshAxes axes, int64_t bytes) const;
  /// For so many bytes to cross the DRAM interface, or the NoC under traffic between all workers.
  int64_t crossingCycles(int64_t bytes) const;

  const Chip &chip;
  /// A read from elsewhere; and one more region that moves its operands and results.
  int64_t latency, region;
  /// Moving one tile into or out of Dst; and combining the rows or columns of one.
  int64_t tileMove, tileReduction;
  /// One tile product, on the matrix unit with weights of bf16 or in a block format, and on the vector unit.
  int64_t matrixProduct, narrowMatrixProduct, vectorProduct;

private:
  mutable sched::VectorMeter meter_;
};

} // namespace tilewright::tt
