#pragma once

// How an update in place is cut into pieces, each of which changes a part of one tile.

#include "tilewright/tt/TileAccess.h"

namespace tilewright::tt {

/// An index of an update that names no block, because a later one names the same.
inline constexpr int32_t kSupersededIndex = INT32_MIN;

/// The shapes of a `tt.update`.
struct UpdateShapes {
  llvm::ArrayRef<int64_t> state, slice, index;
  size_t axis;

  size_t rowAxis() const { return state.size() - 2; }
  /// How many positions along the axis one index names.
  int64_t block() const { return slice[axis] / index[1]; }
  int64_t blocks() const { return state[axis] / block(); }
  /// The product of the extents before the axis.
  int64_t lines() const { return llvm::product_of(state.take_front(axis)); }
  /// Otherwise a piece is one row or column of a tile.
  bool movesWholeTiles() const { return axis < rowAxis() || (axis == rowAxis() && block() % kTileSide == 0); }

  /// How many there are along each dimension.
  Shape pieces() const {
    Shape counts = inTiles(slice, {static_cast<unsigned>(rowAxis()), static_cast<unsigned>(rowAxis() + 1)});
    counts[axis] = movesWholeTiles() ? counts[axis] : slice[axis];
    return counts;
  }
  /// A tensor with a tile for each piece.
  Shape tilesOfPieces() const { return {llvm::product_of(pieces()), kTileSide, kTileSide}; }
};

} // namespace tilewright::tt
