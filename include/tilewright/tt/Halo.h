#pragma once

// Views whose tiles the unpacker can take from a patch: some rows of the source, which lie in L1 in strips of 16
// columns. The windows of a convolution overlap, so a patch with a halo around it serves many tiles.

#include "tilewright/target/Window.h"
#include "tilewright/tt/TileAccess.h"

namespace tilewright::tt {

struct Halo {
  /// `access` reads a tensor of shape `source`, which it would otherwise do by runs. Nothing unless patches are
  /// possible.
  static std::optional<Halo> find(const Access &access, llvm::ArrayRef<int64_t> source, Format format, TileAxes axes,
                                  bool isMultiplied);
  /// The same for a generic's first input, which alone may be read so.
  static std::optional<Halo> find(GenericOp generic);
  /// Nothing unless the generic's `patches` say that the operand comes so.
  static std::optional<Halo> of(mlir::OpOperand &operand);

  /// With one patch for all steps along the last `count` dimensions, if their windows overlap as a pool's do.
  std::optional<Halo> sharedAmongSteps(llvm::ArrayRef<int64_t> domain, unsigned count) const;

  /// So many tiles along the view's columns lie evenly in the source, which they cross by rows and by tile columns.
  /// They move through the image by `x` and `y`.
  struct Sweep {
    int64_t count, rows, columns, x, y;
  };

  /// The patch behind some tiles of the view.
  struct Patch {
    /// Innermost first.
    llvm::SmallVector<Sweep, 3> sweeps;
    /// How far the last window lies from the first.
    int64_t reach = 0;
    int64_t faces = 0, columns = 1, bytes = 0;

    int64_t stripBytes() const { return faces * kFaceSide * kStripRowBytes; }
  };
  static constexpr size_t kMostSweeps = 3;

  /// The most tiles along the columns, up to `most`, that one patch can serve wherever they start.
  int64_t depthUpTo(int64_t most) const;
  Patch patchFor(int64_t height, int64_t depth) const;

  /// Where an element of the view lies: its row, with each batch filled up to whole tiles, and its column.
  mlir::AffineExpr row, column;
  /// Where it lies in the image that the view's guard describes; null along an axis without bounds.
  mlir::AffineExpr x, y;
  Window window;
  /// The last so many dimensions are the steps of a reduction, which one patch serves by `stepReach` more rows.
  unsigned steps = 0;
  int64_t stepReach = 0;
  llvm::SmallVector<Sweep, 4> sweeps;
};

} // namespace tilewright::tt
