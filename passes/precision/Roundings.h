#pragma once

#include "passes/precision/Exactness.h"

namespace tilewright::tt {

/// Which of the tensors that generics compute are rounded to bf16: all but the exact ones, and two kinds whose bits
/// cost next to nothing. Those are the steps within one formula, which fusion will not store, and statistics.
class Roundings {
public:
  Roundings(mlir::func::FuncOp function, const Exactness &exactness);

  bool rounds(GenericOp generic) const;
  /// A mean or a sum of exponentials is small, and its error would reach a whole row.
  bool isStatistic(GenericOp generic) const { return statistics_.contains(generic); }

private:
  /// Element-wise generics of which only the last has readers elsewhere.
  struct Formula {
    llvm::SmallSetVector<mlir::Value, 4> inputs;
    /// If it is the epilogue of a reduction, how many further tensors that then reads.
    std::optional<size_t> epilogueInputs;
  };

  /// The generics that read each element of what `producer` computes once; none if there are other readers too.
  llvm::SmallVector<mlir::OpOperand *> soleReadsOf(GenericOp producer) const;
  /// The last generic of the formula that all of `reads` are part of, or null.
  mlir::Operation *formulaOf(llvm::ArrayRef<mlir::OpOperand *> reads) const;
  void joinFormula(GenericOp map);
  void joinReductions(GenericOp last);
  void findStatistics();
  void findPicksOfUnrounded();

  const Exactness &exactness_;
  llvm::SmallVector<GenericOp> generics_;
  /// For each element-wise generic, the last of its formula.
  llvm::DenseMap<mlir::Operation *, mlir::Operation *> lasts_;
  llvm::DenseMap<mlir::Operation *, Formula> formulas_;
  llvm::DenseSet<mlir::Operation *> steps_, statistics_, picks_;
};

} // namespace tilewright::tt
