#pragma once

#include "passes/front/Emitter.h"

namespace tilewright::importer {

/// Turns the scalars of a loop body into tensors over the loops' domain, one op at a time; `tt-fuse` joins them again.
/// An `index` becomes an i64.
class Lifter {
public:
  Lifter(const tt::Emitter &emit, llvm::ArrayRef<int64_t> domain) : emit_(emit), domain_(domain) {}

  void define(mlir::Value scalar, mlir::Value tensor) { tensors_[scalar] = tensor; }
  void defineCounter(mlir::Value scalar, unsigned dimension) { counters_[scalar] = dimension; }

  /// Null after an error.
  mlir::Value lift(mlir::Value scalar);

private:
  mlir::Value liftOp(mlir::OpResult scalar);
  mlir::Value gather(mlir::Value source, mlir::ValueRange index);

  tt::Emitter emit_;
  tt::Shape domain_;
  llvm::DenseMap<mlir::Value, mlir::Value> tensors_;
  llvm::DenseMap<mlir::Value, unsigned> counters_;
};

} // namespace tilewright::importer
