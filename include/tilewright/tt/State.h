#pragma once

// The op and the attributes of tensors that stay on the device between calls.

#include "tilewright/tt/Builders.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

#define GET_OP_CLASSES
#include "tilewright/tt/State.h.inc"

namespace tilewright::tt {

/// On a result: the name of the input that it becomes in later calls.
inline constexpr llvm::StringLiteral kFeedsAttribute = "tt.feeds";
/// On an argument that a result of some entry point feeds. Both get a layout that follows from their shape alone.
inline constexpr llvm::StringLiteral kStateAttribute = "tt.state";
/// On a result that stands for a `tt.update`: the update's location, and four numbers for one chip. They are how many
/// of the state's dimensions after the axis are longer than 1, the slice's extent along it, and the shape of the
/// indices.
inline constexpr llvm::StringLiteral kUpdatesAttribute = "tt.updates";

/// As the caller knows them.
std::string argumentNameOf(mlir::FunctionOpInterface function, unsigned number);
std::string resultNameOf(mlir::FunctionOpInterface function, unsigned number);
/// Null if there is none. Of a 64-bit input, the low words.
mlir::BlockArgument argumentNamed(mlir::FunctionOpInterface function, llvm::StringRef name);
/// The function's own argument that a result feeds, if it has one.
mlir::BlockArgument argumentFedBy(mlir::FunctionOpInterface function, unsigned result);

/// The type of the journal of an update that changes as many tiles as `slice` has.
mlir::RankedTensorType journalTypeFor(mlir::RankedTensorType slice);

/// Reports what is wrong with the tensors of an op that updates state.
mlir::LogicalResult verifyUpdate(mlir::Operation *update, mlir::RankedTensorType state, mlir::RankedTensorType slice,
                                 mlir::RankedTensorType index, mlir::RankedTensorType journal, uint64_t axis);

/// The elements of a tiled tensor in the same order, but tiled in another shape or format.
mlir::Value retile(mlir::OpBuilder &builder, mlir::Value tensor, llvm::ArrayRef<int64_t> shape, Format format);

} // namespace tilewright::tt
