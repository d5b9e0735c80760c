#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// Emits what starts `exchange`, whose buffers lie at the addresses `from` and `to`.
void emitExchange(mlir::OpBuilder &builder, ExchangeOp exchange, mlir::Value from, mlir::Value to);

} // namespace tilewright::sched
