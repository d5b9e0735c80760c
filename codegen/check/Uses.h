#pragma once

// Which memory and which slots of Dst each operation uses. The proof and the guards both work from this.

#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tt/Target.h"

namespace tilewright::check {

/// Bytes of the worker's own L1: `unit` of them, times `count` if there is one.
struct LocalUse {
  mlir::OpOperand *address = nullptr;
  mlir::Value count;
  uint32_t unit = 1;
  tensix::Thread thread = tensix::Thread::Reader;
  bool writes = false;
  uint32_t alignment = 1;
  /// It may run on into tiles that nothing has written, if their results are dropped.
  bool overshoots = false;
};

/// Part of a tensor's tile, reached over the NoC. Without `bytes` it is one element, and `offset` counts elements.
struct RemoteUse {
  tensix::Space space = tensix::Space::L1;
  tt::Format format = tt::Format::F32;
  mlir::Value base, tile, offset, bytes;
  bool writes = false;

  /// The two ends of a transfer agree modulo this (NoC/Alignment.md).
  uint32_t congruence(const Chip &chip) const;
};

/// A bit for each slot.
struct SlotUse {
  uint32_t reads = 0, writes = 0, spoils = 0;
};

struct Uses {
  llvm::SmallVector<LocalUse, 2> local;
  /// A transfer's other end is the first local use.
  std::optional<RemoteUse> remote;
  std::optional<SlotUse> slots;

  bool empty() const { return local.empty() && !remote && !slots; }
};

Uses usesOf(mlir::Operation *op);

/// The workers or DRAM channels that a tensor's tiles are interleaved over.
inline uint32_t placesIn(tensix::Space space, const Chip &chip) {
  return space == tensix::Space::L1 ? chip.workers() : chip.dramChannels;
}

uint32_t tileBytesOf(tt::Format format);
uint32_t elementBytesOf(tt::Format format);

} // namespace tilewright::check
