#pragma once

// What a node should give, by the compiler's constant folder. It shares no arithmetic with the device.

#include "tilewright/tensor/Tensor.h"
#include "tools/tt-accuracy/Nodes.h"

namespace tilewright::accuracy {

class Reference {
public:
  /// Fails after a diagnostic, as do the others.
  static mlir::FailureOr<Reference> of(const Node &node);
  /// The value of a tensor that depends on no input. One that starts as garbage is zero.
  static mlir::FailureOr<Tensor> ofConstant(mlir::Value tensor);

  /// The node's results, from its operands.
  mlir::FailureOr<std::vector<Tensor>> evaluate(llvm::ArrayRef<const Tensor *> operands) const;

private:
  /// The node, decomposed.
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  /// With the signs of their integers.
  llvm::SmallVector<mlir::RankedTensorType> resultTypes_;
};

} // namespace tilewright::accuracy
