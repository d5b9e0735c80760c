#pragma once

#include "lib/onnx/LiveExtents.h"

namespace tilewright::importer {

/// Any tensor, as one of static shape and the live part of each axis. Once the node has failed, nothing changes it.
class Padded {
public:
  Padded(Node &node, Tensor x);
  Padded(Node &node, Tensor data, LiveAxes axes) : data(data), axes(std::move(axes)), node_(&node) {}

  /// The tensor that nodes pass on.
  Tensor marked() const;
  /// The same, once the data has been changed along an axis.
  Tensor with(int64_t axis, const LiveAxis &changed) const;
  int64_t rank() const { return std::ssize(axes); }
  Shape varyingAxes() const;

  /// Moves the live elements of an axis to their places in another of the same extent.
  void align(int64_t axis, const LiveAxis &to);
  void closeGaps(int64_t axis);
  /// Booleans that broadcast to the tensor, and are false beyond the extent of any of these axes. Null if none varies.
  Tensor isLive(Integers along) const;
  /// Puts a scalar beyond the extents of these axes.
  void fill(Integers along, Tensor scalar);
  void clear(Integers along);

  Tensor data;
  LiveAxes axes;
  std::optional<int64_t> clearedAxis;

private:
  Node *node_;
};

/// An axis that can stand for both, whose extents must be equal.
LiveAxis unite(Node &node, const LiveAxis &first, const LiveAxis &second);

/// The scalar that leaves a reduction of this kind unchanged, in the type of `x`.
Tensor neutralFor(llvm::StringRef kind, Tensor x);

/// Gives a gather or a scatter its own message for an index that is out of range.
Tensor withFault(Tensor indexed, const llvm::Twine &message);

// PaddedComposites.cpp

/// What `Node::make` gives if the extents of some operand vary.
Tensor makeOnPadded(Node &node, llvm::StringRef name, llvm::ArrayRef<Tensor> operands, llvm::ArrayRef<Setting> settings,
                    mlir::Type element);
/// The indices of the best `count` elements.
Tensor topKOfPadded(Node &node, Tensor x, int64_t axis, const Extent &count, bool smallest);

// PaddedMovement.cpp. These are the methods of Tensor, for extents or places that vary.

Tensor reshapePadded(Node &node, Tensor x, LiveShape to);
Tensor broadcastPadded(Node &node, Tensor x, const LiveShape &to);
Tensor slicePadded(Node &node, Tensor x, int64_t axis, const Extent &start, const Extent &size, int64_t step);
Tensor padPadded(Node &node, Tensor x, int64_t axis, const Extent &low, const Extent &high, Tensor fill);
Tensor concatPadded(Node &node, llvm::ArrayRef<Tensor> pieces, int64_t axis);

} // namespace tilewright::importer
