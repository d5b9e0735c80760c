#pragma once

// Parts of translations that several files of operators use.

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"

namespace tilewright::importer {

// Activations.cpp

/// An activation as recurrent layers and fused operators name it.
struct Activation {
  llvm::StringLiteral name;
  /// Of alpha and then beta, for those that it takes.
  llvm::SmallVector<float, 2> defaults;
  Tensor (*formula)(Tensor x, double alpha, double beta);

  /// Whatever its case. The node fails if there is none.
  static const Activation &named(Node &node, llvm::StringRef name);
  /// With the parameters that the node's attributes `<prefix>alpha` and `<prefix>beta` give.
  Tensor apply(Node &node, Tensor x, llvm::StringRef prefix = "") const;
};

// ContractionOperators.cpp

/// The extents after the batch and the channels.
Shape spatialShape(Tensor x);
/// The window that the node's attributes describe over an input of these extents, with its explicit pads.
std::optional<tt::SlidingWindow> readWindow(Node &node, Integers spatial, std::optional<Integers> usualSizes);
/// The convolution that the node's attributes describe, of an input, weights and perhaps a bias.
Tensor convolve(Node &node, llvm::ArrayRef<Tensor> operands);
/// Of an input, weights and perhaps a bias. The window's pads crop the result, and negative ones extend it.
Tensor convolveTransposed(Node &node, llvm::ArrayRef<Tensor> operands, const tt::SlidingWindow &window, int64_t groups);
Tensor pool(Node &node, llvm::StringRef kind, Tensor x);
/// In f32, if the inputs are narrower floats.
Tensor gemm(Node &node);

// IndexingOperators.cpp

/// `values`, which are integers; the call fails unless each lies from 0 to `highest`.
Tensor checkedUpTo(Node &node, Tensor values, const Extent &highest);
/// `cache` with `update` along `axis`, from `starts` on: one for each of the batch, or null for 0.
Tensor writeIntoCache(Node &node, Tensor cache, Tensor update, Tensor starts, int64_t axis, bool wraps = false);

// PackedOperators.cpp

/// Splits each unsigned word into fields of `bits`, lowest first, which lie side by side along `axis`.
Tensor unpackFields(Node &node, Tensor words, int64_t bits, int64_t axis = -1);

// ReductionOperators.cpp

/// Applies `formula` along the node's axis. Before opset 13, softmax and its kin took all dimensions from there on as
/// one.
Tensor alongAxis(Node &node, Tensor x, int64_t opset, llvm::function_ref<Tensor(Tensor, int64_t)> formula);
/// Combines each element with all before it, or with a `direction` of -1 after it.
Tensor prefixes(Tensor x, int64_t axis, int64_t direction, double identity,
                llvm::function_ref<Tensor(Tensor, Tensor)> combine);
Tensor rmsNorm(Node &node);

} // namespace tilewright::importer
