#pragma once

// What it takes to assemble one tile of a view.

#include "tilewright/layout/Layout.h"
#include "tilewright/tensor/Tiles.h"
#include "tilewright/tt/Builders.h"

namespace tilewright::tt {

using layout::kAxes;
using layout::kBatches;
using layout::kColumns;
using layout::kFaceSide;
using layout::kRows;
using layout::Triple;

inline constexpr int64_t kTileElements = kTileSide * kTileSide;

/// Dst has eight slots. A kernel's values take at most six, so that the vector unit can spill to the last two.
inline constexpr int64_t kDstSlots = 8;
inline constexpr int64_t kValueSlots = 6;

inline int64_t tilesAlong(int64_t extent) { return llvm::divideCeilSigned(extent, kTileSide); }
/// Of a tensor that is tiled over its last two dimensions.
Triple tilesIn(llvm::ArrayRef<int64_t> shape);
inline int64_t tileCountOf(llvm::ArrayRef<int64_t> shape) { return layout::volumeOf(tilesIn(shape)); }
int64_t tileBytesOf(Format format);

/// The dimensions of a domain that run along a tile's rows and columns.
struct TileAxes {
  unsigned row;
  unsigned column;
};

/// `domain` with its tile axes counted in tiles.
Shape inTiles(llvm::ArrayRef<int64_t> domain, TileAxes axes);

/// From cheapest to dearest.
enum class ReadKind {
  /// An iota that the vector unit computes from its lanes' positions.
  Position,
  /// One row of a source tile, for all rows.
  Row,
  Whole,
  Transposed,
  /// Each row of each face is a row of some source face.
  Runs,
  /// Right for any view.
  Elements,
};

/// What the unit that takes the tile can do to it on the way.
struct Abilities {
  bool transposes = false;
  bool repeatsRows = false;
  /// It multiplies windows of a patch (Halo.h).
  bool multipliesWindows = false;
};

/// The number of a tensor's tile, and a place in that tile.
struct TilePlace {
  mlir::AffineExpr tile, row, column;
  /// The tile's batch, row and column.
  std::array<mlir::AffineExpr, 3> coordinates;
};

/// Where `access` reads a tensor of shape `source` that is tiled over its last two dimensions.
TilePlace placeOf(const Access &access, llvm::ArrayRef<int64_t> source);

/// Where `access` reads its index tensors.
llvm::SmallVector<mlir::AffineExpr> indexCoordinatesOf(const Access &access);

struct TileAccess {
  /// `access` reads a tensor of shape `source`, tiled over its last two dimensions.
  static TileAccess analyze(const Access &access, llvm::ArrayRef<int64_t> source, Format format, TileAxes axes,
                            Abilities abilities);
  /// `access` reads a `tt.iota`. The kind is `Position` if it can be, and else `Elements`.
  static TileAccess ofIota(const Access &access, TileAxes axes);

  ReadKind kind = ReadKind::Elements;
  /// The view over the domain's dimensions, with the tile axes counted in tiles, and then three more: the row in the
  /// tile, the half of that row, and the lane in that half.
  Access access;
  TilePlace place;
  /// If not 0, the last tile of each row is read like the others, and then zeroed beyond so many columns.
  int64_t keptColumns = 0;

  /// Whether each row of a tile holds one value; and whether each column does.
  bool isAlikeInRows() const { return !access.dependsOn(halfDimension()) && !access.dependsOn(laneDimension()); }
  bool isAlikeInColumns() const { return !access.dependsOn(rowDimension()); }

  unsigned rowDimension() const { return access.shape.size() - 3; }
  unsigned halfDimension() const { return access.shape.size() - 2; }
  unsigned laneDimension() const { return access.shape.size() - 1; }
};

/// How one operand of a generic is tiled.
struct OperandRole {
  TileAxes axes;
  Abilities abilities;

  static OperandRole ofInput(Tiling tiling, unsigned parallelRank, unsigned rank, unsigned input);
  static OperandRole ofEpilogueInput(unsigned parallelRank);
};

/// An operand of a generic whose layout is legal.
OperandRole roleOf(mlir::OpOperand &operand);
TileAccess tileAccessOf(mlir::OpOperand &operand);

/// Whether a generic or an exchange defines `tensor`.
bool isComputed(mlir::Value tensor);

/// The operands of generics that read `tensor`, directly or as the source of a view.
llvm::SmallVector<mlir::OpOperand *> readersOf(mlir::Value tensor);

/// Has `operand` read `access`, and erases the view that it leaves unused.
void replaceOperand(mlir::OpOperand &operand, const Access &access);

/// The stored tensors behind an operand, index tensors included.
llvm::SmallVector<mlir::Value> sourcesOf(mlir::Value operand);

/// Moves `op`, and what it needs, to the front of `before`.
void hoist(mlir::Operation *op, mlir::Operation *before);

/// The axis of a generic's tiles that it reduces, if any.
std::optional<unsigned> reducedAxisOf(GenericOp generic);
/// The tiles of a generic's results, except that a reduced axis counts the steps of the reduction.
Triple workOf(GenericOp generic);

/// Whether a generic combines the partial results of reduced columns, which fill their tiles from the start.
inline bool combinesColumns(GenericOp generic) {
  return generic.getCombines() && generic.getTiling() == Tiling::ReduceColumns;
}

/// How many rows of faces, and columns of faces, are read of each tile.
std::array<int64_t, 2> facesToRead(mlir::OpOperand &operand, const TileAccess &read);

/// Whether a generic only moves tiles, so that they can pass from the reader straight to the writer.
bool isPlainCopy(GenericOp generic);
bool copiesWeights(GenericOp generic);
bool usesMatrixUnit(GenericOp generic);
/// Whether the reader of an `operand` must put zeros past the end of the contracted length.
bool clearsPadding(GenericOp contraction, unsigned operand);
/// The weights that `tensor` is, or is a copy of; or null.
WeightsOp weightsBehind(mlir::Value tensor);
/// Whether an operand is whole rows or columns of weights, whose padding is zero.
bool hasZeroPadding(mlir::OpOperand &operand);
/// The weights that are the right operand, if their norms are packed with them; or null.
WeightsOp rightWeightsOf(GenericOp contraction);
} // namespace tilewright::tt
