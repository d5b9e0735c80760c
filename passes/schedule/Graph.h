#pragma once

// A tiled function as the search sees it: nodes in order, and the tensors between them.

#include "passes/schedule/Candidate.h"
#include "passes/schedule/Conditions.h"
#include "passes/schedule/LoneRows.h"

namespace tilewright::sched {

/// Longer regions gain next to nothing, and their code grows.
inline constexpr size_t kMostMembers = 8;

struct Graph {
  static constexpr size_t kNoTensor = SIZE_MAX;

  struct Tensor {
    mlir::Value value;
    Triple tiles;
    int64_t tileBytes;
    /// The last node that reads it, or else the one that writes it.
    size_t lastNode = 0;
    /// Where it goes if there is space.
    Destination destination = Destination::Dram;
    /// Whether a contraction takes its rows whole.
    bool isLeftOperand = false;
  };

  /// A generic, an exchange or an update.
  struct Node {
    mlir::Operation *op;
    /// Null unless it is a generic.
    const Workload *work = nullptr;
    /// Numbers of tensors. An iota is none.
    llvm::SmallVector<size_t, 4> operands, indices, results;
    /// The operands whose place its result can take, if they lie alike and end here.
    llvm::SmallVector<size_t, 2> overwritable;
    /// Whether the next node could take its results a row at a time, as the next member of a region.
    bool canPassRows = false;
    /// How many nodes before it a contraction lies, beside which it could work as a member; or 0.
    size_t besideDistance = 0;
    Condition condition;
  };

  /// It may reorder the function's ops, to bring the likely members of a region together.
  Graph(mlir::func::FuncOp function, Workloads &workloads);

  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
};

Circumstances circumstancesOf(GenericOp generic, const LoneRows &loneRows);

/// The operands of which each tile is read just before the same tile of the only result is written.
llvm::SmallVector<mlir::Value, 2> overwritableOperandsOf(GenericOp generic);

} // namespace tilewright::sched
