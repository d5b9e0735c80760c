#pragma once

// Branches and loops on the device (docs/control-flow.md).

#include "lib/onnx/Node.h"

namespace tilewright::importer {

using Values = llvm::SmallVector<mlir::Value>;

/// `condition` is one boolean. Unless it is a constant, both sides must give tensors of the same ranks
/// and types. Extents in which they differ then vary. A side that no extents suit fails the calls that take it.
Values branchOn(Node &node, Tensor condition, llvm::function_ref<Values()> ifTrue,
                llvm::function_ref<Values()> ifFalse);

/// The numbers of the steps of all loops on the device that a node stands in.
llvm::SmallVector<Tensor> stepsAround(Node &node);

/// Which of a loop's steps is being translated.
struct Step {
  /// The step's place among `count`, as an i32.
  Tensor position(const Extent &count, bool isBackward) const {
    return isBackward ? number.like(-1) - number + count : number;
  }
  /// Its slice of `x`, without the axis.
  Tensor pick(Tensor x, int64_t axis, bool isBackward = false) const;

  /// An i32, and its value if the loop is unrolled.
  Tensor number;
  std::optional<int64_t> known;

  /// Steps that follow each other in one round of a loop pick their slices with one gather.
  struct Round {
    /// The i32 vector of their numbers.
    Tensor numbers;
    llvm::DenseMap<std::tuple<mlir::Value, int64_t, int>, Tensor> slices{};
  };
  Round *round = nullptr;
  int64_t placeInRound = 0;
};

struct Loop {
  /// What one step gives: the values for the next, those that are collected, and whether there is a next one.
  struct Outcome {
    Values carried;
    llvm::SmallVector<Tensor> collected;
    Tensor goesOn;
  };

  /// The last values of those that are carried, and then each that is collected, along a new first axis.
  ///
  /// The loop is unrolled while its steps follow from constants and their code fits a worker's own part of L1. So is
  /// one whose body needs to know its step, or carries a sequence or a shape that changes.
  Values run(Node &node, llvm::function_ref<Outcome(const Step &, llvm::ArrayRef<mlir::Value> carried)> body) const;

  /// The most steps; and whether there is a first, unless that is null.
  Extent count;
  Tensor starts;
  Values carried;
  /// For each value that is collected, whether the last step's comes first.
  llvm::SmallVector<bool> areReversed;
};

} // namespace tilewright::importer
