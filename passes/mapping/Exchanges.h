#pragma once

// The layouts of tensors that move between chips.

#include "passes/mapping/LayoutChooser.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// An exchange moves a stored tensor whole. Where its input is no rearrangement of one, this stores the input.
void storeExchanged(mlir::func::FuncOp function);

/// Builds the tiled form of `exchange`, whose input `access` reads from a tiled tensor.
Placement layOutExchange(mlir::OpBuilder &builder, ExchangeOp exchange, Access access);

/// Whether other chips get `tensor` for more than to go on reducing it.
bool travelsFinished(mlir::Value tensor);

} // namespace tilewright::tt
