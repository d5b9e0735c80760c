#pragma once

// Checkpoints hold 16-bit floats, and the passes want f32. A constant of f32 may therefore lie in the resource of a
// narrower one, which stays mapped from its file and is widened only as it is read.

#include "tilewright/tt/Constants.h"

namespace tilewright::tt {

/// As ConstantData, but with the elements as wide as they are stored.
class StoredData {
public:
  static std::optional<StoredData> of(mlir::Value tensor, ConstantData::Chip chip = {});
  static std::optional<StoredData> of(const Access &access, ConstantData::Chip chip = {});

  /// The name for a resource of such elements. It tells their type to a constant of f32 that shares it.
  static llvm::StringRef resourceNameFor(mlir::Type element);
  /// `constant` as f32 and without a copy; or null unless it is a resource of 16-bit floats.
  static mlir::TypedAttr widenedInPlace(mlir::TypedAttr constant);

  /// The element's bits in the tensor's own type, zero-extended.
  uint64_t bitsAt(int64_t position) const;
  /// Some elements in the tensor's own type. They may lie in `buffer`.
  llvm::ArrayRef<char> read(int64_t first, int64_t count, std::vector<char> &buffer) const;

private:
  friend class ConstantData;

  llvm::ArrayRef<char> bytes() const { return owned_.empty() ? borrowed_ : llvm::ArrayRef<char>(owned_); }
  unsigned storedBytes() const { return ConstantData::elementBytes(narrow_ ? narrow_ : type_.getElementType()); }
  void widen();

  mlir::RankedTensorType type_;
  /// The type of the stored elements, if it is not the tensor's.
  mlir::Type narrow_;
  llvm::ArrayRef<char> borrowed_;
  std::vector<char> owned_;
};

} // namespace tilewright::tt
