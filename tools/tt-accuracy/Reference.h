#pragma once

// What a node should give, by the compiler's constant folder. It shares no arithmetic with the device.

#include "tilewright/tensor/Tensor.h"
#include "tools/tt-accuracy/Nodes.h"

namespace tilewright::accuracy {

class Reference {
public:
  /// Fails after a diagnostic, as does `evaluate`.
  static mlir::FailureOr<Reference> of(const Node &node);

  /// The bytes of each of the node's results, from a tensor for each of its operands.
  mlir::FailureOr<std::vector<std::vector<std::byte>>> evaluate(llvm::ArrayRef<const Tensor *> operands) const;

private:
  /// The node, decomposed.
  mlir::OwningOpRef<mlir::ModuleOp> module_;
};

} // namespace tilewright::accuracy
