#pragma once

// How a tensor gets from one partition to another, and what that costs.

#include "passes/cost/Estimates.h"
#include "passes/front/Emitter.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"

namespace tilewright::tt {

/// What the costs of a partition depend on. They are rough cycle counts, and nothing but speed depends on them.
struct Machine {
  Mesh mesh;
  /// Of each chip.
  int64_t workers = 0, dramBytes = 0;
  std::shared_ptr<const Estimates> estimates;

  static Machine of(mlir::Operation *function);

  /// `axes` without those of extent 1, if any is left.
  std::optional<MeshAxes> effective(MeshAxes axes) const;
  /// A pin with extents, and without splits that change nothing.
  Splits resolve(const Splits &pin, llvm::ArrayRef<int64_t> shape) const;

  /// Each chip sends each other one a block of `bytes`.
  int64_t exchangeCycles(Route route, MeshAxes axes, int64_t bytes) const;
};

/// About how many tiles hold a tensor.
int64_t tilesFor(llvm::ArrayRef<int64_t> shape);
int64_t bytesOf(llvm::ArrayRef<int64_t> shape, Format format);

/// Even parts if there are such, and else whole tiles unless that leaves a chip without any.
int64_t pieceExtentOf(int64_t extent, int64_t parts);

/// The shape on one chip. Splits of dimensions that `shape` lacks do not count.
Shape pieceShapeOf(llvm::ArrayRef<int64_t> shape, const Splits &partition);

/// The axes that any of `splits` uses, of which there must be some.
MeshAxes axesOf(const Splits &splits);

/// An exchange along both axes may go along one after the other. A group of one chip needs no exchange.
mlir::Value buildExchange(const Emitter &emit, const Mesh &mesh, mlir::Value input, Route route, MeshAxes axes,
                          unsigned dimension = 0);

/// Sends each chip its piece of `input` under `split`, and gives the pieces that arrive along a new first dimension.
mlir::Value buildScatter(const Emitter &emit, const Mesh &mesh, mlir::Value input, const Split &split);

/// Counts `split.extent` indices from where this chip's piece starts.
mlir::Value buildPositions(const Emitter &emit, const Mesh &mesh, const Split &split);

/// This chip's piece of a constant or an iota. A `tt.piece` is padded with zeros.
mlir::Value buildConstantPiece(const Emitter &emit, const Mesh &mesh, mlir::Value whole, const Splits &partition);

/// One chip's piece of a tensor changes in two steps. It joins those of other chips, and is then cut along other
/// dimensions. Where both concern the same chips, one exchange does both.
class Move {
public:
  Move(const Machine &machine, mlir::Value whole, const Splits &from, const Splits &to);

  /// Whether every chip has the whole tensor on the way.
  bool passesWhole() const { return kept_.empty() && !swaps_; }
  int64_t cycles() const;
  mlir::Value build(const Emitter &emit, mlir::Value piece) const;

private:
  mlir::Value join(const Emitter &emit, mlir::Value stacked, llvm::ArrayRef<int64_t> shape) const;
  mlir::Value cut(const Emitter &emit, mlir::Value joined) const;

  const Machine &machine_;
  mlir::RankedTensorType whole_;
  Format format_;
  Splits from_, to_;
  /// Each of these is along one axis.
  Splits kept_, joined_, cut_;
  bool swaps_ = false;
};

} // namespace tilewright::tt
