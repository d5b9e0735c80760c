#pragma once

// Finds a convolution in a sum of products, from how its operands' views move.

#include "tilewright/tt/Builders.h"

namespace tilewright::tt {

/// How far each coordinate and each condition of an access moves with a step along one dimension.
using Direction = llvm::SmallVector<int64_t, 8>;

/// A position and a tap that move the image along one line, by `stride` and by `dilation` steps.
struct Slide {
  unsigned position, tap;
  int64_t stride, dilation;
  Direction step;
};

/// The roles of a product's dimensions. Those of extent 1 have none.
struct Convolution {
  /// Nothing unless the product may run on the matrix unit, and some window slides.
  static std::optional<Convolution> of(GenericOp product);

  const Slide *slideAt(unsigned position) const;
  int64_t extentOf(std::optional<unsigned> dimension) const { return dimension ? image.shape[*dimension] : 1; }

  Access image, weights;
  llvm::SmallVector<unsigned> positions;
  /// Outermost first.
  llvm::SmallVector<Slide> slides;
  std::optional<unsigned> group, filter, channel;
};

} // namespace tilewright::tt
