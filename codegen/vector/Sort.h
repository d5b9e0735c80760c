#pragma once

#include "codegen/vector/Repeat.h"

namespace tilewright::vector {

Repeat sortingNetworkOf(tensix::RankOp op);

} // namespace tilewright::vector
