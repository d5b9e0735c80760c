#pragma once

// Who holds and who computes which tiles, and when the two coincide.

#include "passes/mapping/TileAccess.h"
#include "tilewright/chip/L1Map.h"

namespace tilewright::tt {

/// What FIFOs, tensors and weights share of a worker's L1.
inline int64_t dataBytesOf(mlir::Operation *op) { return dataEndOf(op) - kDataStart; }

/// The indices of a Triple.
inline constexpr unsigned kBatches = 0, kRows = 1, kColumns = 2;
inline constexpr std::array kAxes{kBatches, kRows, kColumns};
using Triple = std::array<int64_t, 3>;

/// Of a tensor that is tiled over its last two dimensions.
Triple tilesIn(llvm::ArrayRef<int64_t> shape);
/// Of a generic's results, except that a folded axis counts the steps of the reduction.
Triple workOf(GenericOp generic);
std::optional<unsigned> foldedAxisOf(GenericOp generic);

/// A `#tt.deal` as a value.
struct Deal {
  static std::optional<Deal> of(DealAttr attribute);
  static Deal cutting(Triple tiles, Triple parts, Triple steps);
  DealAttr attribute(mlir::MLIRContext *context) const;

  /// The same parts for other extents. An axis of one tile is repeated in all of its parts.
  Deal adaptedTo(Triple tiles) const;
  /// The same, but with all `tiles` of one axis in its first part.
  Deal whole(unsigned axis, int64_t tiles) const;
  /// The most tiles that a worker has along each axis.
  Triple shareOf(Triple tiles) const;
  /// How many parts of an axis differ and are not empty.
  int64_t partsUsed(unsigned axis, Triple tiles) const;
  int64_t lastWorker() const;
  bool fits(Triple tiles, int64_t workers) const;
  /// Whether each set of workers that differ only along `axis` is a rectangle of more than one.
  bool formsRectangles(unsigned axis) const;

  bool operator==(const Deal &) const = default;

  Triple parts{1, 1, 1}, each{}, steps{};
};

/// The axis along which a worker's next tile mostly lies. An operand that is repeated along it is read only once.
inline unsigned fastestAxisOf(const Deal &deal) {
  return deal.each[kColumns] > 1 ? kColumns : deal.each[kRows] > 1 ? kRows : kBatches;
}

/// Marks a generic that runs in one kernel with the next, so that a worker holds only one row of its results.
inline constexpr llvm::StringLiteral kChainedAttribute = "tt.chained";
inline bool passesRowByRow(mlir::Value tensor) {
  return tensor.getDefiningOp() && tensor.getDefiningOp()->hasAttr(kChainedAttribute);
}

/// The bytes that a tiled tensor takes in each worker's L1, or in each DRAM channel.
int64_t shareOf(mlir::Value tensor, Memory memory);

/// Only L1 keeps a deal.
void setPlace(mlir::Value tensor, Memory memory, int64_t address);

/// The operands of which each tile is read just before the same tile of the results is written.
inline mlir::OperandRange overwritableOperandsOf(GenericOp generic) {
  return generic.isReduction() ? generic.getEpilogueInputs() : generic.getInputs();
}

/// A tile of a tensor in L1: its worker, and its place among the tiles there.
struct Home {
  mlir::AffineExpr worker, slot;
};
Home homeOf(mlir::Value tensor, const TilePlace &place, const Access &access);

/// How the tiles that an operand reads line up with the tiles of its generic's work.
class Alignment {
public:
  explicit Alignment(mlir::OpOperand &operand);

  /// Whether it reads whole tiles, each at the work's own coordinates or broadcast.
  bool isParallel() const;
  /// Whether each worker would find the tiles that it needs in its own L1, ready to unpack.
  bool isLocalUnder(const std::optional<Deal> &work) const;
  /// How the source would have to lie for that.
  std::optional<Deal> dealToBeLocalUnder(const Deal &work) const;

  mlir::Operation *reader;
  TileAccess read;
  std::optional<Deal> sourceDeal;
  /// What is read for each tile, which a patch makes more.
  int64_t bytesPerTile = 0;

private:
  bool unpacksInPlace_ = false, takesTurnsAlike_ = false;
  std::array<bool, 3> follows_{}, isSingle_{};
  /// Of a factor.
  std::optional<unsigned> contractedAxis_;
};

/// The copy from DRAM, just before the operand's generic, that the generic can make itself as it goes along.
GenericOp stagingCopyOf(mlir::OpOperand &operand);

/// How many partial results of folded columns a generic combines; 0 if it is another kind.
int64_t partsCombinedBy(GenericOp generic);

/// Whether a generic ranks the partial results of another.
bool ranksSortedTiles(GenericOp generic);

/// Whether results that lie as `stored` says are with the workers that compute them.
bool keepsResults(GenericOp generic, const Deal &stored);

/// Alignment::isLocalUnder for the generic's own deal, once memory is planned.
bool isLocal(mlir::OpOperand &operand);
/// Whether each tile of a result lives on the worker that computes it.
bool isLocal(mlir::OpResult result);

} // namespace tilewright::tt
