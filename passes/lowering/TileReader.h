#pragma once

#include "passes/lowering/KernelBuilder.h"

namespace tilewright::sched {

/// Emits the reader's code that assembles a tile of one operand in L1, by the cheapest means that its view allows.
class TileReader {
public:
  TileReader(KernelBuilder &kernel, mlir::OpOperand &operand);

  const TileAccess &access() const { return read_; }
  bool isStored() const { return read_.kind != ReadKind::Position; }
  bool isInPlace() const { return op_ && op_.getInPlace(); }
  /// Whether the tiles are in place once `keep` has brought them from DRAM.
  bool isKept() const { return op_ && op_.getFrom(); }
  bool isSteady() const { return op_ && op_.getSteady(); }
  mlir::Value buffer() const { return op_.getBuffer(); }
  mlir::Type elementType() const { return elementTypeOf(read_.access.source); }
  Format format() const { return tilesOf(read_.access.source).getFormat(); }
  int64_t bytes() const { return isStored() ? tileBytesOf(format()) : 0; }
  tensix::LoadMode loadMode() const;
  int64_t fillBits() const;

  /// `tile` has a coordinate for each dimension of the operand, in tiles along the tile axes.
  void read(llvm::ArrayRef<Word> tile, Word local);
  /// Reads up to `most` tiles that follow one another along the columns, end to end, and says how many.
  Word readSome(llvm::ArrayRef<Word> tile, Word most, Word local);
  void keep(llvm::ArrayRef<Word> tile);
  /// Of a tile that `isInPlace`, which needs no reading.
  Word addressOf(llvm::ArrayRef<Word> tile);
  /// The number of the tile of the source that a whole tile is.
  Word sourceTileOf(llvm::ArrayRef<Word> tile) { return evaluate(read_.place.tile, pointAt(tile)); }
  /// The first element of a tile of an iota.
  Word firstPosition(llvm::ArrayRef<Word> tile);
  /// Whether that tile, or the last of those read with it, is the last of its row.
  Word endsRow(llvm::ArrayRef<Word> tile) const;

  /// Whether it puts the zeros beyond an access's `keptColumns`. The vector unit does that far faster.
  bool clearsColumns = true;

private:
  /// A tile's coordinates, followed by a row, a half and a lane.
  using Point = Words;
  struct Source {
    Word base, tile, element;
  };

  static Point pointAt(llvm::ArrayRef<Word> tile, Word row = 0, Word half = 0, Word lane = 0);
  Word evaluate(mlir::AffineExpr expression, const Point &point, llvm::ArrayRef<Word> symbols = {});
  bool variesInTile(mlir::AffineExpr condition) const;
  /// Tests either the conditions that hold for all of a tile alike, or the others.
  Word isInside(const Point &point, bool ofTile);
  Source locate(mlir::Value tensor, const TilePlace &place, const Access &access, const Point &point,
                llvm::ArrayRef<Word> symbols = {});
  Source sourceOf(const Point &point);
  Word fetch(mlir::Value tensor, const Source &source);
  /// How many tiles from the one at `point` on are read alike from one worker's consecutive tiles.
  Word repeatsFrom(const Point &point);
  /// In elements, from one row of a run to the next; nothing if no two rows form a run.
  std::optional<int64_t> rowStride(int64_t period) const;
  /// Rows that are interleaved from several places lie evenly only so far apart, and make a run of each phase.
  int64_t rowPeriod() const;
  /// How many rows from `point` on lie evenly in one source face, or all outside the guard.
  Word runFrom(const Point &point, int64_t period);

  /// Whether each 16 rows come from one source face, or lie all outside the guard.
  bool keepsFacesWhole() const;
  bool halvesStayTogether() const;
  void forEachRepeat(llvm::function_ref<void(Word bytesAhead)> body);
  /// The same elements of so many faces.
  void copy(Word local, const Source &source, Word elements, int64_t faces = 1);
  void fill(Word local, Word word, Word elements);
  Word fetch(const Point &point);
  int64_t elementBytes() const { return bytes() / kTileElements; }
  Word repeated(Word bits) const { return format() == Format::BF16 ? bits * 0x10001 : bits; }

  void readInOnePiece(const Point &point, Word local);
  void readInPieces(llvm::ArrayRef<Word> tile, Word local);
  void readRuns(llvm::ArrayRef<Word> tile, Word rows, Word columns, Word local);
  void readElements(llvm::ArrayRef<Word> tile, Word rows, Word columns, Word local);

  KernelBuilder &kernel_;
  TileAccess read_;
  TileAxes axes_;
  llvm::ArrayRef<int64_t> shape_;
  mlir::Location location_;
  /// Null for an iota.
  mutable ReadOp op_;
  std::array<int64_t, 2> faces_;
  /// How many tiles each copy and fill is repeated for.
  Word repeats_ = 1;
};

} // namespace tilewright::sched
