#pragma once

#include "tilewright/binary/Journal.h"
#include "tilewright/tt/TileAccess.h"

#include "tilewright/sched/Dialect.h.inc"
#include "tilewright/sched/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tilewright/sched/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/sched/Types.h.inc"
#define GET_OP_CLASSES
#include "tilewright/sched/Ops.h.inc"

namespace tilewright::sched {

// A schedule is about the generics and views of that dialect.
using namespace tt;
using layout::divideUp;
using layout::Sharding;
using layout::volumeOf;

/// Nothing for null.
std::optional<Sharding> valueOf(ShardingAttr attribute);
ShardingAttr attributeOf(const std::optional<Sharding> &sharding, mlir::MLIRContext *context);

/// Where a tensor's tiles lie, but for the address.
struct Placement {
  static Placement of(BufferType type);
  BufferType typeFor(mlir::RankedTensorType tensor) const;
  layout::Layout layoutOf(Triple tiles, const Chip &chip) const;
  /// What it takes of each worker or DRAM channel, in tiles.
  int64_t slotsFor(Triple tiles, const Chip &chip) const;
  bool isInL1() const { return space == Space::L1; }
  auto operator<=>(const Placement &) const = default;

  Space space = Space::Dram;
  std::optional<Sharding> sharding;
  bool isOneRow = false, hasNorms = false;
};

inline BufferType bufferTypeOf(mlir::Value buffer) { return mlir::cast<BufferType>(buffer.getType()); }
inline BufferOp declarationOf(mlir::Value buffer) { return buffer.getDefiningOp<BufferOp>(); }
inline Format formatIn(mlir::Value buffer) {
  return mlir::cast<TilesAttr>(bufferTypeOf(buffer).getTensor().getEncoding()).getFormat();
}
inline llvm::ArrayRef<int64_t> shapeIn(mlir::Value buffer) { return bufferTypeOf(buffer).getTensor().getShape(); }
layout::Layout layoutOf(mlir::Value buffer);
/// What a buffer takes of each worker's L1, or of each DRAM channel.
int64_t bytesOf(mlir::Value buffer);

/// Within a `sched.compute`: the read behind an operand, which an iota lacks; the write of a result; and the buffer of
/// a tensor that is read or written.
ReadOp readOf(mlir::Value operand);
WriteOp writeOf(mlir::Value result);
mlir::Value bufferOf(mlir::Value tensor);

/// Null if `parent`, a region or a member, has none of its own.
ChannelOp findChannel(mlir::Operation *parent, Cargo cargo);
/// The buffer with the first pages of a contraction's right operand; and the contraction for which a copy brings them.
/// Either may be null.
mlir::Value leadOf(ComputeOp compute);
ComputeOp ledBy(CopyOp copy);

/// A page that holds nothing, and only says that something has happened.
inline constexpr int64_t kSignalPageBytes = 32;
/// Of an update's channel: a tile of the slice, what that will overwrite, the journal's entry for this, and the index.
inline int64_t updatePageBytesOf(Format format) {
  return 2 * tileBytesOf(format) + static_cast<int64_t>(sizeof(JournalEntry)) + kSignalPageBytes;
}

/// What a copy with `first_rows` moves of a tile.
inline int64_t firstRowBytesOf(int64_t tileBytes) {
  return tileBytes * (kFaceSide * kFaceSide + kFaceSide) / kTileElements;
}

/// Null unless the function is scheduled.
ProgramOp programOf(mlir::Operation *function);

} // namespace tilewright::sched
