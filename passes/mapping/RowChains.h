#pragma once

// Generics that hand rows of tiles on within each worker run as one kernel, row by row. What passes between them then
// takes the room of one row, and reads and writes at the chain's ends overlap the arithmetic of all its links.

#include "passes/mapping/Deal.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// A FIFO whose pages hold nothing.
inline constexpr int64_t kSignalPageBytes = 32, kSignalFifoBytes = 2 * kSignalPageBytes;

/// One kernel's ops, or an exchange.
using Links = llvm::SmallVector<mlir::Operation *, 1>;

struct BlockPlan;

/// The wide tensor that a product of attention makes or takes, or null.
mlir::Value scoresOf(GenericOp contraction);
int64_t bytesWantedByChain(mlir::Value scores);
/// Whether such a product, so blocked, can be a link.
bool suitsChain(const BlockPlan &plan, mlir::Value scores);

/// Moves `op`, and what it needs, to the front of `before`.
void hoist(mlir::Operation *op, mlir::Operation *before);

/// Marks the chains of a function whose generics are sharded.
void formRowChains(mlir::func::FuncOp function);
std::vector<Links> stagesOf(mlir::func::FuncOp function);

llvm::SmallVector<mlir::OpOperand *> operandsOf(const Links &stage);

/// What a stage's FIFOs take of L1 at most. The rows that pass along a chain come after them.
int64_t fifoBytesOf(const Links &stage);

} // namespace tilewright::tt
