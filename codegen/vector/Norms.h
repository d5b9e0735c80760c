#pragma once

#include "codegen/vector/Sweep.h"

namespace tilewright::vector {

llvm::SmallVector<Sweep, 2> selectNorms(tensix::NormOp op);

} // namespace tilewright::vector
