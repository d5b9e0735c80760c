#pragma once

// A tensor whose extents vary lies in the first corner of a padded one of static shape, with garbage beyond
// (docs/extents.md). Nodes pass it on as a mark: an op around the padded tensor, which nothing may be left reading.

#include "lib/onnx/Node.h"
#include "tilewright/onnx/Import.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::importer {

/// So many places, of which the first `extent` are live.
struct LiveRun {
  Extent extent;
  int64_t bound = 0;

  bool operator==(const LiveRun &) const = default;
};

/// An axis of a padded tensor. One that was merged from several keeps their runs, the outermost first, and so has gaps.
/// That makes a merge free, and the split that undoes it.
struct LiveAxis {
  LiveAxis(int64_t fixed = 1) : runs{{fixed, fixed}} {}
  LiveAxis(const Extent &extent, int64_t bound) : runs{{extent, bound}} {}

  Extent extent() const;
  int64_t bound() const;
  bool hasGaps() const { return runs.size() > 1; }
  bool varies() const { return hasGaps() || !runs[0].extent.known(); }
  /// Makes `inner` the innermost part of this axis.
  void merge(const LiveAxis &inner);
  bool operator==(const LiveAxis &) const = default;

  llvm::SmallVector<LiveRun, 1> runs;
};
using LiveAxes = llvm::SmallVector<LiveAxis, 4>;

struct Mark {
  LiveAxes axes;
  /// An axis beyond whose extent the tensor is known to hold zeros.
  std::optional<int64_t> clearedAxis;
};

/// All that the import of one model knows of its extents.
class LiveExtents {
public:
  LiveExtents(mlir::func::FuncOp function, const InputExtents &given) : function_(function), given_(given) {}

  Extent addDimension(const DimensionRange &range);

  /// Null unless some extent of the tensor varies.
  const Mark *markOf(mlir::Value tensor) const;
  mlir::Value mark(mlir::OpBuilder &builder, mlir::Value padded, Mark mark);

  /// The elements of a small tensor of integers.
  LiveShape elementsOf(Node &node, Tensor x);
  /// The reverse.
  Tensor tensorOf(Node &node, const LiveShape &elements, Integers shape, mlir::Type element);
  Tensor scalarOf(Node &node, const Extent &extent, mlir::Type element);
  /// `result`, or a constant or a hidden input that is known to equal it.
  Tensor followShapes(Node &node, Tensor result);
  bool isHiddenInput(mlir::BlockArgument argument) const;

  /// The node fails if this never holds, and else a call in which it does not.
  void require(Node &node, const Extent &left, const Extent &right, bool isEquality);
  /// `extent`, with a range for which memory can be planned.
  Extent bounded(Node &node, const Extent &extent);
  /// What --bound gives the node by name, or with `isNeeded` to all nodes.
  std::optional<int64_t> boundGivenTo(const Node &node, bool isNeeded);
  /// The call fails unless the i32 `number` lies from 0 to `highest`. In the message, `{}` stands for it.
  void check(Node &node, Tensor number, int64_t highest, const llvm::Twine &message);
  /// An i32 that needs the results of all checks so far, or null. A check runs only if some output needs its result.
  Tensor takeChecks(Node &node);
  void keepCheck(mlir::Value result) { checks_.push_back(result); }

  /// What has been checked outside a branch or a loop. What is checked within does not hold afterwards.
  struct Checked {
    llvm::SmallVector<mlir::Value> results;
    std::set<uint64_t> required;
    std::map<uint64_t, Extent> bounded;
    bool isInRegion = false;
  };
  Checked enterRegion();
  void leaveRegion(Checked outside);

  void addWork(const LiveAxes &domain, bool isProduct);
  std::vector<Work> takeWork() { return std::move(work_); }

  /// Adds an output to the signature, and returns its padded tensor.
  mlir::Value addOutput(Node &node, Tensor output);
  /// The values that the function must return after its outputs.
  llvm::SmallVector<mlir::Value> hiddenOutputs(Node &node);
  /// Once the function is whole and has no dead ops: drops the hidden inputs that it does not read, and writes the
  /// signature. `inputs` has the extents of its visible arguments.
  mlir::LogicalResult finish(std::vector<std::vector<ExtentFormula>> inputs);

private:
  std::optional<LiveShape> workOut(Node &node, mlir::Operation *op);
  Tensor compute(Node &node, const Extent &extent);
  Tensor compute(Node &node, const Extent::Atom &atom);

  mlir::func::FuncOp function_;
  const InputExtents &given_;
  Signature signature_;
  llvm::DenseMap<mlir::Value, std::unique_ptr<Mark>> marks_;
  llvm::DenseMap<mlir::Value, LiveShape> elements_;
  /// The tensors that are computed from some shape that varies.
  llvm::DenseSet<mlir::Value> shapes_;
  int64_t serial_ = 0;
  int depth_ = 0;
  bool isFollowing_ = false;
  bool isInRegion_ = false;
  /// All by the hashes of extents.
  std::map<std::pair<uint64_t, mlir::Block *>, mlir::Value> scalars_;
  std::map<uint64_t, Extent> bounded_;
  std::set<uint64_t> required_;
  std::vector<std::pair<Extent, mlir::BlockArgument>> hiddenInputs_;
  std::vector<Extent> hiddenOutputs_;
  llvm::SmallVector<mlir::Value> checks_;
  std::set<std::string> usedBounds_;
  std::vector<Work> work_;
};

/// The range of all elements of a tensor of integers, those of its padding too.
Extent::Range rangeOfElements(mlir::Value tensor);

/// The end of the error that no extents of their ranges suit a node.
inline constexpr llvm::StringLiteral kNeverSuits = ", which it never is";

/// What is said of an extent that an operator cannot take.
std::string mustBeFixed(llvm::StringRef operatorName, const Extent &extent);

} // namespace tilewright::importer
