#pragma once

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// A view as a value that can be composed and analysed without touching the IR.
struct Access {
  mlir::Value source;
  Shape shape;
  mlir::AffineMap map;
  llvm::SmallVector<mlir::AffineExpr> guard;
  mlir::TypedAttr fill;
  /// One for each symbol of the map, of the same shape as this access.
  std::vector<Access> indices;
  Shape bounds;
  /// Of the gather that brought the indices, which a fault must name wherever the view ends up.
  mlir::LocationAttr gatherLocation;

  /// `tensor` seen through the view that defines it, if there is one.
  static Access of(mlir::Value tensor);
  static Access identity(mlir::Value tensor);

  /// This access seen through one more map, from `newShape` into `shape`.
  Access reindexed(mlir::AffineMap outer, llvm::ArrayRef<int64_t> newShape) const;
  /// The same elements, read from `newSource`; `inner` maps an index of the old source into the new.
  Access rebased(mlir::Value newSource, mlir::AffineMap inner) const;

  bool dependsOn(unsigned dimension) const;
  /// Whether it has neither guard nor indices.
  bool isPlain() const { return guard.empty() && indices.empty(); }
  bool isIdentity() const;
  /// Whether it has all the elements of its source, in their order.
  bool isReshape() const;
  bool operator==(const Access &) const = default;

  /// A view, or the source itself if nothing moves.
  mlir::Value build(mlir::OpBuilder &builder, mlir::Location location) const;
};

/// `source` through a map from `shape`, folded into the view that defines `source` if there is one.
mlir::Value buildView(mlir::OpBuilder &builder, mlir::Location location, mlir::Value source, mlir::AffineMap map,
                      llvm::ArrayRef<int64_t> shape);

/// `access` with extent 1 along the dimensions that only repeat it, and the map from its own shape to that one.
std::pair<Access, mlir::AffineMap> withoutRepeats(const Access &access);

/// Builds a region's scalar ops from its arguments, and returns the values to yield.
using ScalarBuilder = llvm::function_ref<llvm::SmallVector<mlir::Value>(mlir::OpBuilder &, mlir::ValueRange)>;

struct Reduction {
  /// How many trailing dimensions are reduced.
  int64_t dimensions = 0;
  llvm::ArrayRef<mlir::Attribute> identities;
  ScalarBuilder combiner;
  mlir::ValueRange epilogueInputs = {};
  ScalarBuilder epilogue = nullptr;
  bool isTopK = false;
};

/// Builds a generic whose result types follow from what its regions yield.
GenericOp buildGeneric(mlir::OpBuilder &builder, mlir::Location location, llvm::ArrayRef<int64_t> domain,
                       mlir::ValueRange inputs, ScalarBuilder body, const Reduction &reduction = {});

/// Builds a generic with the domain, location, reduction and formats of `model`, but other inputs, body and epilogue.
GenericOp rebuildGeneric(mlir::OpBuilder &builder, GenericOp model, mlir::ValueRange inputs, ScalarBuilder body,
                         mlir::ValueRange epilogueInputs, ScalarBuilder epilogue);

/// A generic that only copies.
mlir::Value buildCopy(mlir::OpBuilder &builder, mlir::Location location, mlir::Value tensor);

/// The same for an access to a tiled tensor. The copy is tiled over its last two dimensions, in the source's format.
mlir::Value buildTiledCopy(mlir::OpBuilder &builder, mlir::Location location, const Access &access);

/// Clones the scalar ops of a one-block region at the builder's position, and returns what it yields.
llvm::SmallVector<mlir::Value> inlineScalars(mlir::OpBuilder &builder, mlir::Region &region,
                                             mlir::ValueRange arguments);

/// A ScalarBuilder that repeats `region`.
inline auto copyOf(mlir::Region &region) {
  return
      [&region](mlir::OpBuilder &builder, mlir::ValueRange values) { return inlineScalars(builder, region, values); };
}

} // namespace tilewright::tt
