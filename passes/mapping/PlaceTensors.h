#pragma once

#include "passes/mapping/RowChains.h"

namespace tilewright::tt {

/// Gives every intermediate tensor its address, and puts barriers where they are needed. Returns the bytes of scratch
/// memory in each DRAM channel.
int64_t placeTensors(mlir::func::FuncOp function);

} // namespace tilewright::tt
