#pragma once

// The layouts of tensors that move between chips.

#include "passes/mapping/LayoutChooser.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// Roughly how long it takes each chip to send each other one of its group a block of `bytes`.
int64_t transferCycles(const Mesh &mesh, Route route, MeshAxes axes, int64_t bytes);
/// The same for an exchange whose source lies so. Padding travels too.
int64_t transferCycles(ExchangeOp exchange, const Placement &source);

/// Those that read `tensor` or a view of it.
llvm::SmallVector<ExchangeOp> exchangesOf(mlir::Value tensor);

/// How the result would lie, unless the exchange may rearrange its source first.
std::optional<Placement> placementAfter(ExchangeOp exchange, const Placement &source);

/// An exchange moves a stored tensor whole. Where its input is no rearrangement of one, or would be mostly padding,
/// this stores the input.
void storeExchanged(mlir::func::FuncOp function);

/// Builds the tiled form of `exchange`, whose input `access` reads from a tiled tensor.
Placement layOutExchange(mlir::OpBuilder &builder, ExchangeOp exchange, Access access);

} // namespace tilewright::tt
