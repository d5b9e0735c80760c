#pragma once

// The layouts of tensors that move between chips.

#include "passes/tiling/LayoutChooser.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// Roughly how long an exchange takes whose source lies so. Padding travels too.
int64_t transferCycles(ExchangeOp exchange, const Arrangement &source, const Estimates &estimates);

/// Those that read `tensor` or a view of it.
llvm::SmallVector<ExchangeOp> exchangesOf(mlir::Value tensor);

/// How the result would lie, unless the exchange may rearrange its source first.
std::optional<Arrangement> arrangementAfter(ExchangeOp exchange, const Arrangement &source);

/// An exchange moves a stored tensor whole. Where its input is no rearrangement of one, or would be mostly padding,
/// this stores the input.
void storeExchanged(mlir::func::FuncOp function, const Estimates &estimates);

/// Builds the tiled form of `exchange`, whose input `access` reads from a tiled tensor.
Arrangement layOutExchange(mlir::OpBuilder &builder, ExchangeOp exchange, Access access);

} // namespace tilewright::tt
