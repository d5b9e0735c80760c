#pragma once

// Attributes that no op of ours defines: those of modules, functions, arguments, results and foreign ops. Each dialect
// declares its own in one table, and refuses any other with its prefix.

#include "mlir/IR/Operation.h"

namespace tilewright::tt {

/// Where an attribute may stand. These combine as bits.
enum AttributePlace : uint8_t {
  kOnModule = 1,
  kOnFunction = 2,
  kOnArgument = 4,
  kOnResult = 8,
  kOnConstant = 16,
  kOnCall = 32,
  kOnOtherOp = 64
};
AttributePlace placeOf(mlir::Operation *op);

struct AttributeType {
  /// Completes "must be".
  llvm::StringLiteral description;
  bool (*admits)(mlir::Attribute);
};

template <typename Kind>
bool isKind(mlir::Attribute value) {
  return mlir::isa<Kind>(value);
}
template <bool (*Admits)(mlir::Attribute)>
bool isListOf(mlir::Attribute value) {
  auto list = mlir::dyn_cast<mlir::ArrayAttr>(value);
  return list && llvm::all_of(list, Admits);
}
bool isCount(mlir::Attribute value);

inline constexpr AttributeType kUnitType{"a unit attribute", isKind<mlir::UnitAttr>};
inline constexpr AttributeType kStringType{"a string", isKind<mlir::StringAttr>};
inline constexpr AttributeType kCountType{"an i64 that is not negative", isCount};

struct DeclaredAttribute {
  llvm::StringLiteral name;
  unsigned places;
  AttributeType type;
};

/// Reports at `op` if the table lacks the attribute, or has it for other places or with another type.
mlir::LogicalResult verifyDeclared(llvm::ArrayRef<DeclaredAttribute> table, mlir::Operation *op, AttributePlace place,
                                   mlir::NamedAttribute attribute);

} // namespace tilewright::tt
