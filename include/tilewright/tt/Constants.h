#pragma once

#include "tilewright/tt/Builders.h"

namespace tilewright::tt {

/// The elements of a constant tensor in row-major order, little-endian, with one byte for each boolean.
class ConstantData {
public:
  /// A chip's coordinates in the mesh. Without them, what differs from chip to chip is not constant.
  using Chip = std::optional<std::array<int64_t, 2>>;

  /// From an `arith.constant`, dense or resource, a `tt.piece` or a `tt.iota`.
  static std::optional<ConstantData> of(mlir::Value tensor, Chip chip = {});
  /// What `access` reads, if its source and indices are all constant and the indices are within their bounds.
  static std::optional<ConstantData> of(const Access &access, Chip chip = {});

  static unsigned elementBytes(mlir::Type elementType);
  /// An attribute for `arith.constant`. Large ones become resources, which MLIR neither hashes nor keeps for ever.
  static mlir::TypedAttr attribute(mlir::RankedTensorType type, llvm::ArrayRef<char> bytes);

  llvm::ArrayRef<char> bytes() const { return owned_.empty() ? borrowed_ : llvm::ArrayRef<char>(owned_); }
  mlir::RankedTensorType type() const { return type_; }
  /// The element's bits, zero-extended.
  uint64_t bitsAt(int64_t position) const;

private:
  mlir::RankedTensorType type_;
  llvm::ArrayRef<char> borrowed_;
  std::vector<char> owned_;
};

/// Whether `tensor` is an `arith.constant` or a `tt.piece`.
bool isConstant(mlir::Value tensor);

/// The one value of a constant whose elements are all alike, or null.
mlir::TypedAttr splatOf(mlir::Value tensor);

/// The bits of an integer or float attribute, zero-extended.
uint64_t bitsOf(mlir::TypedAttr scalar);

} // namespace tilewright::tt
