#pragma once

// The ways to split each op's work over the chips.

#include "passes/mesh/Moves.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

struct Read {
  mlir::Value source;
  Splits wanted;
};

struct Choice {
  /// The splits of a generic's domain. One dimension further stands for the rows of the table that a gather reads.
  Splits domain;
  /// These differ from the domain's if partial results are scattered, so that each chip finishes only some.
  Splits results;
  /// For each operand its source, and then the sources of its indices.
  llvm::SmallVector<Read> reads;
  /// Without bringing the operands into the wanted partitions.
  int64_t cycles = 0;
};

/// A generic, or a pin with its single choice.
struct Step {
  mlir::Operation *op;
  std::vector<Choice> choices;
};

/// Whether the host or the compiler can hand out `tensor` in any partition.
bool isGiven(mlir::Value tensor);

/// The dimension of the source that a gather's only index picks from, if a generic does nothing but that gather.
std::optional<unsigned> tableDimensionOf(GenericOp generic);

/// Whether some pieces reach past the end of a dimension.
inline bool overhangs(const Mesh &mesh, const Split &split, llvm::ArrayRef<int64_t> shape) {
  return split.dimension < shape.size() && split.extent * mesh.size(split.axes) > shape[split.dimension];
}

/// Roughly how long one chip takes over a generic, or over one of `parts` parts of a dimension of its domain.
int64_t workCyclesOf(GenericOp generic, const Machine &machine, unsigned dimension = 0, int64_t parts = 1);

/// In the function's order. No view may read a view, and a pin must not read one either.
std::vector<Step> stepsOf(mlir::func::FuncOp function, const Machine &machine);

/// One choice for each step.
using Plan = std::vector<const Choice *>;

/// The fastest plan found among those that fit a chip's DRAM, or else the smallest.
Plan search(llvm::ArrayRef<Step> steps, const Machine &machine);

/// About how much of each chip's DRAM a plan takes.
int64_t dramBytesOf(llvm::ArrayRef<Step> steps, const Plan &plan);

/// Rewrites the function for one chip, and gives its arguments and results their `tt.splits`.
void localize(mlir::func::FuncOp function, llvm::ArrayRef<Step> steps, const Plan &plan, const Machine &machine);

/// What a reader wants to know about a plan, and about the function once it has been rewritten.
std::string summarize(llvm::ArrayRef<Step> steps, const Plan &plan, const Machine &machine);
std::string summarizeSignature(mlir::func::FuncOp function);

/// An access without the dimensions that it only broadcasts.
struct Compacted {
  /// `kept` stays even so.
  Compacted(const Access &original, std::optional<unsigned> kept = {});

  /// `tensor`, of the compact shape, spread to the original one.
  mlir::Value expand(const Emitter &emit, mlir::Value tensor) const { return emit.view(tensor, shape, index); }

  Access access;
  Shape shape;
  /// The original dimension that each of the compact ones is.
  Index index;
};

} // namespace tilewright::tt
