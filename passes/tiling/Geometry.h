#pragma once

// The ways to lay a domain over tiles.

#include "tilewright/tt/TileAccess.h"

namespace tilewright::tt {

/// A domain with its dimensions permuted and merged into `[batch..., rows, columns, reduced...]`.
struct Geometry {
  Tiling tiling = Tiling::Lanewise;
  Shape domain;
  unsigned reduced = 0;
  /// From this domain to the original one, and from the original results' shape to the new.
  mlir::AffineMap toLogical, toPhysical;
  /// The second input of a contraction is its left operand.
  bool swapsInputs = false;
  /// Elements run on in rows of 32, so that only the very end is padded; `toLogical` overshoots there.
  bool isFlat = false;
  /// Elements stay in row-major order, as the host needs of arguments and results.
  bool keepsOrder = false;
  /// The outermost dimension shares the tiles' rows or columns with another.
  bool joinsBatches = false;
  /// That of the results, if the generic keeps the top k.
  Shape topKShape;

  bool hasTilesOf(const Geometry &other) const;
  unsigned parallelRank() const { return domain.size() - reduced; }
  llvm::ArrayRef<int64_t> resultShape() const {
    return topKShape.empty() ? llvm::ArrayRef(domain).drop_back(reduced) : topKShape;
  }
  OperandRole roleOfInput(unsigned input) const {
    return OperandRole::ofInput(tiling, parallelRank(), domain.size(), input ^ swapsInputs);
  }

  /// An access over the original domain, or over the original results' shape, moved to this one.
  Access ofInput(const Access &access) const { return access.reindexed(toLogical, domain); }
  Access ofEpilogueInput(const Access &access) const;
};

/// The plainest come first.
std::vector<Geometry> geometriesOf(GenericOp generic);

/// Those that keep the order of a tensor's elements.
std::vector<Geometry> orderedGeometriesOf(llvm::ArrayRef<int64_t> shape, mlir::MLIRContext *context);

/// An access without the dimensions that it only broadcasts, and with its tile axes last.
struct CompactAccess {
  CompactAccess(const Access &original, TileAxes axes);

  /// The original, read from a new tiled copy of `access`.
  Access fromCopy(mlir::OpBuilder &builder, mlir::Location location, llvm::ArrayRef<int64_t> originalShape) const {
    return {buildTiledCopy(builder, location, access), Shape(originalShape), expansion};
  }

  Access access;
  /// From the original's shape to the compact one.
  mlir::AffineMap expansion;
};

} // namespace tilewright::tt
