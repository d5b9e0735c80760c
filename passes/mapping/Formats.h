#pragma once

#include "tilewright/tensor/Tiles.h"
#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// Where tt-legalize-layout records its precision: on the function, and on each generic that has another.
inline constexpr llvm::StringLiteral kPrecisionAttribute = "tt.precision";

inline Format precisionOf(mlir::Operation *op) {
  auto name = op->getAttrOfType<mlir::StringAttr>(kPrecisionAttribute);
  if (!name && mlir::isa<GenericOp>(op))
    return precisionOf(op->getParentOp());
  return symbolizeFormat(name ? name.strref() : "").value_or(Format::F32);
}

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

/// `value`, or the largest bf16 of its sign if it is finite and larger. Models mask with the lowest f32, and must not
/// get an infinity when that is stored.
inline llvm::APFloat withinBFloat16(const llvm::APFloat &value) {
  llvm::APFloat largest(llvm::APFloat::getLargest(llvm::APFloat::BFloat(), value.isNegative()).convertToFloat());
  return value.isFinite() && abs(value) > abs(largest) ? largest : value;
}

} // namespace tilewright::tt
