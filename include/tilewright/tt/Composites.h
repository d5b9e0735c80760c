#pragma once

#include "tilewright/tt/Primitives.h"

#include "tilewright/tt/CompositeInterface.h.inc"

#define GET_OP_CLASSES
#include "tilewright/tt/Composites.h.inc"

namespace tilewright::tt {

/// Why no tensor can have this shape, or null. The limits keep all index arithmetic far from overflow.
const char *shapeProblem(llvm::ArrayRef<int64_t> shape);

/// "[2, 3]", for messages.
std::string describe(llvm::ArrayRef<int64_t> values);

/// An axis that has been checked against `rank`, counted from the front.
inline int64_t fromFront(int64_t axis, size_t rank) { return axis < 0 ? axis + static_cast<int64_t>(rank) : axis; }

/// The shape that both broadcast to by NumPy's rules.
std::optional<Shape> broadcastShapes(llvm::ArrayRef<int64_t> first, llvm::ArrayRef<int64_t> second);

/// The scalar or tensor type without signedness, as the primitives and `arith` need it.
mlir::Type signless(mlir::Type type);

/// The sliding window of a convolution or a pool, with defaults filled in.
struct SlidingWindow {
  Shape sizes, strides, dilations, pads;

  static SlidingWindow of(ConvOp op);
  static SlidingWindow of(PoolOp op);

  /// From the first element of a window to its last, both included.
  int64_t span(size_t dimension) const { return (sizes[dimension] - 1) * dilations[dimension] + 1; }
  int64_t before(size_t dimension) const { return pads[dimension]; }
  int64_t after(size_t dimension) const { return pads[sizes.size() + dimension]; }
};

} // namespace tilewright::tt
