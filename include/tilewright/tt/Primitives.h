#pragma once

#include "tilewright/tt/Enums.h"
#include "tilewright/tt/Target.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "tilewright/tt/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tilewright/tt/Attributes.h.inc"

#include "tilewright/tt/ReadInterface.h.inc"

#define GET_OP_CLASSES
#include "tilewright/tt/Primitives.h.inc"

namespace tilewright::tt {

/// How many values a `top_k` reduction keeps.
inline constexpr int64_t kTopK = 32;

using Shape = llvm::SmallVector<int64_t, 6>;

inline mlir::RankedTensorType typeOf(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType());
}
inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value tensor) { return typeOf(tensor).getShape(); }
inline mlir::Type elementTypeOf(mlir::Value tensor) { return typeOf(tensor).getElementType(); }
/// The layout, or null if the tensor has none yet.
inline TilesAttr tilesOf(mlir::Value tensor) { return mlir::dyn_cast_or_null<TilesAttr>(typeOf(tensor).getEncoding()); }

/// "node 'name'" or "line 3", for messages that outlive the IR.
std::string placeNameOf(mlir::Location location);

/// The attribute of a function or module that keeps so many bytes at the end of L1 for code.
inline constexpr llvm::StringLiteral kCodeReserveAttribute = "tt.code_reserve";
/// Where the data area ends in L1.
int64_t dataEndOf(mlir::Operation *op);

/// Attributes of an entry function's arguments and results, which describe the tensors that the caller passes.
/// The model's name for the tensor.
inline constexpr llvm::StringLiteral kNameAttribute = "tt.name";
/// The model's type, signedness included, where it differs from the argument's or result's own.
inline constexpr llvm::StringLiteral kTypeAttribute = "tt.type";
/// Marks the high words of a 64-bit integer tensor; the argument or result before holds the low words.
inline constexpr llvm::StringLiteral kHighWordsAttribute = "tt.high_words";

} // namespace tilewright::tt
