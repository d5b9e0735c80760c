#pragma once

// Programs that keep tensors on the device from one call to the next (docs/generation.md).

#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

#include <map>

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/passes/State.h.inc"

/// Marks the results that each OUTPUT=INPUT names, in which one `*` stands for the same text on both sides. Then checks
/// all results that feed an input, and marks those inputs as state in every entry point.
mlir::LogicalResult addFeeds(llvm::ArrayRef<mlir::func::FuncOp> entryPoints, llvm::ArrayRef<std::string> feeds);

/// Turns each pair of results that tt-split-updates has made into a `tt.update`, once layouts are legal.
mlir::LogicalResult joinUpdates(mlir::func::FuncOp function);

/// Gives the weights of several entry points their addresses in one image, where equal ones lie once.
class WeightPool {
public:
  /// Needs a schedule. Marks the weights that an earlier entry point stores.
  void place(mlir::func::FuncOp entryPoint);

private:
  /// From a description of the packed tiles, by a hash of their values or by their ops, to their address.
  std::map<std::vector<uint64_t>, int64_t> addresses_;
  int64_t end_ = 0;
};

} // namespace tilewright
