#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tt {

/// The matrix unit cuts off the bits that a product's phases do not take, which would shrink every result. This rounds
/// them away first, or makes up for them, in all operands but weights, which get that when they are packed. It
/// also marks the functions that need be no more accurate than such a product.
void roundForFidelity(mlir::func::FuncOp function);

} // namespace tilewright::tt
