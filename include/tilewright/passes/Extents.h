#pragma once

// Entry points whose extents vary from call to call (docs/extents.md). The passes see only padded tensors of static
// shape, and some more scalars.

#include "tilewright/binary/Binary.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// What the runtime must know of a function's extents. The fields are as in Binary and Binding.
struct Signature {
  std::vector<DimensionRange> dimensions;
  std::vector<ShapeCondition> conditions;
  /// For each visible argument and result. The hidden ones follow those.
  std::vector<std::vector<ExtentFormula>> inputs, outputs;
  std::vector<ExtentFormula> hiddenInputs;
  size_t hiddenOutputs = 0;
  /// Whether this is for a part of the ranges of the entry point before it.
  bool isSchedule = false;

  /// Nothing if the module has none, or a damaged one.
  static std::optional<Signature> of(mlir::ModuleOp module);
  void writeTo(mlir::ModuleOp module) const;
};

bool isSchedule(mlir::ModuleOp module);

/// Gives each binary the signature of its module, and moves the schedules into their entry points.
mlir::LogicalResult addSignatures(llvm::ArrayRef<mlir::ModuleOp> modules, std::vector<Binary> &binaries);

/// Gives all arguments and results that are the same state one shape, which holds the largest of them. Where a result
/// is its argument and one more slice, that leaves a scatter into the argument, which can be done in place.
mlir::LogicalResult fitGrowingState(llvm::ArrayRef<mlir::func::FuncOp> entryPoints);

/// The points that one composite visits. Those of a product end in its rows, columns and depth.
struct Work {
  std::vector<ExtentFormula> domain;
  bool isProduct = false;

  bool operator==(const Work &) const = default;
};

struct ScheduleOptions {
  /// With the one for the whole ranges. By default, as many as the model's size allows in a short compilation.
  std::optional<size_t> most;
  bool usesMatrixUnit = false;
};

/// The parts of the ranges that most deserve a schedule of their own. `module` is for the whole ranges.
std::vector<std::vector<DimensionRange>> chooseSchedules(mlir::ModuleOp module, llvm::ArrayRef<Work> work,
                                                         const ScheduleOptions &options);

} // namespace tilewright
