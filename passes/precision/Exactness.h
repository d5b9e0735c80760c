#pragma once

// Which values must keep all their bits, since they are positions or counts, or decide something.

#include "passes/precision/Origins.h"
#include "tilewright/tt/Marks.h"

namespace tilewright::tt {

class Exactness {
public:
  /// `general` is the precision of the nodes that have none of their own.
  Exactness(mlir::func::FuncOp function, Format general);

  const Origins &origins() const { return origins_; }

  /// Whether rounding the source of `tensor` to bf16 would lose bits that are needed.
  bool keeps(mlir::Value tensor) const;
  /// Whether some decision needs this scalar exactly as the model has it.
  bool decides(mlir::Value scalar) const { return deciding_.contains(scalar); }
  /// Whether a coarse function may compute this scalar.
  bool mayBeCoarse(mlir::Value scalar) const { return !decides(scalar) && !origins_.of(scalar).isDiscrete(); }
  /// Whether a search reads `source` as bf16.
  bool isSearched(mlir::Value source) const { return searched_.contains(source); }
  /// Whether a product must stay off the matrix unit.
  bool needsVectorUnit(GenericOp product) const;

private:
  enum Need : uint8_t {
    Bits = 0,
    /// A NaN must stay one.
    Nan = 1,
    /// Even of an activation that the rest of the network shares. It holds only while values are picked.
    Insists = 2,
    /// It is an angle, of which only the last bits tell.
    Angle = 4,
  };

  void findDecisions(GenericOp generic);
  void findDecision(GenericOp generic, mlir::Operation *op);
  void keepOperands(GenericOp generic, Format general);
  void require(mlir::Value value, unsigned need);
  void followTensor(mlir::Value tensor, unsigned need);
  void followScalar(mlir::Value scalar, unsigned need);
  bool meetsNeedExactly(GenericOp layer, unsigned need) const;

  mlir::func::FuncOp function_;
  Origins origins_;
  llvm::DenseSet<mlir::Value> kept_, deciding_, searched_;
  llvm::DenseSet<mlir::Operation *> exactProducts_;
  llvm::DenseSet<std::pair<mlir::Value, unsigned>> required_;
  llvm::SmallVector<std::pair<mlir::Value, unsigned>> pending_;
};

} // namespace tilewright::tt
