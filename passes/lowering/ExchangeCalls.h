#pragma once

#include "tilewright/tt/Mesh.h"

namespace tilewright::tt {

/// Emits what starts `exchange`, whose tensors lie at the addresses `from` and `to`.
void emitExchange(mlir::OpBuilder &builder, ExchangeOp exchange, mlir::Value from, mlir::Value to);

} // namespace tilewright::tt
