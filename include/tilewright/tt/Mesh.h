#pragma once

// The ops and attributes for programs that span several chips (docs/meshes.md).

#include "tilewright/target/Target.h"
#include "tilewright/tt/Constants.h"

#define GET_OP_CLASSES
#include "tilewright/tt/Mesh.h.inc"

namespace tilewright::tt {

/// On a function: it is written for one chip, with that chip's shapes and with collectives.
inline constexpr llvm::StringLiteral kPerChipAttribute = "tt.per_chip";
/// On an argument or result: its pin, as for the op `tt.shard`.
inline constexpr llvm::StringLiteral kShardAttribute = "tt.shard";
/// On an argument or result of a partitioned function: its `#tt.split`s. Its `tt.type` is the whole tensor's.
inline constexpr llvm::StringLiteral kSplitsAttribute = "tt.splits";

inline MeshAxes axesOf(Along along) { return static_cast<MeshAxes>(along); }
inline Along alongOf(MeshAxes axes) { return static_cast<Along>(axes); }

/// How a tensor lies on the mesh. It is replicated along the axes that no split names. The first axis comes first.
using Splits = llvm::SmallVector<Split, 2>;

/// From an array of `#tt.split`, or null.
Splits splitsOf(mlir::Attribute attribute);
mlir::ArrayAttr splitsAttribute(const Splits &splits, mlir::MLIRContext *context);

/// The splits that a pin names, still without extents. Fails after `error`.
mlir::FailureOr<Splits> parsePin(llvm::StringRef spec, size_t rank,
                                 llvm::function_ref<mlir::InFlightDiagnostic()> error);

/// Reports what is wrong with the targets of a permutation.
mlir::LogicalResult verifyTargets(llvm::ArrayRef<int64_t> targets, int64_t chips, mlir::Location location);
/// The same for an exchange of tensors, or of buffers that hold such.
mlir::LogicalResult verifyExchange(mlir::Operation *exchange, mlir::RankedTensorType from, mlir::RankedTensorType to,
                                   Route route, Along along, uint64_t dimension,
                                   std::optional<llvm::ArrayRef<int64_t>> targets);

/// Where the `parts` parts of an access that is cut every `extent` indices along `dimension` lie in its source.
struct Cut {
  /// Nothing if they all read the same.
  std::optional<unsigned> dimension;
  /// Part `k` reads what part 0 does, `k * extent` further on; and part 0 stays within `extent`.
  int64_t extent = 0;
};
/// Nothing if the parts overlap or interleave, or if the guard tells them apart. Indices are not looked into.
std::optional<Cut> followCut(const Access &access, unsigned dimension, int64_t parts, int64_t extent);
/// The dimension of the source along which equal `parts` of an access lie, if they cover it in whole tiles.
std::optional<unsigned> followTileCut(const Access &access, unsigned dimension, int64_t parts);

/// The axes of the mesh along which a constant, an iota or a view of them differs, if any.
std::optional<MeshAxes> variationOf(mlir::Value constant);
/// The weights of each kind lie in one piece, in this order.
inline constexpr std::array<std::optional<MeshAxes>, 4> kWeightKinds{std::nullopt, MeshAxes::First, MeshAxes::Second,
                                                                     MeshAxes::Both};
llvm::SmallVector<WeightsOp> weightsThatVary(mlir::Operation *function, std::optional<MeshAxes> axes);

} // namespace tilewright::tt
