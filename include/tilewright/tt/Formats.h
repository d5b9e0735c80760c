#pragma once

#include "tilewright/tensor/Tiles.h"
#include "tilewright/tt/Precision.h"

namespace tilewright::tt {

inline bool sharesExponents(Format format) { return format == Format::BFP8 || format == Format::BFP4; }

inline TileFormat tileFormatOf(Format format) {
  static_assert(static_cast<int>(Format::BFP8) == static_cast<int>(TileFormat::BFloat8) &&
                static_cast<int>(Format::I32) == static_cast<int>(TileFormat::Int32) &&
                static_cast<int>(Format::BFP4) == static_cast<int>(TileFormat::BFloat4));
  return static_cast<TileFormat>(format);
}

/// Of a tensor with a `#tt.tiles` encoding.
inline TileLayout tileLayoutOf(mlir::RankedTensorType type) {
  llvm::ArrayRef<int64_t> shape = type.getShape();
  return {llvm::product_of(shape.drop_back(2)), shape[shape.size() - 2], shape.back(),
          tileFormatOf(mlir::cast<TilesAttr>(type.getEncoding()).getFormat())};
}

} // namespace tilewright::tt
