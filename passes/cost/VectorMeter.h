#pragma once

#include "tilewright/codegen/Vector.h"
#include "tilewright/tensix/Slots.h"
#include "tilewright/tt/Builders.h"

namespace tilewright::sched {

/// Asks the vector unit's own code generator what scalar ops take for one tile. What it cannot compute is free here,
/// and refused when the program is lowered.
class VectorMeter {
public:
  /// For the target of `within`.
  explicit VectorMeter(mlir::Operation *within);

  /// An input of a map.
  struct Input {
    mlir::Type type;
    bool isAlikeInRows = false, isAlikeInColumns = false;
  };
  /// Only the first `rows` of the tile count. If it `reduces`, the first inputs are accumulators along that axis.
  VectorCost measureMap(llvm::ArrayRef<Input> inputs, size_t outputs, tt::ScalarBuilder body, uint32_t rows,
                        std::optional<tensix::Axis> reduces = {});
  /// Of combining the rows or columns of the accumulators, or so many partial results.
  VectorCost measureReduction(tensix::Axis axis, mlir::Region &combiner, uint32_t rows, int64_t parts = 0);
  /// Of one op, without its loads and stores.
  int64_t cyclesOf(mlir::Operation *scalar);

private:
  VectorCost measure(mlir::Operation *op);

  mlir::OwningOpRef<mlir::ModuleOp> scratch_;
  mlir::OpBuilder builder_;
  llvm::DenseMap<llvm::hash_code, int64_t> scalars_;
};

} // namespace tilewright::sched
